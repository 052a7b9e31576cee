"""`decode`: audio into turns with hypotheses."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias

from fstlm.api.coercion import as_grammar, as_model, as_source, as_turns
from fstlm.api.types import Source
from fstlm.grammar.tree import Grammar
from fstlm.lexicon import dictionary as dictionaries
from fstlm.lexicon.dictionary import Dictionary
from fstlm.recognizers import audio
from fstlm.recognizers.sphinx import decoding
from fstlm.recognizers.sphinx.searches import Searchable
from fstlm.text import files
from fstlm.text.corpus import Text
from fstlm.text.files import FilePath
from fstlm.text.turns import Turn
from fstlm.wfst.formats.symbol_tables import stem_of
from fstlm.wfst.network import Network

Recording: TypeAlias = FilePath | Turn | Mapping[str, Any]
"""An audio file, a file of turns, or a turn that names its audio."""


def decode(
    turns: Recording | Iterable[Recording],
    lm: Source,
    *,
    nbest: int | None = None,
    lattices: FilePath | None = None,
    dictionary: FilePath | Dictionary | None = None,
    acoustic_model: FilePath | None = None,
    grammar: Source | None = None,
    confidence: bool = False,
    by: Literal["score", "phone"] = "score",
    margin: float = 0.0,
    lm_weight: float | None = None,
    denoise: bool = True,
    unpronounced: FilePath | None = None,
    jobs: int | None = None,
) -> list[Turn]:
    """Recognize speech with PocketSphinx.

    Args:
        turns: An audio file, a file of turns, or a list of those or of turns.
        lm: Any grammar, network or model. A per-state model follows each turn's state.
        nbest: Hypotheses for each turn: by default 10 from a model, and 1 from a grammar or with confidence.
        lattices: A folder for the lattice of each turn under `lm`.
        dictionary: Pronunciations that add to the recognizer's own, or replace them.
        acoustic_model: The folder of a Sphinx model, in place of US English.
        grammar: Searched too, by each turn's state. It wins unless `lm` is ahead by over `margin`.
        confidence: Measure phone confidence, as is always done with `grammar`.
        by: Whether `lm` and `grammar` are compared by "score" or by "phone" confidence.
        margin: The lead that `lm` needs.
        lm_weight: Its weight against the audio: by default 12 for a model, and 6.5 for a grammar.
        denoise: Filter steady noise out of the recordings that have much of it.
        unpronounced: A file in which to list the words that no dictionary has.
        jobs: How many recognizers run at once; by default one for each core.

    Returns:
        The turns in their order, each with distinct hypotheses, best first.

    Example:
        >>> (turn,) = fstlm.decode("kitchen.wav", "lights.jsgf")  # doctest: +SKIP
        >>> turn.hyps[0].text  # doctest: +SKIP
        'turn off the kitchen light'
    """
    decoding.require_pocketsphinx()
    options = decoding.Options(
        nbest=nbest,
        lattices=lattices,
        acoustic_model=acoustic_model,
        confidence=confidence,
        by=by,
        margin=margin,
        lm_weight=lm_weight,
        denoise=denoise,
        unpronounced=unpronounced,
        jobs=jobs,
    )
    audio_turns = _as_audio_turns(turns)
    if not isinstance(dictionary, Dictionary):
        dictionary = Dictionary() if dictionary is None else dictionaries.read(dictionary)
    state_grammars = None if grammar is None else _as_searchable(grammar)
    return decoding.decode(audio_turns, _as_searchable(lm), state_grammars, dictionary, options)


def _as_searchable(source: Source) -> Searchable:
    loaded = as_source(source)
    return as_grammar(loaded) if isinstance(loaded, Grammar | Network | Text) else as_model(loaded)


def _as_audio_turns(source: Recording | Iterable[Recording]) -> list[Turn]:
    """An audio file is a turn named after it, or after its whole path where names repeat."""
    items = [source] if isinstance(source, str | os.PathLike | Turn | Mapping) else source
    turns: list[Turn] = []
    recordings: list[Turn] = []
    for item in items if isinstance(items, Iterable) else as_turns(items):
        if not isinstance(item, files.PATH_TYPES):
            turns += as_turns([item])
        elif audio.is_audio(item):
            recordings.append(Turn(stem_of(item), audio=os.fspath(item)))
            turns.append(recordings[-1])
        else:
            turns += as_turns(item)
    if len({turn.id for turn in recordings}) < len(recordings):
        for turn in recordings:
            turn.id = str(turn.audio)
    return turns
