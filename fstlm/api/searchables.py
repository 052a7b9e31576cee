"""The arguments of decoding: what is searched, the tokens, and the recordings or saved scores."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, Union

import numpy as np

from fstlm.api.coercion import as_grammar, as_model, as_source, as_turns
from fstlm.api.types import Source
from fstlm.base import progress
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.tree import Grammar
from fstlm.recognizers import audio
from fstlm.recognizers.languages import Searchable
from fstlm.text import files, score_files
from fstlm.text.corpus import Text
from fstlm.text.files import FilePath
from fstlm.text.turns import Turn
from fstlm.wfst.formats.symbol_tables import stem_of
from fstlm.wfst.network import Network

if TYPE_CHECKING:
    from fstlm.lexicon.tokens import Tokens

Recording: TypeAlias = FilePath | Turn | Mapping[str, Any]
"""An audio file, a file of turns, a turn that names its audio, or saved scores: a file, or arrays by id."""

TokenSource: TypeAlias = Union[FilePath, Sequence[str], "Tokens"]
"""A file of tokens, a model's folder or name, or the tokens by id."""


class Recordings(NamedTuple):
    turns: list[Turn]
    scores: Iterable[Array] | None  # for each turn, read as they are needed; None if the turns have audio


def as_searchable(source: Source) -> Searchable:
    loaded = as_source(source)
    return as_grammar(loaded) if isinstance(loaded, Grammar | Network | Text) else as_model(loaded)


def as_token_set(source: TokenSource) -> "Tokens":
    from fstlm.lexicon.tokens import as_tokens, tokens_of

    is_list = isinstance(source, Sequence) and not isinstance(source, str)
    return tokens_of(source) if is_list else as_tokens(source)  # type: ignore[arg-type]


def as_model_names(source: FilePath | Sequence[FilePath] | None) -> list[str]:
    given = [source] if isinstance(source, str | os.PathLike) else source or ()
    return [os.fspath(name) for name in given]


def as_recordings(source: Recording | Iterable[Recording]) -> Recordings:
    """An audio file is a turn named after it, or after its whole path where names repeat.

    Saved scores are turns named by their ids. If turns are given too, each takes the scores of its id.
    """
    items = [source] if isinstance(source, str | os.PathLike | Turn | Mapping) else source
    turns: list[Turn] = []
    named_by_file: list[Turn] = []
    saved: list[tuple[Place | None, Mapping[str, Array]]] = []
    for item in items if isinstance(items, Iterable) else as_turns(items):
        if isinstance(item, Mapping) and any(isinstance(value, np.ndarray) for value in item.values()):
            saved.append((None, item))
        elif not isinstance(item, files.PATH_TYPES):
            turns += as_turns([item])
        elif score_files.is_scores(item):
            saved.append((Place(files.name_of(item)), score_files.SavedScores(item)))
        elif audio.is_audio(item):
            named_by_file.append(Turn(stem_of(item), audio=os.fspath(item)))
            turns.append(named_by_file[-1])
        else:
            turns += as_turns(item)
    if len({turn.id for turn in named_by_file}) < len(named_by_file):
        for turn in named_by_file:
            turn.id = str(turn.audio)
    return _with_scores(turns, saved) if saved else Recordings(turns, None)


def _with_scores(turns: list[Turn], saved: list[tuple[Place | None, Mapping[str, Array]]]) -> Recordings:
    homes: dict[str, tuple[Place | None, Mapping[str, Array]]] = {}
    for place, arrays in saved:
        for name in arrays:
            if name in homes:
                raise FstlmError(f"the id {name} has scores twice", place, "give each recording its own id")
            homes[name] = place, arrays
    if lacking := next((turn for turn in turns if str(turn.id) not in homes), None):
        raise FstlmError(f"turn {lacking.id} has no scores", lacking.place, "save them under that id")
    if turns and (unused := len(homes.keys() - {str(turn.id) for turn in turns})):
        progress.note(f"{unused:,} of {len(homes):,} arrays of scores belong to no turn, and are left out")
    turns = turns or [Turn(name, place=place) for name, (place, _) in homes.items()]
    return Recordings(turns, (homes[str(turn.id)][1][str(turn.id)] for turn in turns))
