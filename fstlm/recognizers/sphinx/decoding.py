"""Turns with audio into turns with hypotheses, by PocketSphinx."""

import math
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from fstlm.base import parallel, progress
from fstlm.base.errors import FstlmError, Place, import_extra
from fstlm.dialogue.induction import network_for, state_networks
from fstlm.grammar.tree import Grammar
from fstlm.lexicon.dictionary import Dictionary, Pronunciations
from fstlm.modeling.sources import check_case
from fstlm.ngram.protocol import LanguageModel
from fstlm.recognizers import audio
from fstlm.recognizers.sphinx import workers
from fstlm.recognizers.sphinx.preparation import Acoustics, write_dictionary
from fstlm.recognizers.sphinx.recognition import Job, Recognition
from fstlm.recognizers.sphinx.searches import Search, Searchable, search_for
from fstlm.rescoring.choosing import PHONE_FIELD
from fstlm.text.files import FilePath
from fstlm.text.turns import Hypothesis, Turn
from fstlm.wfst.network import Network

_NARROWBAND = 0.75  # of the acoustic model's sample rate


@dataclass(frozen=True)
class Options:
    """What the user asked for. `fstlm.decode` describes each."""

    nbest: int | None = None
    lattices: FilePath | None = None
    acoustic_model: FilePath | None = None
    confidence: bool = False
    by: Literal["score", "phone"] = "score"
    margin: float = 0.0
    lm_weight: float | None = None
    denoise: bool = True
    unpronounced: FilePath | None = None
    jobs: int | None = None

    def __post_init__(self) -> None:
        for name, value in (("nbest", self.nbest), ("jobs", self.jobs)):
            if value is not None and value < 1:
                raise FstlmError(f"{name} is {value}", remedy="give 1 or more")
        if self.lm_weight is not None and not 0 < self.lm_weight <= 100:
            raise FstlmError(
                f"the language weight is {self.lm_weight:g}", remedy="give one above 0, up to 100"
            )
        if self.by not in ("score", "phone"):
            raise FstlmError(f"cannot choose by {self.by}", remedy="give score or phone")
        if math.isnan(self.margin):
            raise FstlmError("the margin is not a number")


def require_pocketsphinx() -> None:
    for module in ("pocketsphinx", "soundfile", "soxr"):
        import_extra(module, "pocketsphinx")


def decode(
    turns: Sequence[Turn],
    lm: Searchable,
    grammar: Searchable | None,
    dictionary: Dictionary,
    options: Options,
) -> list[Turn]:
    """The turns in their order, with hypotheses. Bad input is refused before any search starts."""
    lattice_paths = _lattice_paths(turns, options.lattices)
    check_case(lm, grammar)
    acoustics = _acoustics_for(turns, options.acoustic_model, dictionary)
    by_state = _searches(dict.fromkeys(turn.state for turn in turns), lm, grammar, options.lm_weight)
    words = {word for search in set().union(*by_state.values()) for word in search.words}
    languages = (source.language for source in (lm, grammar) if isinstance(source, Grammar))
    pronounced = acoustics.pronounce(sorted(words), options.unpronounced, next(filter(None, languages), None))
    confidence = options.confidence or grammar is not None

    with tempfile.TemporaryDirectory(prefix="fstlm-") as name:
        folder = Path(name)
        paths = _written(by_state.values(), folder, pronounced)
        usable = {state: tuple(one for one in own if one in paths) for state, own in by_state.items()}
        jobs = [Job(turn, usable[turn.state], path) for turn, path in zip(turns, lattice_paths)]
        scale = acoustics.scale(comparable=confidence)
        recognition = Recognition(
            folder, paths, pronounced, options.nbest, confidence, options.denoise, scale
        )
        setup = workers.Setup(acoustics.folder, write_dictionary(pronounced, folder), comparable=confidence)
        with closing(workers.Pool(min(options.jobs or parallel.cores(), len(turns)) or 1, setup)) as pool:
            found = recognition.of(jobs, pool)

    if grammar is not None:
        found = [[_merged(*lists, by=options.by, margin=options.margin)[: options.nbest]] for lists in found]
    return [replace(turn, hyps=lists[0]) for turn, lists in zip(turns, found)]


def _acoustics_for(turns: Sequence[Turn], folder: FilePath | None, dictionary: Dictionary) -> Acoustics:
    """Every recording is read once here, so that a bad one is reported at once."""
    rates = parallel.each(_checked_rate, turns)
    acoustics = Acoustics.load(folder, dictionary)
    if narrow := sum(rate < _NARROWBAND * acoustics.rate for rate in rates):
        progress.note(
            f"{narrow:,} of {len(turns):,} recordings are sampled well below the acoustic model's "
            f"{acoustics.rate:,} Hz; one trained at their rate (--acoustic-model) will make fewer errors"
        )
    return acoustics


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
    states: Iterable[str | None], lm: Searchable, grammar: Searchable | None, lm_weight: float | None
) -> dict[str | None, tuple[Search, ...]]:
    """For each state, the search of `lm` and then that of its grammar, if it has one."""
    general_lm = _in_state(lm, None)
    general = search_for(general_lm, lm_weight)
    shared_search = cache(partial(search_for, lm_weight=general.lm_weight))
    searches: dict[str | None, tuple[Search, ...]] = {}
    for state in states:
        own = _in_state(lm, state)
        searches[state] = (general if own is general_lm else shared_search(own),)
    if grammar is None:
        return searches
    grammar_for = _grammars_by_state(grammar)
    for state in searches:
        if network := grammar_for(state):
            searches[state] += (shared_search(network),)
    if without := [str(state) for state, own in searches.items() if len(own) < 2]:
        progress.note(f"these states have no grammar, and are left to --lm: {' '.join(without)}")
    return searches


def _in_state(lm: Searchable, state: str | None) -> Searchable:
    return lm.for_state(state) if isinstance(lm, LanguageModel) else lm


def _grammars_by_state(grammar: Searchable) -> Callable[[str | None], Network | None]:
    if not isinstance(grammar, LanguageModel):
        return partial(network_for, state_networks(grammar))
    if not grammar.states:
        cause = f"expected a grammar or a network, but this is a {grammar.kind}"
        raise FstlmError(cause, Place(grammar.name), "give it to --lm")
    return grammar.grammar_for


def _written(
    states: Iterable[tuple[Search, ...]], folder: Path, pronounced: Pronunciations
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
