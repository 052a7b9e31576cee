"""Members' weights from how often a text uses them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fstlm.base.arrays import Array, ranges
from fstlm.base.hashing import distinct
from fstlm.ngram.classes.lexicon import Matches
from fstlm.ngram.classes.networks import mixture, of_members
from fstlm.text.corpus import Corpus
from fstlm.wfst.graph import hash_rows
from fstlm.wfst.network import Network
from fstlm.wfst.optimize import optimize

_DISCOUNT = 0.5
# Callers repeat themselves, which makes a weaker prior look better than it is on new callers.
_STRENGTHS = np.geomspace(30, 1e4, 20)


@dataclass(frozen=True, eq=False)
class Uses:
    """The different members that a text has, in order of their keys, which follow from their words alone."""

    members: Corpus
    keys: Array
    counts: Array
    classes: Array
    costs: Array  # -ln of each one's probability in its class

    @classmethod
    def of(cls, corpus: Corpus, found: Matches) -> tuple["Uses", Array]:
        """Also gives each match's number among the members."""
        lengths = found.stops - found.starts
        words = corpus.tokens.take(ranges(found.starts, lengths))
        members = Corpus.from_words(corpus.vocabulary, words, lengths)
        places = ranges(np.zeros(len(lengths), np.int64), lengths + 1)
        hashes = hash_rows(corpus.vocabulary.index.keys.take(members.tokens), places)
        keys = np.add.reduceat(hashes, members.offsets[:-1])
        return cls(members, keys, np.ones(len(keys), np.int64), found.classes, found.costs)._merged()

    @classmethod
    def total(cls, parts: Iterable["Uses"]) -> "Uses":
        """Of a text's blocks. Memory follows the number of different members, and not that of the blocks."""
        none = np.zeros(0, np.int64)
        held = [cls(Corpus.of([]), none.view(np.uint64), none, none, np.zeros(0))]
        for part in parts:
            held.append(part)
            if sum(len(one.keys) for one in held) >= 2 * len(held[0].keys):
                held = [cls._joined(held)]
        return cls._joined(held)

    def take(self, rows: Array) -> "Uses":
        return Uses(self.members.take(rows).compact(), *(column[rows] for column in self._columns))

    @classmethod
    def _joined(cls, parts: Sequence["Uses"]) -> "Uses":
        columns = map(np.concatenate, zip(*(part._columns for part in parts)))
        return cls(Corpus.concatenate([part.members for part in parts]), *columns)._merged()[0]

    def _merged(self) -> tuple["Uses", Array]:
        examples, numbers = distinct(self.keys)
        order = self.keys.take(examples).argsort()
        merged, numbers = self.take(examples.take(order)), order.argsort().take(numbers)
        merged.counts[:] = np.bincount(numbers, self.counts)
        return merged, numbers

    @property
    def _columns(self) -> tuple[Array, ...]:
        return self.keys, self.counts, self.classes, self.costs


def learned(prior: Network, uses: Uses) -> Network:
    """The members that were seen, by their discounted counts, mixed with the whole class as it was.

    The prior counts as the number of uses that best predicts each use from the others. A class whose
    members never repeat, such as telephone numbers, thus stays as it is.
    """
    counts, total, priors = uses.counts, uses.counts.sum(), np.exp(-uses.costs)

    def left_out_log_prob(strength: float) -> float:
        spared = strength + _DISCOUNT * (len(counts) - (counts == 1))
        shares = (np.maximum(counts - 1 - _DISCOUNT, 0) + spared * priors) / (total - 1 + strength)
        return float(counts @ np.log(np.maximum(shares, 1e-300)))

    if total == len(counts):
        return prior
    strength = max(_STRENGTHS, key=left_out_log_prob)
    seen = of_members(uses.members, counts - _DISCOUNT)
    spared = _DISCOUNT * len(counts)
    return optimize(mixture([seen, prior], [total - spared, strength + spared]))
