"""A grammar's or a network's weights, learned from example sentences by expectation-maximization.

A decision is one way in which a choice, a repeat or a state can go. The forward-backward algorithm gives each
decision's expected count c. Its new probability is smoothed toward its old one, p, as Witten and Bell do:

    (c + T p) / (N + T)

N is the summed count of the decisions that compete, and T the number of them that were used.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fstlm.base import progress
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.building import Names
from fstlm.grammar.compiling.compiler import compile_grammar
from fstlm.grammar.parsing.examples import Examples
from fstlm.grammar.parsing.parser import log10_probs
from fstlm.grammar.recursion import embeds_itself, recursions
from fstlm.grammar.structure import required_rules
from fstlm.grammar.tree import (
    NULL,
    Choice,
    Expression,
    Grammar,
    Reference,
    Repeat,
    Rule,
    Sequence,
    Slot,
    Tag,
    rewrite,
    shares,
)
from fstlm.text.corpus import Text
from fstlm.wfst.matching.forward import in_batches
from fstlm.wfst.matching.free_words import costs_with_free_words
from fstlm.wfst.matching.trellis import TrellisBuilder
from fstlm.wfst.network import Network
from fstlm.wfst.operations.basic import normalize

_NO_DECISION = -1


@dataclass(frozen=True)
class WeighingSettings:
    """These bound the work, and are not fitted to data. An unambiguous grammar settles in one round."""

    rounds: int = 30
    settled: float = 1e-6  # the largest change of a probability in the last round
    digits: int = 4  # of a weight that is written into a grammar
    batch_sentences: int = 1 << 20  # fewer at a time would share fewer prefixes


WEIGHING = WeighingSettings()


class _Decisions(NamedTuple):
    of_step: Array  # for each arc of a network, then for ending in each state: its decision, or _NO_DECISION
    groups: Array  # for each decision: a number that it shares with those that it competes with
    priors: Array  # for each decision: its old probability


def weigh_network(network: Network, text: Text) -> Network:
    """The same arcs with new costs. Each state's arcs and its ending compete."""
    network = normalize(network)
    states = np.concatenate([network.sources, np.arange(network.state_count)])
    priors = np.exp(-np.concatenate([network.costs, network.final_costs]))
    learned = _learn(network, network, text, _Decisions(np.arange(len(priors)), states, priors))
    with np.errstate(divide="ignore"):
        costs, final_costs = np.split(-np.log(learned), [network.arc_count])
    return replace(network, costs=costs, final_costs=final_costs)


def weigh_grammar(grammar: Grammar, text: Text) -> Grammar:
    """The same rules with new weights and repeat probabilities. Several roots are put under one.

    Each decision is marked with a tag, so the compiled transducer's outputs say which arc stands for which.
    """
    grammar = _with_one_root(grammar)
    used, marker = required_rules(grammar), _Marker()
    left_recursive = {name for cycle in recursions(grammar) if cycle.kind == "left" for name in cycle.rules}
    marked = {
        name: grammar.copy_rule(
            name, rewrite(grammar.rules[name].body, partial(marker.mark, name in left_recursive))
        )
        for name in used
    }
    network = compile_grammar(replace(grammar, rules=marked), tags=True, optimize=False)
    learned = iter(_learn(grammar, network, text, marker.decisions_in(network)).tolist())
    weighed = {
        name: replace(
            grammar.rules[name], body=rewrite(grammar.rules[name].body, partial(_reweighed, learned))
        )
        for name in used
    }
    return replace(grammar, rules={**grammar.rules, **weighed})


def _with_one_root(grammar: Grammar) -> Grammar:
    """A plain `Grammar`: filling a list of a joined one would make its rules anew, without the weights."""
    rules, roots = grammar.rules, grammar.roots
    if len(roots) > 1:
        root, choice = Names(rules).new("root"), Choice(tuple(map(Reference, roots)))
        private = {name: replace(rule, public=False) for name, rule in rules.items()}
        rules, roots = {root: Rule(choice, public=True), **private}, (root,)
    return Grammar(rules, roots, grammar.name, grammar.language, grammar.depth, sources=grammar.sources)


def _decides(part: Expression) -> bool:
    if isinstance(part, Repeat):
        return part.least != part.most
    return isinstance(part, Choice) and len(part.items) > 1


class _Marker:
    """Puts a tag with its number on each decision of a choice or a repeat, and drops all other tags."""

    def __init__(self) -> None:
        self.groups: list[int] = []
        self.priors: list[float] = []

    def mark(self, is_left_recursive: bool, part: Expression) -> Expression:
        """A step for `rewrite`."""
        if isinstance(part, Tag | Slot):
            return part.item if isinstance(part, Slot) else NULL
        if isinstance(part, Choice) and _decides(part):
            tagged = map(partial(_tagged, is_left_recursive), part.items, self._new_tags(shares(part)))
            return replace(part, items=tuple(tagged))
        if isinstance(part, Repeat) and _decides(part):
            again, stop = self._new_tags([part.probability, 1 - part.probability])
            further = _further_rounds(part, _tagged(is_left_recursive, part.item, again), stop)
            return Sequence((Repeat(part.item, part.least, part.least), further)) if part.least else further
        return part

    def decisions_in(self, network: Network) -> _Decisions:
        """For the transducer of the marked rules."""
        of_output = np.array(
            [_NO_DECISION, *(int(name.removeprefix("tag:")) for name in network.output_names[1:])]
        )
        outputs = np.zeros(network.arc_count, int) if network.outputs is None else network.outputs
        of_step = np.append(of_output.take(outputs), np.full(network.state_count, _NO_DECISION))
        return _Decisions(of_step, np.array(self.groups, int), np.array(self.priors))

    def _new_tags(self, probabilities: list[float]) -> list[Tag]:
        first = len(self.priors)
        self.groups += [first] * len(probabilities)
        self.priors += probabilities
        return [Tag(str(number)) for number in range(first, len(self.priors))]


