"""Earley's parser for networks that may call one another, on a batch of sentences at once.

An *item* is a state together with its *origin*, the place where its network was entered. At each word,
`_close` finds the items and all the ways of deriving them: along epsilons, into a called network (Earley's
prediction) and back out of one (completion). `_weigh` then gives each item its inside cost (Stolcke 1995) and
its Viterbi cost, and reading the next word (scanning) starts the next set. Because weighing comes last,
epsilons, networks that accept the empty sentence and cycles of either need no cases of their own.

OpenFst's pushdown automata would need a composition for each sentence, and their search keeps only the best.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fstlm.base.arrays import Array, changes, find_sorted, offsets_of, pair, sort_order
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import END
from fstlm.wfst.graph import Graph
from fstlm.wfst.matching.derivations import Derivations
from fstlm.wfst.matching.forward import CROWD, Crowded, Matcher, find_all, in_batches
from fstlm.wfst.matching.free_words import costs_with_free_words, ranking_costs, unspelled_costs
from fstlm.wfst.matching.lookahead import EpsilonIndex, WordsAhead
from fstlm.wfst.network import EPSILON, Network
from fstlm.wfst.numbering import Table
from fstlm.wfst.semiring import sum_costs

_NO_ITEM = 0  # it costs nothing
_SETTLED = 1e-14  # a sum of costs that falls by less in a round has converged
_MOST_ROUNDS = 10_000  # around a cycle that reads no word
_ROUNDS_BEFORE_SOLVING = 16


class ChartParser:
    """Parses with the first of some networks, which share their vocabulary and their output names.

    An arc whose word is `len(vocabulary) + n` calls network n: it reads a whole sentence of that network.
    The first network is never called.
    """

    def __init__(self, *networks: Network) -> None:
        self.network = network = _side_by_side(networks)  # n is entered at state 2n, and left at 2n + 1
        self.matcher = Matcher(network)
        self.arc_costs, self.ranking_costs = costs_with_free_words(network), ranking_costs(network)
        self.ahead = WordsAhead(network)
        self.count = len(networks)
        self.callees = np.maximum(network.words - len(network.vocabulary), 0)  # of each arc, or 0
        self.epsilons, self.calls = EpsilonIndex(network), np.flatnonzero(self.callees)
        self.call_sources = network.sources.take(self.calls)
        self.nullable = self._nullable()

    def parse(self, corpus: Corpus) -> tuple[Array, Derivations]:
        """The cost of each sentence's summed probability, and the outputs of its best derivation.

        The best has the fewest words in wildcards, and is the cheapest of those.
        """
        known = corpus.in_vocabulary(self.network.vocabulary)
        parts = list(in_batches(lambda batch: _Chart(self, batch).parse(), known, 1 << 13))
        costs = np.concatenate([np.empty(0), *(costs for costs, _ in parts)])
        derivations = Derivations.concatenate(corpus, [derivations for _, derivations in parts])
        return costs - unspelled_costs(corpus), derivations

    def costs(self, corpus: Corpus) -> Array:
        """The first result of `parse`."""
        return self.parse(corpus)[0]

    def is_entry(self, states: Array) -> Array:
        return (states < 2 * self.count) & (states % 2 == 0)

    def is_exit(self, states: Array) -> Array:
        return (states < 2 * self.count) & (states % 2 == 1)

    def _nullable(self) -> Array:
        """Which networks accept the empty sentence."""
        arcs = np.flatnonzero((self.network.words == EPSILON) | (self.callees > 0))
        sources, targets = self.network.sources.take(arcs), self.network.targets.take(arcs)
        callees = self.callees.take(arcs)
        can_leave = np.zeros(self.network.state_count, bool)
        can_leave[3 : 2 * self.count : 2] = True
        while True:
            usable = can_leave.take(targets) & ((callees == 0) | can_leave.take(2 * callees))
            if can_leave.take(sources[usable]).all():
                return can_leave[: 2 * self.count : 2]
            can_leave[sources[usable]] = True


def _side_by_side(networks: Sequence[Network]) -> Network:
    """All in one, each between a new entry and a new exit. The first one's exit is reached by reading END."""
    firsts = offsets_of(np.array([network.state_count for network in networks])) + 2 * len(networks)
    arcs: list[Sequence[ArrayLike]] = []
    for number, (network, first) in enumerate(zip(networks, firsts)):
        outputs = np.zeros(network.arc_count, int) if network.outputs is None else network.outputs
        finals = np.flatnonzero(network.final_costs < np.inf)
        last_word = EPSILON if number else END
        arcs += [
            ([2 * number], [first + network.start], [EPSILON], [0.0], [0]),
            (first + network.sources, first + network.targets, network.words, network.costs, outputs),
            np.broadcast_arrays(first + finals, 2 * number + 1, last_word, network.final_costs[finals], 0),
        ]
    sources, targets, words, costs, outputs = map(np.concatenate, zip(*arcs))
    no_finals, root = np.full(firsts[-1], np.inf), networks[0]
    return Network.from_arcs(
        root.vocabulary, 0, sources, targets, words, costs, no_finals, outputs, root.output_names
    )


