"""HTK's Standard Lattice Format: word networks, and the lattices of recognizers."""

import math
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fstlm.base import limits
from fstlm.base.arrays import Array, sorted_distinct
from fstlm.base.errors import FstlmError, Place, listed
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import Reading
from fstlm.text.strings import Spans, Strings
from fstlm.wfst.formats import htk_strings
from fstlm.wfst.formats.fields import Fields, Keywords, part, printed, symbols_of, text_at
from fstlm.wfst.formats.nodes import NodeNetwork
from fstlm.wfst.formats.symbol_tables import stem_of
from fstlm.wfst.formats.unknown import without_unknown
from fstlm.wfst.lattice import Lattice, is_filler, spoken_word
from fstlm.wfst.network import Network
from fstlm.wfst.openfst.spelling import Reserved, carried, spell

_RESERVED = Reserved("!(?:NULL|ENTER|EXIT|SENT_START|SENT_END)")
_QUOTED = re.compile(r"""(?<!\S)\w+=(["'])(?:(?!\1)[^\\\n]|\\.)*\1(?!\S)""")
_LONG_NAMES = {"N": "NODES", "L": "LINKS", "U": "UTTERANCE", "S": "SUBLAT"}
_KEYS = (  # HTK ignores fields that it does not know, and so do we
    *("I", "J", ".", "W", "WORD", "START", "E", "END", "l", "language", "a", "acoustic", "r"),
    *("start", "end", "base", "acscale", "lmscale", "prscale", "wdpenalty"),
    *_LONG_NAMES,
    *_LONG_NAMES.values(),
)


def read(path: FilePath, reading: Reading, words: FilePath | None = None) -> Network:
    """Without `l=` scores, a node's links are equally likely, as in HSGen."""
    file = _File(path, reading)
    machine, _ = file.nodes(uniform=True).machine()
    return Network.of_spelled(spell(machine, _RESERVED.words(file.symbols), reading, file.name))


def read_lattice(path: FilePath, reading: Reading, model_words: Container[str] = ()) -> Lattice:
    """Markers, and fillers that are not `model_words`, are epsilon. The id is the utterance's, or the file's.

    As in HTK, a link scores acscale * a + lmscale * l + prscale * r, plus wdpenalty for a word or filler.
    """
    file = _File(path, reading)
    machine, costs = file.nodes(uniform=False).machine()
    spelled = spell(
        machine, [spoken_word(symbol, model_words) for symbol in file.symbols], reading, file.name
    )
    word_penalty = file.word_penalty()
    fixed_costs = costs[:, 2] * file.setting("prscale", 1.0)
    if word_penalty:
        fillers = np.array([is_filler(symbol, model_words) for symbol in file.symbols])
        fixed_costs -= word_penalty * fillers.take(machine.inputs)
    return Lattice(
        file.utterance(),
        Network.of_spelled(spelled),
        carried(costs[:, 1], spelled.arcs) * file.setting("acscale", 1.0),
        file.setting("lmscale", 1.0),
        word_penalty,
        carried(fixed_costs, spelled.arcs) if fixed_costs.any() else None,
    )


@dataclass(frozen=True, eq=False)
class _Block:
    """The lines of one lattice or sub-lattice."""

    header: Array
    nodes: Array
    links: Array


