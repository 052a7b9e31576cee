"""`wer`: how wrong a recognizer is, where, and whether another one is really better."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fstlm.base import progress
from fstlm.base.arrays import Array, offsets_of
from fstlm.base.errors import FstlmError, Place
from fstlm.dialogue.utterances import rows_by_state
from fstlm.rescoring import significance
from fstlm.rescoring.alignment import DELETION, INSERTION, Edits, distances, spell
from fstlm.rescoring.pairing import Results, paired, read_results, with_references
from fstlm.text.corpus import Corpus
from fstlm.text.store import Record
from fstlm.text.turns import Turn
from fstlm.text.vocabulary import require_same_case
from fstlm.verbs.loading import as_grammar, check_case


@dataclass(frozen=True)
class Rates:
    """Of some turns. Rates are in percent, and NaN where there is nothing to divide by."""

    wer: float
    ser: float
    oracle_wer: float
    errors: int
    substitutions: int
    deletions: int
    insertions: int
    words: int
    sentences: int


@dataclass(frozen=True)
class Comparison:
    """`difference` is the other system's WER less the first's, so below 0 the other is better."""

    difference: float
    interval: tuple[float, float]
    relative_change: float
    p_value: float  # of the paired bootstrap
    chi_square: float
    chi_square_p_value: float
    better_turns: int
    worse_turns: int


@dataclass(frozen=True, eq=False)
class Scored:
    """Turns that have references, with the errors of each."""

    turns: list[Turn]
    refs: Corpus
    hyps: Corpus  # the first of each turn
    errors: Array
    substitutions: Array
    oracle_errors: Array

    @classmethod
    def of(cls, turns: list[Turn]) -> "Scored":
        refs = Corpus.of(turn.ref or "" for turn in turns)
        listed = Corpus.of(text for turn in turns for text in [hyp.text for hyp in turn.hyps or ()] or [""])
        sizes = np.array([len(turn.hyps or ()) or 1 for turn in turns])
        firsts = offsets_of(sizes)[:-1]
        said, heard = spell(refs, listed)
        errors = distances(said.repeat(sizes), heard)
        # Of the alignments with the fewest errors, the one with most words right, as in sclite.
        unit = int(refs.lengths.max()) + 1
        wrong = np.flatnonzero(errors[firsts])
        substitutions = np.zeros(len(turns), int)
        substitutions[wrong] = distances(said[wrong], heard[firsts[wrong]], (unit, unit, unit + 1)) % unit
        oracle_errors = np.minimum.reduceat(errors, firsts)
        return cls(turns, refs, listed.take(firsts), errors[firsts], substitutions, oracle_errors)

    @cached_property
    def _columns(self) -> Array:
        words = self.refs.lengths
        deletions = (self.errors - self.substitutions + words - self.hyps.lengths) // 2
        return np.stack(
            [self.errors, self.substitutions, deletions, self.oracle_errors, self.errors > 0, words]
        )

    def rates(self, rows: Array | slice = slice(None)) -> Rates:
        chosen = self._columns[:, rows]
        errors, substitutions, deletions, oracle_errors, wrong, words = chosen.sum(axis=1).tolist()
        rates = percent(errors, words), percent(wrong, chosen.shape[1]), percent(oracle_errors, words)
        insertions = errors - substitutions - deletions
        return Rates(*rates, errors, substitutions, deletions, insertions, words, chosen.shape[1])

    @cached_property
    def edits(self) -> Edits:
        return Edits.between(*spell(self.refs, self.hyps))


@dataclass(frozen=True)
class ErrorRates(Rates):
    interval: tuple[float, float]  # holds the WER with 95% confidence
    by_state: dict[str, Rates] = field(repr=False)
    scored: Scored = field(repr=False, compare=False)
    by_grammar: dict[str, Rates] = field(default_factory=dict, repr=False)  # in_grammar, out_of_grammar
    concept_error: float | None = None
    move_error: float | None = None
    other: "ErrorRates | None" = None
    comparison: Comparison | None = None

    def figures(self) -> Record:
        """What applies of the fields, as JSON can hold it."""
        figures: Record = {name: getattr(self, name) for name in (*Rates.__annotations__, "interval")}
        figures |= {name: getattr(self, name) for name in ("concept_error", "move_error")}
        for name, groups in (("by_state", self.by_state), ("by_grammar", self.by_grammar)):
            figures[name] = {key: _without_nan(asdict(rates)) for key, rates in groups.items()} or None
        if self.other and self.comparison:
            figures |= {"other": self.other.figures(), "comparison": _without_nan(asdict(self.comparison))}
        return _without_nan({name: value for name, value in figures.items() if value is not None})

    def confusions(self, limit: int | None = 10) -> list[tuple[str, str, int]]:
        """The commonest stretches of errors, as (words said, words heard, count)."""
        refs, hyps = ([text.split() for text in one] for one in (self.scored.refs, self.scored.hyps))
        runs = zip(*(column.tolist() for column in self.scored.edits.runs()))
        counts = Counter(
            (" ".join(refs[turn][ref_start:ref_stop]), " ".join(hyps[turn][hyp_start:hyp_stop]))
            for turn, ref_start, ref_stop, hyp_start, hyp_stop in runs
        )
        return [(*words, count) for words, count in counts.most_common(limit)]

    def alignments(self) -> Iterator[Record]:
        """For each turn its `id`, its `errors`, and `ref` and `hyp` as lists with None opposite a gap."""
        scored, edits = self.scored, self.scored.edits
        cuts = np.searchsorted(edits.pairs, np.arange(len(scored.turns) + 1)).tolist()
        steps = list(zip(edits.kinds.tolist(), edits.ref_positions.tolist(), edits.hyp_positions.tolist()))
        for turn, said, heard, start, stop in zip(scored.turns, scored.refs, scored.hyps, cuts, cuts[1:]):
            ref: list[str | None] = [*said.split()]
            hyp: list[str | None] = [*heard.split()]
            for kind, ref_position, hyp_position in reversed(steps[start:stop]):
                if kind == INSERTION:
                    ref.insert(ref_position, None)
                elif kind == DELETION:
                    hyp.insert(hyp_position, None)
            yield {"id": turn.id, "errors": stop - start, "ref": ref, "hyp": hyp}


def wer(
    turns: Any,
    other: Any = None,
    *,
    ref: Any = None,
    grammar: Any = None,
    by_speaker: bool = False,
    seed: int = 0,
) -> ErrorRates:
    """The errors of each turn's first hypothesis, and a paired comparison if there is an `other` system.

    The inputs are turns, transcripts or sentences. References come from `ref`, or else from the turns.
    A turn without a reference is left out, and one without a hypothesis counts as silence.
    The bootstrap draws turns, or with `by_speaker` whole speakers.
    """
    first, second = read_results(turns), None if other is None else read_results(other)
    grammar = None if grammar is None else as_grammar(grammar)
    references = None if ref is None else read_results(ref)
    if references is None and second and all(turn.ref is None for turn in first.turns):
        references = second if any(turn.ref is not None for turn in second.turns) else None
    scored = _scored(first, references)
    units = _speakers(scored.turns) if by_speaker else np.arange(len(scored.turns))
    result = _error_rates(scored, grammar, units, seed)
    if second is None:
        return result
    others = _scored(second, references or first)
    if others.refs.to_bytes() != scored.refs.to_bytes() or (references is None and _disagree(first, second)):
        cause = f"its references are not those of {first.name}"
        raise FstlmError(cause, Place(second.name), "name the right ones with --ref")
    comparison = _compare(scored, others, units, seed)
    return replace(result, other=_error_rates(others, grammar, units, seed), comparison=comparison)


def _disagree(first: Results, second: Results) -> bool:
    refs = ((one.ref, other.ref if other else None) for one, other in paired(first, second))
    return any(one is not None and other is not None and one.split() != other.split() for one, other in refs)


def _scored(results: Results, references: Results | None) -> Scored:
    if not any(turn.hyps is not None for turn in results.turns):
        raise FstlmError("there are no hypotheses to score", Place(results.name), "fstlm decode adds them")
    joined = results if references is None else with_references(results, references)
    turns = [turn for turn in joined.turns if turn.ref is not None]
    if not turns:
        remedy = "give each turn a ref, or name a file of references with --ref"
        raise FstlmError("there are no references", Place((references or results).name), remedy)
    silent = sum(turn.hyps is None for turn in turns)
    if silent:
        progress.note(f"{results.name}: {silent:,} of the references have no result, and count as silence")
    unscored = sum(turn.hyps is not None for turn in results.turns) - (len(turns) - silent)
    if unscored > 0 and joined.has_ids:
        progress.note(f"{results.name}: {unscored:,} of the turns have no reference, and are left out")
    scored = Scored.of(turns)
    sides = {"the references": scored.refs.vocabulary, f"{results.name} (hypotheses)": scored.hyps.vocabulary}
    require_same_case(sides)
    return scored


def _speakers(turns: list[Turn]) -> Array:
    """Each turn's speaker as a number. A turn without one stands alone."""
    numbers: dict[str | int, int] = {}
    units = [numbers.setdefault(turn.speaker or row, len(numbers)) for row, turn in enumerate(turns)]
    if not any(turn.speaker for turn in turns) or len(numbers) < 2:
        raise FstlmError("the turns do not name two speakers", remedy="leave out --by-speaker")
    return np.array(units)