class _Items(NamedTuple):
    numbers: Array
    origins: Array  # where the network was entered: words read * sentences in the batch + sentence
    states: Array

    def take(self, rows: Array) -> "_Items":
        return _Items(*(column.take(rows) for column in self))


class _Chart:
    """An edge derives an item: from an earlier item by an arc, past a finished item if the arc is a call."""

    def __init__(self, parser: ChartParser, corpus: Corpus) -> None:
        self.parser, self.network, self.corpus = parser, parser.network, corpus
        self.most = CROWD if len(corpus) > 1 else np.inf
        self.bits = WordsAhead.bits(corpus.tokens)
        self.costs = Table(2, np.float64)  # of each item: summed, and least
        self.best = Table(3, np.int64)  # its cheapest edge: earlier item, finished item, arc
        self.waiting = Table(4, np.int64)  # calls: (place, callee) in order, then item, its origin, arc
        self.costs.append(1, 0, 0)
        self.best.append(1, _NO_ITEM, _NO_ITEM, 0)
        self._begin(0)

    def parse(self) -> tuple[Array, Derivations]:
        count = len(self.corpus)
        accepted = np.full(count, _NO_ITEM)
        self._items(np.arange(count), np.zeros(count, int))
        while self.fresh:
            items = self._close()
            self._weigh()
            ended = items.states == 1  # the exit of the first network
            accepted[items.origins[ended]] = items.numbers[ended]
            rows, arcs = self.parser.matcher.arcs(items.states, self._next_words(items), self.most)
            self._begin(self.step + 1)
            self._derive(items.numbers.take(rows), items.origins.take(rows), arcs)
        costs = np.where(accepted == _NO_ITEM, np.inf, self.costs.columns[0].take(accepted))
        return costs, self._derivations(accepted)

    def _begin(self, step: int) -> None:
        """Start the set of items that have read `step` words."""
        self.step = step
        # Its items, sorted by pair(origin, state), before a last key that ends every search.
        self.keys, self.numbers = np.array([np.iinfo(np.int64).max]), np.array([_NO_ITEM])
        self.fresh: list[_Items] = []  # those whose arcs have not been followed yet
        self.edges: list[list[Array]] = []  # words spanned, item derived, earlier item, finished item, arc
        self.edge_count = 0

    def _next_places(self, origins: Array) -> Array:
        """Where in the corpus the next word of each origin's sentence is."""
        return self.corpus.offsets.take(origins % len(self.corpus)) + self.step

    def _next_words(self, items: _Items) -> Array:
        places = self._next_places(items.origins)
        return self.corpus.tokens.take(places, mode="clip")  # an item past END has no arcs

    def _items(self, origins: Array, states: Array) -> Array:
        """The numbers of these items at the present word. New ones are entered, and queued in `fresh`."""
        keys, key_of_row = np.unique(pair(origins, states), return_inverse=True)
        places = self.keys.searchsorted(keys)
        numbers = self.numbers.take(places)
        new = np.flatnonzero(self.keys.take(places) != keys)
        if len(new):
            numbers[new] = np.arange(len(new)) + self.costs.size
            self.keys = np.insert(self.keys, places[new], keys[new])
            self.numbers = np.insert(self.numbers, places[new], numbers[new])
            items = _Items(numbers[new], keys[new] >> 32, keys[new] & 0xFFFFFFFF)
            costs = np.where(self.parser.is_entry(items.states), 0, np.inf)
            self.costs.append(len(new), costs, costs)
            self.best.append(len(new), _NO_ITEM, _NO_ITEM, 0)
            self.fresh.append(items)
        return numbers.take(key_of_row)

    def _derive(self, earlier: Array, origins: Array, arcs: Array, finished: Array | None = None) -> None:
        """Add an edge for each arc after which the next words can be read, and the item that it derives."""
        rows = self.parser.ahead.viable(
            self.network.targets.take(arcs), self.bits, self._next_places(origins)
        )
        if not len(rows):
            return
        earlier, origins, arcs = earlier.take(rows), origins.take(rows), arcs.take(rows)
        self.edge_count += len(arcs)
        if max(self.edge_count, self.costs.size) > self.most:
            raise Crowded
        heads = self._items(origins, self.network.targets.take(arcs))
        spans = self.step - origins // len(self.corpus)
        finished = np.full(len(arcs), _NO_ITEM) if finished is None else finished.take(rows)
        self.edges.append([spans, heads, earlier, finished, arcs])

    def _close(self) -> _Items:
        """Derive all that needs no further word, and return every item at the present word."""
        parser, calls = self.parser, []
        while self.fresh:
            items, self.fresh = _Items(*map(np.concatenate, zip(*self.fresh))), []
            rows, arcs = parser.epsilons.arcs(items.states, self._next_words(items), self.most)
            self._derive(items.numbers.take(rows), items.origins.take(rows), arcs)
            if parser.count > 1:
                calls.append(self._call(items))
                self._return(items)
        if calls:
            waiting = np.concatenate(calls, axis=1)
            self.waiting.append(waiting.shape[1], *waiting[:, waiting[0].argsort()])
        return _Items(self.numbers[:-1], self.keys[:-1] >> 32, self.keys[:-1] & 0xFFFFFFFF)

    def _call(self, items: _Items) -> Array:
        """Enter the networks that these items call, and return the rows for `waiting`."""
        rows, found = find_all(self.parser.call_sources, items.states.astype(np.int32), self.most)
        callers, arcs = items.take(rows), self.parser.calls.take(found)
        callees = self.parser.callees.take(arcs)
        places = self.step * len(self.corpus) + callers.origins % len(self.corpus)
        self._items(places, 2 * callees)
        if len(empty := np.flatnonzero(self.parser.nullable.take(callees))):
            finished = self._items(places[empty], 2 * callees[empty] + 1)
            self._derive(callers.numbers[empty], callers.origins[empty], arcs[empty], finished)
        return np.stack([pair(places, callees), callers.numbers, callers.origins, arcs])

    def _return(self, items: _Items) -> None:
        """Resume the calls, made at earlier words, that these items finish."""
        exits = items.take(np.flatnonzero(self.parser.is_exit(items.states)))
        keys, callers, origins, arcs = self.waiting.columns
        rows, found = find_all(keys, pair(exits.origins, exits.states >> 1), self.most)
        self._derive(callers.take(found), origins.take(found), arcs.take(found), exits.numbers.take(rows))

    def _weigh(self) -> None:
        """Settle the costs of the items at the present word, those that span the fewest words first."""
        if not self.edges:
            return
        spans, *edges = map(np.concatenate, zip(*self.edges))
        order = sort_order(spans, edges[0])
        cuts = np.flatnonzero(np.diff(spans.take(order))) + 1
        for rows in np.split(order, cuts):
            self._relax(*(column.take(rows) for column in edges))

    def _relax(self, heads: Array, earlier: Array, finished: Array, arcs: Array) -> None:
        """Weigh edges of one span, sorted by the item derived, over and over until no cost falls."""
        summed, least = self.costs.columns
        starts = np.flatnonzero(changes(heads))
        items = heads.take(starts)
        costs, ranks = self.parser.arc_costs.take(arcs), self.parser.ranking_costs.take(arcs)
        for rounds in range(1, _MOST_ROUNDS + len(items)):
            sums = -np.logaddexp.reduceat(-(costs + summed.take(earlier) + summed.take(finished)), starts)
            edge_minima = ranks + least.take(earlier) + least.take(finished)
            minima = np.minimum.reduceat(edge_minima, starts)
            sums_fell, minima_fell = (
                (sums < summed.take(items) - _SETTLED).any(),
                (minima < least.take(items)).any(),
            )
            summed[items], least[items] = sums, minima
            if not (sums_fell or minima_fell):
                break
            if not minima_fell and rounds % _ROUNDS_BEFORE_SOLVING == 0:
                self._solve_cycles(items, heads, earlier, finished, costs)
        cheapest = np.flatnonzero(edge_minima == least.take(heads))
        cheapest = cheapest[changes(heads.take(cheapest))]
        self.best.columns[:, items] = earlier[cheapest], finished[cheapest], arcs[cheapest]

    def _solve_cycles(
        self, items: Array, heads: Array, earlier: Array, finished: Array, costs: Array
    ) -> None:
        """Sum these items' cycles exactly, where going around a likely one would take millions of rounds.

        An edge is a product of two items. With one of them held at its present sum, the system is linear.
        Both are unknown only where a recursive rule reads no word, and then further rounds close the gap.
        """
        summed = self.costs.columns[0]
        earlier_is_unknown = find_sorted(items, earlier) >= 0
        free, held = np.where(earlier_is_unknown, [earlier, finished], [finished, earlier])
        sources, targets, costs = (
            items.searchsorted(heads),
            find_sorted(items, free),
            costs + summed.take(held),
        )
        inside = targets >= 0
        constants = sum_costs(sources[~inside], (costs + summed.take(free))[~inside], len(items))
        sums = Graph(len(items), sources[inside], targets[inside]).path_costs(costs[inside], constants)
        if sums is not None:
            summed[items] = sums

    def _derivations(self, accepted: Array) -> Derivations:
        """Follow the cheapest edges back from each sentence's last item, all sentences in step."""
        earlier, finished, arcs = self.best.columns
        stack = Table(2, np.int64)  # where to go on when a callee is done, and the frame below
        stack.append(1, _NO_ITEM, 0)
        sentences = np.flatnonzero(accepted)
        items, frames = accepted.take(sentences), np.zeros(len(sentences), int)
        # A rejected sentence gets a path too: any arc that reads END and writes nothing.
        rejected = np.flatnonzero(accepted == _NO_ITEM)
        steps = [(rejected, np.full(len(rejected), -1))]
        while len(sentences):
            at_entry, calls = earlier.take(items) == _NO_ITEM, np.flatnonzero(finished.take(items))
            steps.append((sentences[~at_entry], arcs.take(items[~at_entry])))
            onward = earlier.take(items)
            stack.append(len(calls), onward[calls], frames[calls])
            onward[calls], frames[calls] = finished.take(items[calls]), np.arange(-len(calls), 0) + stack.size
            onward[at_entry], frames[at_entry] = stack.columns[:, frames[at_entry]]
            left = np.flatnonzero(onward)
            sentences, items, frames = sentences.take(left), onward.take(left), frames.take(left)
        owners, taken = map(np.concatenate, zip(*reversed(steps)))
        taken = taken.take(sort_order(owners))
        words = np.where(self.parser.callees.take(taken), EPSILON, self.network.words.take(taken))
        outputs = np.asarray(self.network.outputs).take(taken)
        words[taken < 0], outputs[taken < 0] = END, 0
        return Derivations.of_paths(self.corpus, words, outputs, self.network.output_names)
