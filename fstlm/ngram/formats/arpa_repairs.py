"""The account of what reading an ARPA file had to mend or drop."""

from collections import Counter
from enum import Enum
from itertools import groupby

from fstlm.base import progress
from fstlm.base.arrays import Array
from fstlm.base.errors import Finding, FstlmError, Place


class Repair(Enum):
    """What is wrong with a line, what is done about it, and what is lost by that."""

    AFTER_END = "text after \\end\\", "the line is dropped", "line"
    ROUNDED = "a log10 probability just above zero", "it is read as 0", ""
    UNLISTED_WORD = "a word that is not among the unigrams", "the line is dropped", "line"
    MISPLACED_MARKER = "a sentence marker inside an n-gram", "the line is dropped", "line"
    UNUSED_BACKOFF = (
        "a backoff weight on an n-gram that is no history",
        "it is dropped",
        "unused backoff weight",
    )
    REPEATED = "an n-gram that is listed twice", "the line is dropped", "line"


class Repairs:
    """Threads may add to it in any order."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._tallies: list[tuple[int, int, int, int]] = []  # the repair's number, order, first line, lines
        self._missing: list[Finding] = []

    def add(self, repair: Repair, order: int, lines: Array) -> None:
        if len(lines):
            self._tallies.append((list(Repair).index(repair), order, int(lines.min()), len(lines)))

    def add_missing(self, cause: str, repair: str) -> None:
        self._missing.append(Finding("warning", FstlmError(cause, Place(self.name), repair)))

    def findings(self) -> tuple[Finding, ...]:
        """One for each repair in each section."""
        found = []
        for (number, _), group in groupby(sorted(self._tallies), key=lambda tally: tally[:2]):
            _, _, firsts, counts = zip(*group)
            repair = list(Repair)[number]
            cause, action, _ = repair.value
            more = f" (and so on {sum(counts) - 1:,} more lines)" if sum(counts) > 1 else ""
            problem = FstlmError(cause + more, Place(self.name, firsts[0]), action)
            # Several toolkits write unused weights, so they are no fault.
            found.append(Finding("note" if repair is Repair.UNUSED_BACKOFF else "warning", problem))
        return (*found, *self._missing)

    def note_losses(self) -> None:
        lost: Counter[str] = Counter()
        for number, _, _, count in sorted(self._tallies):
            if what := list(Repair)[number].value[2]:
                lost[what] += count
        if lost:
            counts = " and ".join(f"{count:,} {what}{'s' * (count > 1)}" for what, count in lost.items())
            progress.note(f"{self.name}: dropped {counts}; fstlm check says why")