def _tagged(is_left_recursive: bool, item: Expression, tag: Tag) -> Expression:
    """After the first words, so that a list is matched before it is tagged; never outside a recursion."""
    first, *rest = item.items if isinstance(item, Sequence) and item.items else (item,)
    if isinstance(first, str) or is_left_recursive:
        return Sequence((first, tag, *rest))
    return Sequence((tag, first, *rest))


def _further_rounds(repeat: Repeat, one_more: Expression, stop: Tag) -> Expression:
    """A repeat's rounds past its least number. Reaching the upper bound is no decision to stop.

    Only the tags of a marked grammar count, and not its own weights; these just leave out what cannot be.
    """
    may_go_on, may_stop = repeat.probability > 0, repeat.probability < 1
    if not may_go_on:
        return stop
    if repeat.most is None:
        return Sequence((Repeat(one_more), stop)) if may_stop else repeat
    rounds = repeat.most - repeat.least
    stopping = Sequence((Repeat(one_more, 0, rounds - 1), stop)) if rounds > 1 else stop
    return Choice((stopping, Repeat(one_more, rounds, rounds)), (float(may_stop), 1.0))


def _reweighed(learned: Iterator[float], part: Expression) -> Expression:
    """A step for `rewrite`, which meets the decisions in the order in which `_Marker` numbered them."""
    if isinstance(part, Choice) and _decides(part):
        weights = [next(learned) for _ in part.items]
        is_changed = not np.allclose(weights, shares(part), rtol=1e-9, atol=0)
        return replace(part, weights=tuple(map(_rounded, weights))) if is_changed else part
    if isinstance(part, Repeat) and _decides(part):
        again, stop = next(learned), next(learned)
        # The smaller one is rounded, so that neither becomes 0.
        return replace(part, probability=_rounded(again) if again < stop else round(1 - _rounded(stop), 15))
    return part


def _rounded(probability: float) -> float:
    return float(f"{probability:.{WEIGHING.digits}g}")


def _learn(source: Grammar | Network, network: Network, text: Text, decisions: _Decisions) -> Array:
    """Each decision's new probability. `network` is the source's, and has the decisions."""
    examples = Examples.of(text, network)
    sentences = examples.sentences.in_vocabulary(network.vocabulary)
    trellises = list(in_batches(TrellisBuilder(network).build, sentences, WEIGHING.batch_sentences))
    _note_unused(source, examples, np.concatenate([trellis.ends >= 0 for trellis in trellises]))
    batch_counts = np.split(examples.counts, np.cumsum([len(trellis.ends) for trellis in trellises])[:-1])
    learned = decisions.priors
    word_costs = np.append(costs_with_free_words(network) - network.costs, np.zeros(network.state_count))
    for _ in range(WEIGHING.rounds):
        # The row past the last decision serves _NO_DECISION, which costs nothing.
        with np.errstate(divide="ignore"):
            step_costs = np.append(-np.log(learned), 0).take(decisions.of_step) + word_costs
        expected = np.zeros(len(learned) + 1)
        for trellis, counts in zip(trellises, batch_counts):
            np.add.at(expected, decisions.of_step.take(trellis.steps), trellis.uses(step_costs, counts))
        earlier, learned = learned, _witten_bell(expected[:-1], decisions)
        if np.abs(learned - earlier).max(initial=0) < WEIGHING.settled:
            break
    return learned


def _witten_bell(counts: Array, decisions: _Decisions) -> Array:
    groups = decisions.groups
    totals = np.bincount(groups, counts).take(groups)
    types = np.maximum(np.bincount(groups, np.minimum(counts, 1)), 1).take(
        groups
    )  # a count below 1 is part of one
    return (counts + types * decisions.priors) / (totals + types)


def _note_unused(source: Grammar | Network, examples: Examples, is_used: Array) -> None:
    """Say how many examples have no path in the network, and why. At least one must have."""
    if is_used.all():
        return
    unused, too_deep = examples.take(np.flatnonzero(~is_used)), 0
    if isinstance(source, Grammar) and embeds_itself(source):
        too_deep = int(unused.counts[log10_probs(source, unused.sentences) > -np.inf].sum())
    total, used = int(examples.counts.sum()), int(examples.counts[is_used].sum())
    if too_deep and not used:
        cause = "the example sentences nest deeper than its rules are unrolled"
        raise FstlmError(cause, Place(source.name), "give a larger --depth")
    if not used:
        remedy = "fstlm coverage shows what the grammar lacks"
        raise FstlmError("none of the example sentences is in the grammar", Place(source.name), remedy)
    reason = f"{too_deep:,} need a larger --depth, and any others" if too_deep else "the others"
    progress.note(f"learned from {used:,} of {total:,} sentences; {reason} are not in the grammar")
