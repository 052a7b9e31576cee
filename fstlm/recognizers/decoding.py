"""`decode`: audio into turns with hypotheses, by PocketSphinx."""

import math
import os
import re
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fstlm.base import parallel, progress
from fstlm.base.errors import FstlmError, Place, import_extra
from fstlm.dialogue.induction import network_for, state_networks
from fstlm.recognizers import audio, workers
from fstlm.recognizers import dictionary as dictionaries
from fstlm.recognizers.preparation import Acoustics, write_dictionary
from fstlm.recognizers.recognition import Job, Recognition
from fstlm.recognizers.searches import Search, search_for
from fstlm.rescoring.choosing import PHONE_FIELD
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.turns import Hypothesis, Turn
from fstlm.verbs import stored
from fstlm.verbs.loading import as_source, as_turns, check_case
from fstlm.wfst.symbols import stem_of


def decode(
    turns: Any,
    lm: Any,
    *,
    nbest: int | None = None,
    lattices: FilePath | None = None,
    dictionary: "FilePath | dictionaries.Dictionary | None" = None,
    acoustic_model: FilePath | None = None,
    grammar: Any = None,
    confidence: bool = False,
    by: str = "score",
    margin: float = 0.0,
    lm_weight: float | None = None,
    denoise: bool = True,
    unpronounced: FilePath | None = None,
    jobs: int | None = None,
) -> list[Turn]:
    """The turns in their order, each with up to `nbest` distinct hypotheses, best first.

    `turns` is a file of turns, an audio file, or a list of those or of turns. `lm` is any grammar, network or
    model, and a per-state model follows each turn's state. `nbest` is 10 for a model and otherwise 1.

    With `grammar`, the state's grammar is searched too, and wins unless the model's hypothesis is ahead
    by over `margin`, `by` "score" or "phone" confidence. `confidence` measures that without a grammar.
    `lattices` is a folder for those of `lm`, and `unpronounced` a file for words that no dictionary has.
    With `denoise`, steady noise is filtered out of the recordings that have much of it.
    """
    for module in ("pocketsphinx", "soundfile", "soxr"):
        import_extra(module, "pocketsphinx")
    _check_settings(nbest, jobs, lm_weight, by, margin)
    turns = _as_audio_turns(turns)
    lattice_paths = _lattice_paths(turns, lattices)
    if not isinstance(dictionary, dictionaries.Dictionary):
        dictionary = dictionaries.Dictionary() if dictionary is None else dictionaries.read(dictionary)
    lm, grammar = as_source(lm), None if grammar is None else as_source(grammar)
    check_case(lm, grammar)
    rates = parallel.each(_checked_rate, turns)
    acoustics = Acoustics.load(acoustic_model, dictionary)
    if narrow := sum(rate < 0.75 * acoustics.rate for rate in rates):
        progress.note(
            f"{narrow:,} of {len(turns):,} recordings are sampled well below the acoustic model's "
            f"{acoustics.rate:,} Hz; one trained at their rate (--acoustic-model) will make fewer errors"
        )
    by_state = _searches({turn.state: None for turn in turns}, lm, grammar, lm_weight)
    words = {word for search in set().union(*by_state.values()) for word in search.words}
    pronounced = acoustics.pronounce(sorted(words), unpronounced)
    confidence = confidence or grammar is not None
    with tempfile.TemporaryDirectory(prefix="fstlm-") as name:
        folder = Path(name)
        paths = _written(by_state.values(), folder, pronounced)
        settings = acoustics.folder, write_dictionary(pronounced, folder), confidence
        recognition = Recognition(folder, paths, pronounced, nbest, confidence, denoise)
        usable = {state: tuple(filter(paths.__contains__, own)) for state, own in by_state.items()}
        work = [Job(turn, usable[turn.state], path) for turn, path in zip(turns, lattice_paths)]
        with workers.pool(min(jobs or parallel.cores(), len(turns)) or 1, *settings) as run:
            found = recognition.of(work, run)
    chosen = (
        lists[0] if grammar is None else _merged(*lists, by=by, margin=margin)[:nbest] for lists in found
    )
    return [replace(turn, hyps=hyps) for turn, hyps in zip(turns, chosen)]


def _check_settings(
    nbest: int | None, jobs: int | None, lm_weight: float | None, by: str, margin: float
) -> None:
    for name, value in (("nbest", nbest), ("jobs", jobs)):
        if value is not None and value < 1:
            raise FstlmError(f"{name} is {value}", remedy="give 1 or more")
    if lm_weight is not None and not 0 < lm_weight <= 100:
        raise FstlmError(f"the language weight is {lm_weight:g}", remedy="give one above 0, up to 100")
    if by not in ("score", "phone"):
        raise FstlmError(f"cannot choose by {by}", remedy="give score or phone")
    if math.isnan(margin):
        raise FstlmError("the margin is not a number")


