"""A few of a network's sentences that together hold all its bigrams."""

from collections import Counter, deque
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from fstlm.base import limits
from fstlm.base.arrays import group_rows
from fstlm.base.errors import FstlmError, Place
from fstlm.text.vocabulary import BEGIN, END
from fstlm.wfst.network import Network
from fstlm.wfst.operations.basic import remove_epsilons
from fstlm.wfst.operations.optimize import unweighted

Bigram = tuple[int, int]
_FIRST, _LAST = 0, 1  # the nodes of <s> and </s>
_NEARBY = 50  # nodes that are searched for a bigram still wanted, before a sentence is finished


def covering_sentences(network: Network) -> list[list[int]]:
    """Sentences as word ids, with every bigram of the network, those with `<s>` and `</s>` too.

    Each is needed for some bigram; the least such set is NP-hard to find. A sentence grows both ways from a
    bigram that none has yet, through other such bigrams for as long as there are any nearby.
    """
    words, edges = _word_graph(remove_epsilons(unweighted(network)))
    covered: Counter[Bigram] = Counter()
    forward = _Walker(words, edges, covered, is_backward=False)
    backward = _Walker(words, edges, covered, is_backward=True)
    sentences = []
    for source, target in edges:
        if (words[source], words[target]) not in covered:
            covered[words[source], words[target]] += 1
            nodes = [*reversed(backward.walk(source)), *forward.walk(target)]
            sentences.append([words[node] for node in nodes])
    needed = []
    for sentence in sorted(sentences, key=len):
        own = Counter(pairwise(sentence))
        if all(covered[bigram] > count for bigram, count in own.items()):
            covered.subtract(own)
        elif len(sentence) > 2:
            needed.append(sentence[1:-1])
    return sorted(needed)


def _word_graph(network: Network) -> tuple[list[int], list[tuple[int, int]]]:
    """Words on nodes, so that each edge is a bigram. A node is a state and a word that enters it."""
    firsts, nodes = group_rows(network.targets, network.words)
    states = np.append(network.start, network.targets.take(firsts))
    numbers = np.append(_FIRST, np.arange(len(firsts)) + _LAST + 1)
    if np.diff(network.offsets).take(states).sum() > limits.LISTED_PHRASES:
        cause = f"it has over {limits.LISTED_PHRASES:,} pairs of words, too many for a list of phrases"
        raise FstlmError(cause, Place(network.name), "write Gr.fst for the model instead")
    rows, arcs = network.leaving(states)
    ending = numbers[network.final_costs.take(states) < np.inf]
    sources = np.append(numbers.take(rows), ending)
    targets = np.append(nodes.take(arcs) + _LAST + 1, np.full(len(ending), _LAST))
    return [BEGIN, END, *network.words.take(firsts).tolist()], list(zip(sources.tolist(), targets.tolist()))


class _Walker:
    """Extends sentences to their end, or back to their start, and counts the bigrams that it passes."""

    def __init__(
        self, words: list[int], edges: list[tuple[int, int]], covered: Counter[Bigram], is_backward: bool
    ) -> None:
        self.words, self.covered, self.is_backward = words, covered, is_backward
        self.goal = _FIRST if is_backward else _LAST
        self.onward: list[list[int]] = [[] for _ in words]
        incoming: list[list[int]] = [[] for _ in words]
        for edge in edges:
            node, following = edge[::-1] if is_backward else edge
            self.onward[node].append(following)
            incoming[following].append(node)
        # Each node's steps that may still be wanted. The one that finishes the sentence is taken last.
        self.wanted = [sorted(steps, key=self.goal.__ne__) for steps in self.onward]
        self.homeward = {self.goal: self.goal}  # the next node on a shortest way to the goal
        queue = deque([self.goal])
        while queue:
            for node in incoming[following := queue.popleft()]:
                if node not in self.homeward:
                    self.homeward[node] = following
                    queue.append(node)

    def walk(self, node: int) -> list[int]:
        """The nodes from this one to the goal."""
        path = [node]
        while path[-1] != self.goal:
            for following in self._to_wanted(path[-1]) or self._to_goal(path[-1]):
                self.covered[self._bigram(path[-1], following)] += 1
                path.append(following)
        return path

    def _bigram(self, node: int, following: int) -> Bigram:
        one, other = self.words[node], self.words[following]
        return (other, one) if self.is_backward else (one, other)

    def _to_wanted(self, start: int) -> list[int]:
        """The shortest way on that ends in a bigram which no sentence has, if one is nearby."""
        ways: dict[int, list[int]] = {start: []}
        queue = deque([start])
        while queue:
            wanted = self.wanted[node := queue.popleft()]
            while wanted:
                if self._bigram(node, following := wanted.pop()) not in self.covered:
                    return [*ways[node], following]
            for following in self.onward[node][: _NEARBY - len(ways)]:
                if following not in ways:
                    ways[following] = [*ways[node], following]
                    queue.append(following)
        return []

    def _to_goal(self, node: int) -> Iterator[int]:
        while node != self.goal:
            yield (node := self.homeward[node])
