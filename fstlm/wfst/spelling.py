"""Between a file's symbols and a network's words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fstlm.base.arrays import Array, offsets_of, ranges, sort_order
from fstlm.text.corpus import Corpus
from fstlm.text.reading import Reading
from fstlm.wfst.binary import Machine
from fstlm.wfst.network import EPSILON, Network


@dataclass(frozen=True)
class Reserved:
    """The symbols that a format reads as epsilon, as a regular expression.

    A word that looks like one, with or without backslashes before it, is written with one backslash more.
    """

    pattern: str

    def symbols(self, words: Sequence[str], epsilon: str) -> list[str]:
        """The symbol for each label, given each label's word. The first label is epsilon."""
        return [epsilon, *_substitute(rf"(?=\\*(?:{self.pattern})\0)", r"\\", words[1:])]

    def words(self, symbols: Sequence[str]) -> list[str]:
        """What each symbol says."""
        return _substitute(rf"(?:{self.pattern})(?=\0)|\\(?=\\*(?:{self.pattern})\0)", "", symbols)


def _substitute(pattern: str, replacement: str, texts: Sequence[str]) -> list[str]:
    """At the start of each text, in one pass. No text holds a zero byte, so that marks their ends."""
    return re.sub(rf"\0(?:{pattern})", "\0" + replacement, "\0".join(["", *texts, ""])).split("\0")[1:-1]


class Spelled(NamedTuple):
    network: Network
    arcs: Array  # for each arc, the machine's arc, or -1 where it goes on with a phrase
    states: Array  # for each of the machine's states, the network's; they keep their order


def spell(
    machine: Machine, phrases: Sequence[str], reading: Reading, name: str, output_names: tuple[str, ...] = ()
) -> Spelled:
    """The network of a machine whose input labels are positions in `phrases`; its arcs may be in any order.

    A phrase of no words, or only of sentence markers, is epsilon. One of several words is a chain of arcs.
    """
    corpus = Corpus.of(map(reading.spoken, phrases))
    tokens = corpus.tokens.copy()
    tokens[corpus.offsets[1:] - 1] = EPSILON
    arcs = np.flatnonzero(machine.costs < np.inf)
    labels, sources = machine.inputs.take(arcs), machine.sources.take(arcs)
    firsts, lengths = corpus.offsets.take(labels), corpus.lengths.take(labels)

    # A chain's inner states come right after its source, so that joined lattices stay apart.
    long = np.flatnonzero(lengths > 1)
    long = long.take(sort_order(sources.take(long)))
    extra = lengths.take(long) - 1
    owners = sources.take(long).repeat(extra)
    state_count = len(machine.final_costs)
    states = np.arange(state_count) + offsets_of(np.bincount(owners, minlength=state_count))[:-1]
    inner = owners + 1 + np.arange(len(owners))
    targets, inner_targets = states.take(machine.targets.take(arcs)), inner + 1
    inner_targets[np.cumsum(extra) - 1] = targets.take(long)
    targets[long] = inner.take(offsets_of(extra)[:-1])
    final_costs = np.full(state_count + len(inner), np.inf)
    final_costs[states] = machine.final_costs

    sources = np.concatenate([states.take(sources), inner])
    words = tokens.take(np.concatenate([firsts, ranges(firsts.take(long) + 1, extra)]))
    order = sort_order(sources, words)
    arcs = np.concatenate([arcs, np.full(len(inner), -1)]).take(order)
    network = Network(
        corpus.vocabulary,
        int(states[machine.start]),
        sources.take(order).astype(np.int32),
        np.concatenate([targets, inner_targets]).take(order).astype(np.int32),
        words.take(order),
        carried(machine.costs, arcs),
        final_costs,
        carried(machine.outputs, arcs).astype(np.int32) if output_names else None,
        output_names,
        name=name,
    )
    return Spelled(network, arcs, states)


def carried(values: Array, rows: Array) -> Array:
    """The values at these rows, and 0 for row -1."""
    return np.append(values, 0).take(rows)


def only_final(state_count: int, final: int | Array) -> Array:
    final_costs = np.full(state_count, np.inf)
    final_costs[final] = 0
    return final_costs