def _error_rates(scored: Scored, grammar: Any, units: Array, seed: int) -> ErrorRates:
    rows = rows_by_state([turn.state for turn in scored.turns])
    names = sorted(filter(None, rows), key=lambda name: -len(rows[name]))
    by_state = {name: scored.rates(rows[name]) for name in names}
    interval = significance.interval(
        significance.resampled_rates(scored.errors, scored.refs.lengths, units, seed)
    )
    result = ErrorRates(**asdict(scored.rates()), interval=interval, by_state=by_state, scored=scored)
    return result if grammar is None else _with_meanings(result, grammar)


def _with_meanings(result: ErrorRates, grammar: Any) -> ErrorRates:
    from fstlm.rescoring.concepts import Meanings

    scored = result.scored
    check_case(grammar, scored.refs.vocabulary)
    found = Meanings.of(grammar, scored.refs, scored.hyps, [turn.moves for turn in scored.turns])
    concepts, with_moves = found.concepts.sum(), found.has_moves.sum()
    return replace(
        result,
        by_grammar={
            "in_grammar": scored.rates(found.in_grammar),
            "out_of_grammar": scored.rates(~found.in_grammar),
        },
        concept_error=percent(found.concept_errors.sum(), concepts) if concepts else None,
        move_error=percent(found.move_errors.sum(), with_moves) if with_moves else None,
    )


def _compare(first: Scored, second: Scored, units: Array, seed: int) -> Comparison:
    changes, words = second.errors - first.errors, first.refs.lengths
    samples = significance.resampled_rates(changes, words, units, seed)
    return Comparison(
        percent(changes.sum(), words.sum()),
        significance.interval(samples),
        percent(changes.sum(), first.errors.sum()),
        significance.p_value(samples),
        *significance.chi_square(int(first.errors.sum()), int(second.errors.sum()), int(words.sum())),
        int(np.count_nonzero(changes < 0)),
        int(np.count_nonzero(changes > 0)),
    )


def percent(part: float, whole: float) -> float:
    return float(100 * part / whole) if whole else math.nan


def _without_nan(figures: Record) -> Record:
    return {name: None if value != value else value for name, value in figures.items()}