def _as_audio_turns(source: Any) -> list[Turn]:
    """An audio file is a turn named after it, or after its whole path where names repeat."""
    items = [source] if isinstance(source, (*files.PATH_TYPES, Turn, dict)) else source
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


def _checked_rate(turn: Turn) -> int:
    if not turn.audio:
        raise FstlmError(f"turn {turn.id} has no audio", turn.place, 'name its recording: "audio": "a.wav"')
    try:
        return audio.read(str(turn.audio_path))[1]
    except FstlmError as error:
        if turn.place is None:
            raise
        raise FstlmError(f"{error.place} {error.cause}", turn.place, error.remedy) from error


def _lattice_paths(turns: Sequence[Turn], folder: FilePath | None) -> list[Path | None]:
    if folder is None:
        return [None] * len(turns)
    taken: dict[str, Turn] = {}
    for turn in turns:
        name = re.sub(r"^\.", "%2E", quote(str(turn.id), safe=""))  # neither a path nor a hidden file
        if not name or len(name) > 240 or name in taken:
            cause = f"the id {turn.id!r} cannot name a lattice"
            raise FstlmError(cause, turn.place, "give each turn a short id of its own")
        taken[name] = turn
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        cause = f"cannot be made a folder: {str(error.strerror).lower()}"
        raise FstlmError(cause, Place(os.fspath(folder))) from error
    return [Path(folder, f"{name}.slf") for name in taken]


def _searches(
    states: Iterable[str | None], lm: Any, grammar: Any, lm_weight: float | None
) -> dict[str | None, tuple[Search, ...]]:
    """For each state, the search of `lm` and then that of its grammar, if it has one."""
    general = search_for(lm.for_state(None) if _is_per_state(lm) else lm, lm_weight)
    made = cache(partial(search_for, lm_weight=general.lm_weight))
    searches: dict[str | None, tuple[Search, ...]] = {}
    for state in states:
        is_adapted = _is_per_state(lm) and (own := lm.for_state(state)) is not lm.general
        searches[state] = (made(own) if is_adapted else general,)
    if grammar is None:
        return searches
    grammar_for = (
        grammar.grammar_for if _is_per_state(grammar) else partial(network_for, state_networks(grammar))
    )
    for state in searches:
        if network := grammar_for(state):
            searches[state] += (made(network),)
    if without := [str(state) for state, own in searches.items() if len(own) < 2]:
        progress.note(f"these states have no grammar, and are left to --lm: {' '.join(without)}")
    return searches


def _is_per_state(source: Any) -> bool:
    return stored.kind_of(source) == "state model"


def _written(
    states: Iterable[tuple[Search, ...]], folder: Path, pronounced: dictionaries.Pronunciations
) -> dict[Search, str]:
    """The file of each search. Of a state's two, the grammar is left out if none of it can be said."""
    paths: dict[Search, str | None] = {}
    for searches in states:
        for search in searches:
            if search not in paths:
                paths[search] = search.write(folder / str(len(paths)), pronounced)
                if paths[search] is None:
                    remedy = "give its words' pronunciations with --dictionary"
                    problem = FstlmError("no sentence of it can be pronounced", Place(search.name), remedy)
                    if search is searches[0]:
                        raise problem
                    progress.note(str(problem))
    return {search: path for search, path in paths.items() if path}


def _merged(
    of_lm: Sequence[Hypothesis], of_grammar: Sequence[Hypothesis] = (), *, by: str, margin: float
) -> list[Hypothesis]:
    """One list from those of the model and the grammar: the winner, the loser, and then the rest by score."""
    lists = list(of_lm), list(of_grammar)
    for search, hyps in zip(("lm", "grammar"), lists):
        for hypothesis in hyps:
            hypothesis.extra["search"] = search
    name = PHONE_FIELD if by == "phone" else by
    for_lm, for_grammar = (hyps[0].to_json().get(name, -math.inf) if hyps else -math.inf for hyps in lists)
    winner, loser = lists if for_lm > for_grammar + margin else lists[::-1]
    distinct: dict[str, Hypothesis] = {}
    for hypothesis in winner[:1] + loser[:1] + sorted(winner[1:] + loser[1:], key=lambda one: -one.score):
        if distinct.setdefault(hypothesis.text, hypothesis) is not hypothesis:
            distinct[hypothesis.text].extra["search"] = "both"
    return list(distinct.values())
