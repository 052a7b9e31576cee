"""What callers say again and again in one state."""

from collections import Counter
from dataclasses import dataclass

from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import MARKERS, UNKNOWN

# The defaults of `induce`.
MIN_COUNT = 4
MIN_COVERAGE = 0.3


@dataclass(frozen=True)
class Habits:
    """One state's frequent utterances, with class tokens, and how often each was said."""

    counts: dict[str, int]
    turns: int

    @classmethod
    def of(cls, tagged: Corpus, min_count: int = MIN_COUNT) -> "Habits":
        counts = Counter(tagged).most_common()
        wild = MARKERS[UNKNOWN]  # it would match any word
        return cls(
            {text: n for text, n in counts if n >= min_count and wild not in text.split()}, len(tagged)
        )

    @property
    def coverage(self) -> float:
        return sum(self.counts.values()) / self.turns

    def suit_a_grammar(self, min_coverage: float = MIN_COVERAGE) -> bool:
        return bool(self.counts) and self.coverage >= min_coverage
