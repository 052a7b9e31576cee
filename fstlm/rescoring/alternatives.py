"""Transcripts that can be read in several ways, as in sclite: `i want { to / two } go { um / @ } (uh)`.

A transcript is scored by its reading that is nearest to the other side, so the number of reference words
depends on the hypothesis. Nearness is by sclite's costs, so that both programs pick the same reading.
"""

from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place
from fstlm.rescoring.units import Unit, pieces

_SUBSTITUTION, _GAP, _OPTIONAL_GAP, _NOTHING = 4000, 3000, 2000, 1  # sclite's costs, in thousandths
_MOST_READINGS = 256  # of one hypothesis; a reference may have any number


@dataclass(frozen=True)
class Alternation:
    """`{ a b / c / @ }`, in which `@` is the empty branch."""

    branches: "tuple[Items, ...]"


@dataclass(frozen=True)
class OptionalWord:
    """`(uh)`. To sclite it is a word like any other, brackets and all, unless it is given -D."""

    word: str


Items = tuple[str | OptionalWord | Alternation, ...]


class MarkedText(str):
    """A transcript with markup. As a string it is its first reading, so it can go wherever a text can."""

    items: Items
    place: Place

    @classmethod
    def of(cls, items: Items, place: Place) -> "MarkedText":
        text = cls(" ".join(_first_reading(items)))
        text.items, text.place = items, place
        return text


class NearestPair(NamedTuple):
    ref: str
    hyp: str
    omitted: int  # optional words that the other side lacks, which count as reference words that are right


def nearest_pair(ref: str, hyp: str, unit: Unit = "mixed", optional_words: bool = False) -> NearestPair:
    """The readings of a reference and a hypothesis, either of which may be marked, that are nearest.

    It takes time in proportion to the product of their lengths, for each reading of the hypothesis.
    """
    if not (isinstance(ref, MarkedText) or isinstance(hyp, MarkedText)):
        return NearestPair(ref, hyp, 0)
    said = _steps(_items(ref), optional_words)
    readings = _readings(_steps(_items(hyp), optional_words))
    if len(readings) > _MOST_READINGS and isinstance(hyp, MarkedText):
        cause = f"the hypothesis can be read in over {_MOST_READINGS} ways"
        raise FstlmError(cause, hyp.place, "keep alternatives for the references")
    found = []
    for heard in readings:
        cost, chosen = _Aligner(heard.words, unit).nearest(said)
        found.append((cost + heard.cost, chosen, heard))
    _, chosen, heard = min(found, key=lambda candidate: candidate[0])
    omitted = sum(len(pieces(word, unit)) for word in chosen.omitted + heard.omitted)
    return NearestPair(" ".join(chosen.words), " ".join(heard.words), omitted)


class _Omission(NamedTuple):
    """Leaving out an optional word, or with no word taking the branch `@`."""

    word: str = ""

    @property
    def cost(self) -> int:
        return _OPTIONAL_GAP if self.word else _NOTHING


_Steps = list["str | _Omission | list[_Steps]"]  # an inner list holds the branches of a choice


class _Reading(NamedTuple):
    words: tuple[str, ...] = ()
    omitted: tuple[str, ...] = ()
    cost: int = 0

    def then(self, other: "_Reading") -> "_Reading":
        return _Reading(self.words + other.words, self.omitted + other.omitted, self.cost + other.cost)

    @classmethod
    def of(cls, step: str | _Omission) -> "_Reading":
        return cls((step,)) if isinstance(step, str) else cls((), tuple(step.word.split()), step.cost)


def _items(text: str) -> Items:
    return text.items if isinstance(text, MarkedText) else tuple(text.split())


def _first_reading(items: Items) -> list[str]:
    words: list[str] = []
    for item in items:
        if isinstance(item, Alternation):
            words += _first_reading(item.branches[0])
        else:
            words.append(item if isinstance(item, str) else f"({item.word})")
    return words


def _steps(items: Items, optional_words: bool) -> _Steps:
    steps: _Steps = []
    for item in items:
        if isinstance(item, Alternation):
            steps.append([_steps(branch, optional_words) or [_Omission()] for branch in item.branches])
        elif isinstance(item, OptionalWord):
            steps.append([[item.word], [_Omission(item.word)]] if optional_words else f"({item.word})")
        else:
            steps.append(item)
    return steps


def _readings(steps: _Steps) -> list[_Reading]:
    """Every reading, or one more than the most that are allowed."""
    readings = [_Reading()]
    for step in steps:
        if isinstance(step, list):
            endings = [reading for branch in step for reading in _readings(branch)]
        else:
            endings = [_Reading.of(step)]
        longer = (start.then(ending) for start in readings for ending in endings)
        readings = list(islice(longer, _MOST_READINGS + 1))
    return readings


class _Aligner:
    """The edit-distance table of a marked reference against one hypothesis, a row at a time.

    A forward row holds, for each j, the least cost of the steps so far against the first j units heard.
    A backward row holds that of the steps still to come against the last j.
    """

    def __init__(self, heard: tuple[str, ...], unit: Unit) -> None:
        self.unit = unit
        self.heard = np.array([piece for word in heard for piece in pieces(word, unit)], object)
        self.insertions = _GAP * np.arange(len(self.heard) + 1)

    def nearest(self, steps: _Steps) -> tuple[int, _Reading]:
        reading, row = self._choose(steps, self.insertions, self.insertions)
        return int(row[-1]), reading

    def _choose(self, steps: _Steps, forward: Array, backward: Array) -> tuple[_Reading, Array]:
        """The best reading of the steps between these two rows, and the forward row after it."""
        after = {}
        for position in reversed(range(len(steps))):
            if isinstance(steps[position], list):
                after[position] = backward
            backward = self._extend(backward, steps[position : position + 1], direction=-1)
        reading = _Reading()
        for position, step in enumerate(steps):
            if isinstance(step, list):
                totals = [(self._extend(forward, branch) + after[position][::-1]).min() for branch in step]
                part, forward = self._choose(step[int(np.argmin(totals))], forward, after[position])
            else:
                part, forward = _Reading.of(step), self._extend(forward, [step])
            reading = reading.then(part)
        return reading, forward

    def _extend(self, row: Array, steps: _Steps, direction: int = 1) -> Array:
        for step in steps[::direction]:
            if isinstance(step, list):
                row = np.minimum.reduce([self._extend(row, branch, direction) for branch in step])
            elif isinstance(step, _Omission):
                row = row + step.cost
            else:
                for piece in pieces(step, self.unit)[::direction]:
                    row = self._next_row(row, self.heard[::direction] != piece)
        return row

    def _next_row(self, row: Array, differs: Array) -> Array:
        costs = row + _GAP
        costs[1:] = np.minimum(costs[1:], row[:-1] + _SUBSTITUTION * differs)
        return np.minimum.accumulate(costs - self.insertions) + self.insertions
