"""For each turn, the better of two recognizers that ran side by side."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from fstlm.base import progress
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place, did_you_mean
from fstlm.rescoring.pairing import Results, paired
from fstlm.rescoring.scored import Scored, percent
from fstlm.text.store import Record
from fstlm.text.turns import Turn

PHONE_FIELD = "phone_confidence"


@dataclass(frozen=True, eq=False)
class Choice:
    """The winning turns, each with `chosen`: "first" or "second". Error rates are None without references."""

    turns: list[Turn] = field(repr=False)
    by: str
    margin: float
    first_chosen: int
    second_chosen: int
    wer: float | None = None
    first_wer: float | None = None
    second_wer: float | None = None
    oracle_wer: float | None = None  # of always choosing right

    def __iter__(self) -> Iterator[Turn]:
        return iter(self.turns)

    def figures(self) -> Record:
        return {name: value for name, value in vars(self).items() if name != "turns" and value is not None}


def choose_between(
    first: Results,
    second: Results,
    by: str | None = None,
    margin: float | None = None,
    dev: tuple[Results, Results] | None = None,
) -> Choice:
    """Keep the first decode's turn unless the second is ahead by more than `margin`. See `fstlm.choose`."""
    decodes = _Decodes.of(first, second)
    by = by or ("phone" if all(map(_has_phone_confidence, decodes.sides)) else "score")
    if margin is not None and (dev is not None or math.isnan(margin)):
        raise FstlmError("give either a number as the margin, or dev data to tune it on")
    if dev is not None:
        margin = _tuned_margin(dev, by)
    margin = margin or 0.0
    takes_second = _takes_second(decodes.leads(by), margin)
    turns = [
        _chosen(other, "second") if taken else _chosen(one, "first")
        for one, other, taken in zip(*decodes.sides, takes_second.tolist())
    ]
    seconds = int(np.count_nonzero(takes_second))
    choice = Choice(turns, by, margin, len(turns) - seconds, seconds)
    return _with_error_rates(choice, decodes, takes_second) if decodes.has_ref.any() else choice


def _chosen(turn: Turn, side: str) -> Turn:
    return replace(turn, extra=turn.extra | {"chosen": side})


def _with_error_rates(choice: Choice, decodes: "_Decodes", takes_second: Array) -> Choice:
    (one, other), words = decodes.errors()
    errors = np.where(takes_second[decodes.has_ref], other, one), one, other, np.minimum(one, other)
    wer, first, second, oracle = (percent(counts.sum(), words) for counts in errors)
    progress.note(f"WER {wer:.2f}%: first {first:.2f}%, second {second:.2f}%, oracle {oracle:.2f}%")
    if unknown := np.count_nonzero(~decodes.has_ref):
        progress.note(f"{unknown:,} of the turns have no reference, and are not in these rates")
    return replace(choice, wer=wer, first_wer=first, second_wer=second, oracle_wer=oracle)


@dataclass(frozen=True)
class _Decodes:
    """The same turns, as each of two recognizers heard them."""

    names: tuple[str, str]
    sides: tuple[list[Turn], list[Turn]]

    @classmethod
    def of(cls, one: Results, other: Results) -> "_Decodes":
        for results in (one, other):
            if not any(turn.hyps is not None for turn in results.turns):
                raise FstlmError("there are no hypotheses", Place(results.name), "fstlm decode adds them")
        # A grammar may have been run on some states only.
        pairs = [(turn, match or replace(turn, hyps=[])) for turn, match in paired(one, other)]
        pairs += [(replace(turn, hyps=[]), turn) for turn, match in paired(other, one) if match is None]
        firsts, seconds = zip(*((_completed(a, b), _completed(b, a)) for a, b in pairs))
        return cls((one.name, other.name), (list(firsts), list(seconds)))

    @property
    def has_ref(self) -> Array:
        return np.array([turn.ref is not None for turn in self.sides[0]])

    def leads(self, by: str) -> Array:
        """How far the second is ahead: infinite where only one has a result, and NaN where neither has."""
        one, other = (
            np.array([_confidence(turn, by, Place(name)) for turn in turns])
            for name, turns in zip(self.names, self.sides)
        )
        with np.errstate(invalid="ignore"):
            return other - one

    def errors(self) -> tuple[list[Array], int]:
        """Each side's errors in the turns that have a reference, and the number of their words."""
        scored = [Scored.of([turn for turn in turns if turn.ref is not None]) for turns in self.sides]
        return [one.errors for one in scored], int(scored[0].words.sum())


def _completed(turn: Turn, other: Turn) -> Turn:
    return turn if turn.ref is not None else replace(turn, ref=other.ref)


def _has_phone_confidence(turns: list[Turn]) -> bool:
    return any(PHONE_FIELD in turn.hyps[0].extra for turn in turns if turn.hyps)


def _confidence(turn: Turn, by: str, file: Place) -> float:
    if not turn.hyps:
        return -math.inf
    name, fields = PHONE_FIELD if by == "phone" else by, turn.extra | turn.hyps[0].to_json()
    if not (turn.hyps[0].text.strip() or fields.get(name)):
        return -math.inf  # silence that was not scored, whose 0 would beat every log probability
    if name not in fields:
        remedy = did_you_mean(name, fields, "choose with --by score, or name another field")
        raise FstlmError(f"the hypothesis has no {name}", turn.place or file, remedy)
    parts = fields[name] if isinstance(fields[name], list) else [fields[name]]
    if not all(isinstance(part, int | float) and part < math.inf for part in parts):
        raise FstlmError(f"{name} is not a number or a list of numbers", turn.place or file)
    return sum(parts)


def _takes_second(leads: Array, margin: float) -> Array:
    return (leads > margin) | (leads == math.inf)


def _tuned_margin(dev: tuple[Results, Results], by: str) -> float:
    """The margin with the fewest errors, midway between two leads. Of equals, the one nearest to 0."""
    decodes = _Decodes.of(*dev)
    if not (known := decodes.has_ref).any():
        raise FstlmError("there are no references to tune on", Place(decodes.names[0]))
    leads, ((one, other), words) = decodes.leads(by)[known], decodes.errors()
    contested = np.isfinite(leads)
    values, groups = np.unique(leads[contested], return_inverse=True)
    if not len(values):
        return 0.0
    # Raising the margin past a lead hands those turns back to the first.
    costs = np.concatenate([[0], np.bincount(groups, (one - other)[contested]).cumsum()])
    margins = np.concatenate([[-math.inf], (values[1:] + values[:-1]) / 2, [math.inf]])
    margins[np.searchsorted(values, 0, side="right")] = 0
    best = margins[costs == costs.min()]
    margin = float(best[np.abs(best).argmin()])
    rate = percent(np.where(_takes_second(leads, margin), other, one).sum(), words)
    progress.note(f"the margin is {margin:.4g}, which gives {rate:.2f}% WER on dev")
    return margin
