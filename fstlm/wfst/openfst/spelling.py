"""Between a file's symbols and a network's words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fstlm.base.arrays import Array, offsets_of, ranges, sort_order
from fstlm.text.corpus import Corpus
from fstlm.text.reading import Reading
from fstlm.text.vocabulary import Vocabulary
from fstlm.wfst.openfst.binary import Machine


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


@dataclass(frozen=True, eq=False)
class Spelled:
    """A file's automaton over words, from which `Network.of_spelled` makes a network."""

    vocabulary: Vocabulary
    machine: Machine  # its inputs are word ids or 0, and its arcs are sorted by source and then by input
    output_names: tuple[str, ...]  # of the output labels; none for an acceptor
    name: str
    arcs: Array  # for each arc, the file's arc, or -1 where it goes on with a phrase
    states: Array  # the new number of each of the file's states; they keep their order
    epsilons: Literal["plain", "disambiguating", "backoff"] = "plain"


def spell(
    machine: Machine, phrases: Sequence[str], reading: Reading, name: str, output_names: tuple[str, ...] = ()
) -> Spelled:
    """From a machine whose input labels are positions in `phrases`; its arcs may be in any order.

    A phrase of no words, or only of sentence markers, is epsilon. One of several words is a chain of arcs.
    Arcs of infinite cost are left out.
    """
    corpus = Corpus.of(map(reading.spoken, phrases))
    tokens = corpus.tokens.copy()
    tokens[corpus.offsets[1:] - 1] = 0  # an empty phrase has only its </s>, which becomes epsilon
    arcs = np.flatnonzero(machine.costs < np.inf)
    labels, sources = machine.inputs.take(arcs), machine.sources.take(arcs)
    first_tokens, lengths = corpus.offsets.take(labels), corpus.lengths.take(labels)

    # A chain's inner states come right after its source, so that joined lattices stay apart.
    chains = np.flatnonzero(lengths > 1)
    chains = chains.take(sort_order(sources.take(chains)))
    inner_counts = lengths.take(chains) - 1
    owners = sources.take(chains).repeat(inner_counts)
    state_count = len(machine.final_costs)
    states = np.arange(state_count) + offsets_of(np.bincount(owners, minlength=state_count))[:-1]
    inner_states = owners + 1 + np.arange(len(owners))
    final_costs = np.full(state_count + len(inner_states), np.inf)
    final_costs[states] = machine.final_costs

    # The file's arc reads the first word, and each inner state's arc one more.
    targets, inner_targets = states.take(machine.targets.take(arcs)), inner_states + 1
    inner_targets[np.cumsum(inner_counts) - 1] = targets.take(chains)
    targets[chains] = inner_states.take(offsets_of(inner_counts)[:-1])
    sources = np.concatenate([states.take(sources), inner_states])
    words = tokens.take(np.concatenate([first_tokens, ranges(first_tokens.take(chains) + 1, inner_counts)]))

    order = sort_order(sources, words)
    arcs, words = np.concatenate([arcs, np.full(len(inner_states), -1)]).take(order), words.take(order)
    over_words = Machine(
        int(states[machine.start]),
        sources.take(order).astype(np.int32),
        np.concatenate([targets, inner_targets]).take(order).astype(np.int32),
        words,
        carried(machine.outputs, arcs).astype(np.int32) if output_names else words,
        carried(machine.costs, arcs),
        final_costs,
    )
    return Spelled(corpus.vocabulary, over_words, output_names, name, arcs, states)


def carried(values: Array, rows: Array) -> Array:
    """The values at these rows, and 0 for row -1."""
    return np.append(values, 0).take(rows)


def only_final(state_count: int, final: int | Array) -> Array:
    """Final costs of 0 for these states, and infinite ones for the rest."""
    final_costs = np.full(state_count, np.inf)
    final_costs[final] = 0
    return final_costs
