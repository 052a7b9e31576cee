"""The probabilistic finite-state grammars of Nuance and SRILM."""

import graphlib
from collections.abc import Iterator

import numpy as np

from fstlm.base.arrays import sorted_distinct
from fstlm.base.errors import FstlmError, Place
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import Reading
from fstlm.text.strings import Spans, Strings
from fstlm.wfst.formats.fields import Fields, printed, symbols_of, text_at
from fstlm.wfst.formats.nodes import NodeNetwork
from fstlm.wfst.network import Network
from fstlm.wfst.openfst.spelling import Reserved, spell

SCALE = 10000.5  # a score is this times ln p
_RESERVED = Reserved("NULL|NULNOD|-pau-")


def read(path: FilePath, reading: Reading, words: FilePath | None = None) -> Network:
    """The first PFSG that no other one calls, with those that it calls in place."""
    name = files.name_of(path)
    labels = {"NULL": 0}
    parts = dict(_Parser(Fields(reading.text(path), name), labels).parts())
    calls = {
        label: parts.keys() & set(sorted_distinct(part.labels).tolist()) - {label}
        for label, part in parts.items()
    }
    try:
        for label in graphlib.TopologicalSorter(calls).static_order():
            parts[label] = parts[label].inlined({callee: parts[callee] for callee in calls[label]}, name)
    except graphlib.CycleError as error:
        cycle = " > ".join(list(labels)[label] for label in error.args[1])
        raise FstlmError(f"the PFSGs call one another without end: {cycle}", Place(name)) from error
    called = set().union(*calls.values())
    top = next(part for label, part in parts.items() if label not in called)
    return Network.of_spelled(spell(top.machine()[0], _RESERVED.words(list(labels)), reading, name))


class _Parser:
    """Line breaks mean nothing, so this walks over the fields."""

    def __init__(self, fields: Fields, labels: dict[str, int]) -> None:
        self.fields, self.labels, self.position = fields, labels, 0

    def parts(self) -> Iterator[tuple[int, NodeNetwork]]:
        while not self.position or self.position < len(self.fields.all):
            if self.position < len(self.fields.all) and text_at(self.fields.all, self.position) == "version":
                self.position += 2
            title = self._after("name")
            self.fields.refuse(title, np.array([text_at(title, 0) == "NULL"]), "{} cannot name a PFSG")
            yield self._label(text_at(title, 0)), self._part()

    def _part(self) -> NodeNetwork:
        node_count = self._number("nodes", "a number of nodes", 2**31)
        symbols, positions = symbols_of(self._take(node_count, f"{node_count:,} nodes"))
        labels = np.array(list(map(self._label, symbols)), np.int64).take(positions)
        start, end = (self._number(keyword, "a node", node_count) for keyword in ("initial", "final"))
        link_count = self._number("transitions", "a number of transitions", 2**31)
        links = self._take(3 * link_count, f"{link_count:,} transitions")
        columns = [links.take(np.arange(first, len(links), 3)) for first in range(3)]
        sources, targets = (self.fields.integers(column, "a node", node_count) for column in columns[:2])
        costs = self.fields.costs(columns[2], -1 / SCALE)
        return NodeNetwork.with_costs(start, end, labels, sources, targets, costs)

    def _label(self, symbol: str) -> int:
        return self.labels.setdefault(symbol, len(self.labels))

    def _number(self, keyword: str, what: str, below: int) -> int:
        return int(self.fields.integers(self._after(keyword), what, below)[0])

    def _after(self, keyword: str) -> Spans:
        found = self._take(1, f"'{keyword}'")
        self.fields.refuse(
            found, np.array([text_at(found, 0) != keyword]), f"expected '{keyword}', found {{}}"
        )
        return self._take(1, f"a value after '{keyword}'")

    def _take(self, count: int, expected: str) -> Spans:
        self.position += count
        if self.position > len(self.fields.all):
            place = Place(self.fields.name, max(len(self.fields.counts) - 1, 1))
            raise FstlmError(f"expected {expected}, but the file ends", place)
        return self.fields.all.take(np.arange(self.position - count, self.position))


def write(network: Network, path: FilePath, words: FilePath | None = None) -> None:
    """Scores are whole numbers, so each arc's probability is kept to 1 part in 20,000."""
    files.write(path, _lines(network))


def _lines(network: Network) -> Iterator[str | memoryview]:
    nodes = NodeNetwork.of(network)
    title = "TOP_LEVEL"
    while title in network.vocabulary:
        title += "_"
    yield f"name {title}\nnodes {len(nodes.labels)}"
    yield from printed(" ", (Strings.of(_RESERVED.symbols(network.vocabulary.words, "NULL")), nodes.labels))
    yield f"\ninitial {nodes.start}\nfinal {nodes.end}\ntransitions {len(nodes.sources)}\n"
    yield from printed(
        nodes.sources, " ", nodes.targets, " ", np.rint(-SCALE * nodes.costs[:, 0]).astype(np.int64), "\n"
    )