class _File:
    def __init__(self, path: FilePath, reading: Reading) -> None:
        self.reading, self.name = reading, files.name_of(path)
        self.fields = fields = Fields(_without_inner_spaces(reading.text(path)), self.name)
        self.labels = {"!NULL": 0}  # a call's label is that of a zero byte and the sub-lattice's name
        lines = np.repeat(np.arange(len(fields.counts)), fields.counts)
        comments = np.cumsum(fields.codes.take(fields.all.starts) == ord("#"))
        kept = np.flatnonzero(comments == np.append(0, comments).take(fields.firsts).take(lines))
        spans, self.lines = fields.all.take(kept), lines.take(kept)
        equals = fields.find(spans, "=")
        self.keys, self.values = Keywords(part(spans, 0, equals), _KEYS), part(spans, equals + 1)
        stray = (equals >= spans.lengths - 1) & ~self.keys.among(".")
        fields.refuse(spans, stray & (equals == spans.lengths), "{} is not of the form NAME=VALUE")
        fields.refuse(spans, stray & self.keys.among("I", "S", "E", "l", "a", "r"), "{} has no value")
        *self.subs, self.main = self._blocks()
        self.scale = self._cost_scale(np.concatenate([block.header for block in (*self.subs, self.main)]))

    def nodes(self, uniform: bool) -> NodeNetwork:
        """The main lattice with its sub-lattices in place. `uniform` shares out links that have no scores."""
        parts: dict[int, NodeNetwork] = {}
        for block in self.subs:
            title = self._setting(block.header, "S")
            if title is None:
                place = Place(self.name, int(self.main.nodes.min(initial=0)) + 1)
                raise FstlmError("a second lattice starts here", place, "put each in a file of its own")
            parts[self._label("\0" + self._text(title))] = self._network(block, parts, uniform)
        return self._network(self.main, parts, uniform)

    @property
    def symbols(self) -> list[str]:
        """For each label of `nodes`."""
        return [symbol.partition("\0")[0] for symbol in self.labels]

    def utterance(self) -> str:
        title = self._setting(self.main.header, "U")
        return stem_of(self.name) if title is None else self._text(title)

    def setting(self, key: str, default: float) -> float:
        return self._number(self.main.header, key, default)

    def word_penalty(self) -> float:
        """As a natural logarithm."""
        return self.setting("wdpenalty", 0.0) * (1.0 if self.scale is None else -self.scale)

    def _blocks(self) -> list[_Block]:
        firsts = np.flatnonzero(np.diff(self.lines, prepend=-1))
        lines = self.lines.take(firsts)
        is_node, is_link, is_stop = (self.keys.among(key, rows=firsts) for key in "IJ.")
        bounds = [0, *(np.flatnonzero(is_stop[:-1]) + 1).tolist(), len(lines)]
        kinds = (~(is_node | is_link | is_stop), is_node, is_link)
        spans = [slice(first, stop) for first, stop in pairwise(bounds)]
        return [_Block(*(lines[span][kind[span]] for kind in kinds)) for span in spans]

    def _network(self, block: _Block, parts: dict[int, NodeNetwork], uniform: bool) -> NodeNetwork:
        fields = self.fields
        node_count = self._declared(block.header, "N", "nodes", len(block.nodes) or None)
        self._declared(block.header, "L", "links", len(block.links))
        numbers = self._column(block.nodes, "I")
        nodes = fields.integers(numbers, "a node", node_count)
        fields.refuse(numbers, np.bincount(nodes).take(nodes) > 1, "node {} is defined twice")
        labels = np.zeros(node_count, np.int64)
        labels[nodes] = self._labels(self._column(block.nodes, "W", "WORD"))
        callees = self._column(block.nodes, "L")
        calls = self._labels(callees, prefix="\0")
        undefined = (calls != 0) & ~np.isin(calls, list(parts))
        fields.refuse(callees, undefined, "the sub-lattice {} is not defined above this line")
        labels[nodes[calls != 0]] = calls[calls != 0]
        ends = [self._column(block.links, *keys) for keys in (("S", "START"), ("E", "END"))]
        fields.refuse(ends[0], (ends[0].lengths == 0) | (ends[1].lengths == 0), "a link needs both S= and E=")
        sources, targets = (fields.integers(column, "a node", node_count) for column in ends)
        scores = self._column(block.links, "l", "language")
        costs = self._costs(scores)
        if uniform and not scores.lengths.any():
            costs = np.log(np.bincount(sources).take(sources))
        acoustic_costs = self._costs(self._column(block.links, "a", "acoustic"))
        pronunciation_costs = self._costs(self._column(block.links, "r"))
        costs[pronunciation_costs == np.inf] = np.inf
        pronunciation_costs[costs == np.inf] = 0
        network = NodeNetwork(
            self._terminal(block.header, "start", node_count, targets, sources),
            self._terminal(block.header, "end", node_count, sources, targets),
            labels,
            sources,
            targets,
            self._labels(self._column(block.links, "W", "WORD")),
            np.column_stack([costs, acoustic_costs, pronunciation_costs]),
        )
        return network.inlined(
            {call: parts[call] for call in sorted_distinct(calls[calls != 0]).tolist()}, self.name
        )

    def _declared(self, header: Array, key: str, what: str, found: int | None) -> int:
        value = self._setting(header, key)
        if value is None:
            raise FstlmError(f"there is no {key}= with the number of {what}", Place(self.name), "is it SLF?")
        count = int(self.fields.integers(value, f"a number of {what}", limits.ARCS)[0])
        if found is not None:
            self.fields.refuse(
                value, np.array([count != found]), f"{count:,} {what} declared, {found:,} found"
            )
        return count

    def _terminal(self, header: Array, key: str, node_count: int, never: Array, sometimes: Array) -> int:
        """The start or the end: the node that the header names, or the one with links on one side only."""
        if (value := self._setting(header, key)) is not None:
            return int(self.fields.integers(value, "a node", node_count)[0])
        candidates = np.full(node_count, node_count == 1)
        candidates[sometimes] = True
        candidates[never] = False
        nodes = np.flatnonzero(candidates)
        if len(nodes) != 1:
            found = f"nodes {listed(list(map(str, nodes)))} have none" if len(nodes) else "all have some"
            cause = f"one node, the {key}, must have no links {'in' if key == 'start' else 'out'}; {found}"
            raise FstlmError(cause, Place(self.name), f"name it with {key}=")
        return int(nodes[0])

    def _cost_scale(self, header: Array) -> float | None:
        """What turns a score into a cost, or None if scores are plain probabilities."""
        base = self._number(header, "base", math.e)
        if base < 0 or base == 1:
            raise FstlmError(f"base={base:g} is not the base of a logarithm", Place(self.name))
        return -math.log(base) if base else None

    def _costs(self, scores: Spans) -> Array:
        if self.scale is not None:
            return self.fields.costs(scores, self.scale)
        probabilities = self.fields.numbers(scores, 1.0)
        self.fields.refuse(
            scores, (probabilities < 0) | np.isinf(probabilities), "{} is no probability, as base=0 asks"
        )
        with np.errstate(divide="ignore"):
            return -np.log(probabilities)

    def _column(self, lines: Array, *keys: str) -> Spans:
        """The value of a field on each of these lines; empty where there is none."""
        starts, lengths = self.fields.all.starts.take(self.fields.firsts.take(lines)), np.zeros_like(lines)
        if len(lines):
            first, stop = np.searchsorted(self.lines, [lines[0], lines[-1] + 1])
            found = first + np.flatnonzero(self.keys.among(*keys, rows=slice(first, stop)))
            rows = np.searchsorted(lines, self.lines.take(found))
            wanted = lines.take(rows) == self.lines.take(found)
            rows, values = rows[wanted], self.values.take(found[wanted])
            starts[rows], lengths[rows] = values.starts, values.lengths
        return Spans(self.values.data, starts, lengths)

    def _setting(self, header: Array, key: str) -> Spans | None:
        values = self._column(header, key, _LONG_NAMES.get(key, key))
        given = np.flatnonzero(values.lengths)
        return values.take(given[-1:]) if len(given) else None

    def _number(self, header: Array, key: str, default: float) -> float:
        if (value := self._setting(header, key)) is None:
            return default
        number = self.fields.numbers(value)
        self.fields.refuse(value, np.isinf(number), "{} is not a finite number")
        return float(number[0])

    def _labels(self, values: Spans, prefix: str = "") -> Array:
        symbols, positions = symbols_of(values)
        texts = [_unescaped(symbol, self.reading) for symbol in symbols]
        broken = np.array([text is None for text in texts], bool).take(positions)
        cause = f"the bytes of {{}} are not {(self.reading.encoding or 'utf-8').upper()} text"
        self.fields.refuse(values, broken, cause, "name their encoding, as in --encoding latin-1")
        return np.array([self._label(prefix + text) if text else 0 for text in texts], np.int64).take(
            positions
        )

    def _label(self, symbol: str) -> int:
        return self.labels.setdefault(symbol, len(self.labels))

    def _text(self, value: Spans) -> str:
        return _unescaped(text_at(value, 0), self.reading) or text_at(value, 0)


