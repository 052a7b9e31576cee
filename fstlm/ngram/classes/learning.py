"""Members' weights from how often a text uses them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fstlm.base.arrays import Array, group_rows
from fstlm.ngram.classes.evidence import positions_in
from fstlm.ngram.classes.member_automaton import Matches
from fstlm.ngram.classes.member_networks import mixture, of_members
from fstlm.ngram.classes.settings import TRAINING
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import Vocabulary
from fstlm.wfst.network import Network
from fstlm.wfst.operations.optimize import optimize

_STRENGTHS_TRIED = 60


@dataclass(frozen=True, eq=False)
class Uses:
    """The different members that a text has, in order of first use. A tagger gives a member one class."""

    members: Corpus  # in the vocabulary of the automaton
    counts: Array
    classes: Array
    costs: Array  # -ln of each one's probability in its class

    @classmethod
    def of(cls, corpus: Corpus, found: Matches, vocabulary: Vocabulary) -> tuple["Uses", Array]:
        """Also gives each match's number among the members. `vocabulary` is the automaton's."""
        words = vocabulary.translate(corpus.vocabulary, corpus.tokens.take(positions_in(found)))
        members = Corpus.from_words(vocabulary, words, found.lengths)
        return cls(members, np.ones(len(members), np.int64), found.classes, found.costs)._merged()

    @classmethod
    def total(cls, parts: Iterable["Uses"]) -> tuple["Uses", list[Array]]:
        """Of a text's blocks, and for each block the new number of each of its members.

        Only the different members are held, with blocks that wait until they are as many.
        """
        none = np.zeros(0, np.int64)
        total, waiting = cls(Corpus.of([]), none, none, np.zeros(0)), []
        numbers: list[Array] = []
        for part in parts:
            waiting.append(part)
            if sum(len(one.counts) for one in waiting) >= len(total.counts):
                total, renumbered = total._extended(waiting)
                waiting, numbers = [], numbers + renumbered
        total, renumbered = total._extended(waiting)
        return total, numbers + renumbered

    def take(self, rows: Array) -> "Uses":
        return Uses(self.members.take(rows), self.counts[rows], self.classes[rows], self.costs[rows])

    def _extended(self, parts: Sequence["Uses"]) -> tuple["Uses", list[Array]]:
        """With the parts' uses added. Our own members come first, and so keep their numbers."""
        if not parts:
            return self, []
        both = [self, *parts]
        members = Corpus(parts[0].members.vocabulary, np.concatenate([one.members.tokens for one in both]))
        columns = map(np.concatenate, zip(*((one.counts, one.classes, one.costs) for one in both)))
        merged, numbers = Uses(members, *columns)._merged()
        return merged, np.split(numbers.astype(np.int32), np.cumsum([len(one.counts) for one in both]))[1:-1]

    def _merged(self) -> tuple["Uses", Array]:
        firsts, numbers = group_rows(self.members.distinct()[1])
        order = firsts.argsort()
        merged, numbers = self.take(firsts.take(order)), order.argsort().take(numbers)
        merged.counts[:] = np.bincount(numbers, self.counts)
        return merged, numbers


def learned(prior: Network, uses: Uses) -> Network:
    """Members weighted by their uses, under a Pitman-Yor process whose base is the class as it was.

        P(m) = (max(n(m) - d, 0) + (strength + d T) prior(m)) / (N + strength)

    for N uses of T different members, and the discount d. The strength is the one that best predicts each use
    from the others. A class whose members never repeat, such as telephone numbers, stays as it is.
    """
    counts, total, priors, discount = uses.counts, uses.counts.sum(), np.exp(-uses.costs), TRAINING.discount
    if total == len(counts):
        return prior

    def leave_one_out_log_prob(strength: float) -> float:
        spared = strength + discount * (len(counts) - (counts == 1))
        shares = (np.maximum(counts - 1 - discount, 0) + spared * priors) / (total - 1 + strength)
        return float(counts @ np.log(np.maximum(shares, 1e-300)))

    strengths = np.geomspace(TRAINING.least_strength, TRAINING.most_strength, _STRENGTHS_TRIED)
    strength = max(strengths, key=leave_one_out_log_prob)
    seen = of_members(uses.members.compact(), counts - discount)
    spared = discount * len(counts)
    return optimize(mixture([seen, prior], [total - spared, strength + spared]))
