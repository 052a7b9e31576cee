"""From the records of a finished search to its best sentence, its lattice and its N-best list."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numba
import numpy as np

from fstlm.base.arrays import Array, sort_order
from fstlm.base.compiling import compiled
from fstlm.search.beam import FREE_TOKEN, MEETING, START, WORD
from fstlm.search.graph import SearchGraph
from fstlm.search.settings import Weights
from fstlm.text.vocabulary import MARKERS, UNKNOWN, Vocabulary
from fstlm.wfst.lattice import Lattice, join
from fstlm.wfst.nbest import best_sentences
from fstlm.wfst.network import EPSILON, Network

_LINK = np.dtype([("source", "i4"), ("target", "i4"), ("am", "f8"), ("cost", "f8"), ("score", "f8")])


class TimedWord(NamedTuple):
    word: str
    start: int  # the frame of its first token
    end: int  # just past the first frame of its last token
    letters: int


class Sentence(NamedTuple):
    """One path's words and totals. `am` and `lm` are natural logarithms."""

    text: str
    score: float
    am: float
    lm: float
    letters: int  # of the words' spellings, without wildcards


class _Links(NamedTuple):
    """A lattice, with what else is known of its arcs and states."""

    lattice: Lattice
    scores: Array
    letters: Array
    frames: Array  # by state


@dataclass(frozen=True, eq=False)
class Trace:
    """The records of one search, and the one at which its paths end."""

    graph: SearchGraph
    weights: Weights
    records: Array
    last: int

    @cached_property
    def words(self) -> list[TimedWord]:
        """Of the best path."""
        found = np.empty(self.last, np.int32)
        found = found[_best_words(self.records, self.last, found) :]
        fields = zip(*(self.records[name][found].tolist() for name in ("symbol", "start", "end", "letters")))
        return [
            TimedWord(self._word(record, symbol), start, end, letters)
            for record, (symbol, start, end, letters) in zip(found.tolist(), fields)
        ]

    def best(self) -> Sentence:
        score, am, cost, *_ = self.records[self.last].item()
        text = " ".join([word.word for word in self.words])
        return Sentence(text, score, am, -cost, sum([word.letters for word in self.words]))

    def lattice(self) -> tuple[Lattice, Array]:
        """The paths within the lattice beam of the best, and the frame of each state."""
        return self._links.lattice, self._links.frames

    def _word(self, record: int, symbol: int) -> str:
        word = self.graph.word(symbol)
        if word != MARKERS[UNKNOWN]:
            return word
        pieces, record = [], self.records["previous"][record]
        while self.records["kind"][record] == FREE_TOKEN:
            pieces.append(self.graph.lexicon.tokens.pieces[self.records["symbol"][record]] or b"")
            record = self.records["previous"][record]
        return b"".join(reversed(pieces)).decode(errors="replace").strip()

    @cached_property
    def _links(self) -> _Links:
        links = _links_within(self.records, self.last, self.weights.lattice_beam)
        kept, ends = np.unique(np.append(links["source"], links["target"]), return_inverse=True)
        sources, targets = ends.astype(np.int32).reshape(2, -1)
        records = self.records.take(links["target"])
        rows = np.flatnonzero(records["kind"] == WORD)
        spelled = list(map(self._word, links["target"][rows].tolist(), records["symbol"][rows].tolist()))
        vocabulary, words = Vocabulary.of(spelled), np.full(len(links), EPSILON, np.int32)
        words[rows] = vocabulary.ids(spelled)
        order = sort_order(sources, words)
        final_costs = np.where(kept == self.last, 0, np.inf)
        arcs = (column.take(order) for column in (sources, targets, words, links["cost"]))
        lattice = Lattice(
            "",
            Network(vocabulary, 0, *arcs, final_costs),  # type: ignore[call-arg, arg-type]
            -links["am"].take(order),
            self.weights.lm_weight,
            self.weights.word_bonus,
        )
        return _Links(
            lattice, links["score"].take(order), records["letters"].take(order), self.records["end"][kept]
        )


def nbest(traces: Sequence[Trace], count: int) -> list[list[Sentence]]:
    """For each trace its best distinct sentences. Many traces at once cost little more than one."""
    if count == 1 or not traces:
        return [[trace.best()] for trace in traces]
    links = [trace._links for trace in traces]
    network, starts = join([one.lattice.network for one in links])
    lm_costs, scores = network.costs, np.concatenate([one.scores for one in links])
    arcs = network.sources, network.targets, network.words, -scores
    paths = best_sentences(Network(network.vocabulary, 0, *arcs, network.final_costs), count, starts)
    totals = (
        -paths.costs,
        -paths.total(np.concatenate([one.lattice.acoustic_costs for one in links])),
        -paths.total(lm_costs),
        paths.total(np.concatenate([one.letters for one in links])).astype(int),
    )
    lists: list[list[Sentence]] = [[] for _ in traces]
    for owner, *fields in zip(paths.owners.tolist(), paths.sentences, *(total.tolist() for total in totals)):
        lists[owner].append(Sentence(*fields))
    return lists


@compiled
def _best_words(records: Array, last: int, found: Array) -> int:
    """Put the words' records on the path to `last` into `found`, from its end, and return the first row."""
    row = len(found)
    while records[last].kind != START:
        if records[last].kind == WORD:
            row -= 1
            found[row] = last
        last = records[last].previous
    return row


@numba.njit(cache=True)
def _links_within(records: Array, last: int, lattice_beam: float) -> Array:
    """The links between records that lie on a path which is at most `lattice_beam` behind the best."""
    losses = np.full(last + 1, np.inf)  # how far the best path through each record is behind
    losses[last] = 0
    links, count = np.empty(2 * last, _LINK), 0
    for target in range(last, 0, -1):
        one = records[target]
        ways = (
            (one.previous, one.score, one.am, one.cost),
            (one.other, one.other_score, one.other_am, one.other_cost),
        )
        for way in range(2 if one.kind == MEETING else 1):
            source, score, am, cost = ways[way]
            loss = losses[target] + (one.score - score)
            if loss <= lattice_beam:
                losses[source] = min(losses[source], loss)
                link, before = links[count], records[source]
                link.source, link.target = source, target
                link.score, link.am, link.cost = score - before.score, am - before.am, cost - before.cost
                count += 1
    return links[:count]
