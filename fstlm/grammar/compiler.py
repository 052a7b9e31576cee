"""From a rule tree to a stochastic network.

`fragments` lays out each rule once, `recursion` turns cycles of rules into loops, and `expansion` copies
rules into their callers. docs/grammars.md says what the result means.
"""

import math
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from fstlm.base import limits, progress
from fstlm.base.errors import FstlmError, Place, listed
from fstlm.grammar.analysis import Recursion, no_sentence, required_rules, total_mass
from fstlm.grammar.expansion import QUICK_ARCS, as_network, count_arcs, count_steps, expand, shrink
from fstlm.grammar.fragments import Fragment, Layout, lay_out, too_large
from fstlm.grammar.recursion import close_loops, cycles_of, unroll
from fstlm.grammar.tree import Grammar
from fstlm.wfst.algorithms import backward_masses, is_empty, normalize, normalize_states, trim
from fstlm.wfst.network import EPSILON, Network
from fstlm.wfst.optimize import optimize as optimize_network

DEFAULT_DEPTH = 10
_UNROLLED_ARCS = 100_000  # the default depth shrinks rather than add more

_compiled: WeakKeyDictionary[Grammar, dict[tuple[bool, bool], Network]] = WeakKeyDictionary()


def compile_grammar(grammar: Grammar, *, tags: bool = False, optimize: bool = True) -> Network:
    """A trim, stochastic network of the grammar's sentences, kept for as long as the grammar is.

    With `tags` it is a transducer. Its outputs are on arcs that read nothing, and are named `tag:TEXT`,
    `open:SLOT`, and `close:SLOT` or `close:SLOT=VALUE`; `output_names[0]` is empty.
    With `optimize` it is deterministic and minimal where that is affordable. Either way it may have epsilons.
    """
    networks = _compiled.setdefault(grammar, {})
    if (tags, optimize) not in networks:
        with progress.task(f"compiling {grammar.name}"):
            networks[tags, optimize] = _compile(grammar, tags, optimize)
    return networks[tags, optimize]


def require_unrollable(grammar: Grammar, depth: int, rule_count: int) -> None:
    if not 0 <= depth * rule_count <= limits.UNROLLED_RULES:
        cause = f"its rules cannot be unrolled to depth {depth:,}"
        raise FstlmError(cause, Place(grammar.name), "give a smaller --depth")


def _compile(grammar: Grammar, tags: bool, optimize: bool) -> Network:
    layout = lay_out(grammar, required_rules(grammar), tags)
    embedding = [members for members, kind in cycles_of(layout.fragments) if kind == "self-embedding"]
    depth = _depth(grammar, layout.fragments, embedding) if embedding else 0
    fragments = close_loops(unroll(layout.fragments, embedding, depth))
    written = sum(len(fragment.labels) for fragment in fragments)
    expanded = sum(count_arcs(fragments).values())
    if expanded > limits.PATH_WORDS:
        _require_short_paths(grammar, fragments)
    if optimize or expanded > QUICK_ARCS + 2 * written:
        fragments = shrink(fragments, layout.vocabulary)
    _require_room(grammar, fragments)
    network = trim(as_network(expand(fragments), layout.vocabulary))
    if is_empty(network):
        raise _why_empty(grammar, depth)
    if embedding:
        cycles = [Recursion.of(layout.fragments, members, "self-embedding") for members in embedding]
        _note_unrolling(grammar, cycles, depth, backward_masses(network)[network.start])
    network = normalize(network)
    if optimize and network.arc_count <= QUICK_ARCS:
        network = normalize_states(optimize_network(network))  # rounding may leave a cost below 0
    return replace(_with_own_labels(network, layout, tags), name=grammar.name)


def _depth(grammar: Grammar, fragments: list[Fragment], embedding: list[list[int]]) -> int:
    if grammar.depth is not None:
        require_unrollable(grammar, grammar.depth, sum(map(len, embedding)))
        return grammar.depth

    def arcs_at(depth: int) -> int:
        return sum(count_arcs(close_loops(unroll(fragments, embedding, depth))).values())

    most = 2 * arcs_at(1) + _UNROLLED_ARCS
    return next((depth for depth in range(1, DEFAULT_DEPTH) if arcs_at(depth + 1) > most), DEFAULT_DEPTH)


def _require_short_paths(grammar: Grammar, fragments: list[Fragment]) -> None:
    for number, steps in count_steps(fragments).items():
        if steps > limits.PATH_WORDS:
            rule = fragments[number].rule
            cause = f"{rule} spells out {steps:,} words in a row, and the limit is {limits.PATH_WORDS:,}"
            raise too_large(grammar, rule, cause, "lower a repeat or --depth, or repeat with no upper bound")


def _require_room(grammar: Grammar, fragments: list[Fragment]) -> None:
    arcs = count_arcs(fragments)
    if (total := sum(arcs.values())) > limits.ARCS:
        rule = fragments[max(arcs, key=arcs.__getitem__)].rule
        size = f"{total:,}" if total < 10**15 else f"about 1e{math.log10(total):.0f}"
        cause = f"the network would have {size} arcs, and the limit is {limits.ARCS:,}"
        remedy = (
            f"the largest share is copies of {rule}: use it in fewer places, or lower a repeat or --depth"
        )
        raise too_large(grammar, rule, cause, remedy)


def _why_empty(grammar: Grammar, depth: int) -> FstlmError:
    if not total_mass(grammar):
        return no_sentence(grammar)
    place = grammar.rules[grammar.roots[0]].place or Place(grammar.name)
    return FstlmError(f"the grammar has no sentence within depth {depth}", place, "give a larger --depth")


def _note_unrolling(grammar: Grammar, cycles: list[Recursion], depth: int, kept: float) -> None:
    whole = total_mass(grammar)
    named = "; ".join(
        f"{cycle.rules[0]} embeds itself" + (f" through {listed(cycle.rules[1:])}" if cycle.rules[1:] else "")
        for cycle in cycles[:3]
    )
    others = f"; so do {len(cycles) - 3} more rules" if len(cycles) > 3 else ""
    left_out = max(1 - kept / whole, 0) if whole else 0
    progress.note(
        f"{grammar.name}: {named}{others}; unrolled to --depth {depth}, "
        f"which leaves out {left_out:.3g} of the probability"
    )


def _with_own_labels(network: Network, layout: Layout, tags: bool) -> Network:
    """Part the outputs from the words, and keep only the words that some sentence has."""
    size = len(layout.vocabulary)
    words = np.where(network.words < size, network.words, EPSILON)
    used = np.zeros(size, bool)
    used[words] = True
    vocabulary, ids = layout.vocabulary.subset(used)
    if not tags:
        return replace(network, vocabulary=vocabulary, words=ids.take(words))
    outputs = np.maximum(network.words - size, 0)
    arcs = (network.sources, network.targets, ids.take(words), network.costs)
    return Network.from_arcs(
        vocabulary, network.start, *arcs, network.final_costs, outputs, layout.output_names
    )