def _without_inner_spaces(text: str) -> str:
    """Spell the spaces inside values in octal, so that white space alone separates fields."""
    if "\\ " in text:
        text = re.sub(r"\\[\\ ]", lambda found: found[0].replace(" ", "040"), text)
    if '="' in text or "='" in text:
        text = _QUOTED.sub(lambda found: found[0].replace(" ", "\\040").replace("\t", "\\040"), text)
    return text


def _unescaped(value: str, reading: Reading) -> str | None:
    """None if its octal bytes are not text. A quote that is never closed is a letter, as in 'em."""
    if len(value) > 1 and value[0] in "\"'" and value[-1] == value[0]:
        value = value[1:-1]
    return htk_strings.unescaped(value, reading)


def write(network: Network, path: FilePath, words: FilePath | None = None) -> None:
    """Words go on nodes, as HTK's decoders need, and scores are natural logarithms.

    `<unk>` is left out, since they refuse a network with a word that is not in the dictionary.
    """
    files.write(path, _lines(without_unknown(network, path, "an HTK network")))


def _lines(network: Network) -> Iterator[str | memoryview]:
    nodes = NodeNetwork.of(network)
    symbols = "\n".join(_RESERVED.symbols(network.vocabulary.words, "!NULL"))
    escaped = Strings.of(re.sub(r"""\\|(?<=\n)["']""", r"\\\g<0>", symbols).split("\n"))
    yield f"VERSION=1.0\nN={len(nodes.labels)} L={len(nodes.sources)}\n"
    yield from printed("I=", np.arange(len(nodes.labels)), " W=", (escaped, nodes.labels), "\n")
    links = np.arange(len(nodes.sources))
    yield from printed(
        "J=", links, " S=", nodes.sources, " E=", nodes.targets, " l=", -nodes.costs[:, 0], "\n"
    )
