"""A grammar's or a network's weights, learned from example sentences.

A sentence with several derivations counts toward each by its probability (expectation-maximization).
Each choice is then smoothed toward its old weights as Witten and Bell do, so that no path is lost.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from fstlm.base import progress
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.analysis import recursions, required_rules
from fstlm.grammar.building import Names
from fstlm.grammar.compiler import compile_grammar
from fstlm.grammar.fragments import shares
from fstlm.grammar.tree import (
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
)
from fstlm.grammar.trellis import Trellis
from fstlm.text.corpus import Corpus
from fstlm.wfst.algorithms import normalize
from fstlm.wfst.forward import Matcher, in_batches
from fstlm.wfst.network import Network

_ROUNDS = 30
_SETTLED = 1e-6  # the largest change of a probability


def weigh_network(network: Network, sentences: Corpus, counts: Array) -> Network:
    """The same arcs with new costs. `counts` says how often each of the sentences occurs."""
    network = normalize(network)
    states = np.concatenate([network.sources, np.arange(network.state_count)])
    old = np.exp(-np.concatenate([network.costs, network.final_costs]))
    learned = _learn(network, sentences, counts, np.arange(len(old)), states, old)
    with np.errstate(divide="ignore"):
        costs, final_costs = np.split(-np.log(learned), [network.arc_count])
    return replace(network, costs=costs, final_costs=final_costs)


def weigh_grammar(grammar: Grammar, sentences: Corpus, counts: Array) -> Grammar:
    """The same rules with new weights and repeat probabilities. Several roots are put under one."""
    rules = dict(grammar.rules)
    if len(grammar.roots) > 1:
        root = Names(rules).new("root")
        rules = {name: replace(rule, public=False) for name, rule in rules.items()}
        rules = {root: Rule(Choice(tuple(map(Reference, grammar.roots))), True), **rules}
        grammar = replace(grammar, roots=(root,))
    grammar = Grammar(
        rules, grammar.roots, grammar.name, grammar.language, grammar.depth, (), grammar.sources
    )
    left = {name for cycle in recursions(grammar) if cycle.kind == "left" for name in cycle.rules}
    marks, used = _Marks(), required_rules(grammar)
    marked = {name: Rule(rewrite(rules[name].body, partial(marks.mark, name in left))) for name in used}
    network = compile_grammar(replace(grammar, rules=marked), tags=True, optimize=False)
    decisions = np.array([-1, *(int(name.removeprefix("tag:")) for name in network.output_names[1:])])
    outputs = np.zeros(network.arc_count, int) if network.outputs is None else network.outputs
    decision_of = np.append(decisions.take(outputs), np.full(network.state_count, -1))
    learned = _learn(
        network, sentences, counts, decision_of, np.array(marks.groups, int), np.array(marks.old)
    )
    take = iter(learned.tolist()).__next__
    weighed = {
        name: replace(rules[name], body=rewrite(rules[name].body, partial(_reweighed, take))) for name in used
    }
    return replace(grammar, rules=rules | weighed)


def _decides(expression: Expression) -> bool:
    if isinstance(expression, Repeat):
        return expression.least != expression.most
    return isinstance(expression, Choice) and len(expression.items) > 1


def _reweighed(take: Callable[[], float], expression: Expression) -> Expression:
    """Takes the learned probabilities in the order in which `_Marks` numbered them."""
    if isinstance(expression, Choice) and _decides(expression):
        weights = [take() for _ in expression.items]
        is_changed = not np.allclose(weights, shares(expression), rtol=1e-9, atol=0)
        return replace(expression, weights=tuple(map(_rounded, weights))) if is_changed else expression
    if isinstance(expression, Repeat) and _decides(expression):
        again, stop = take(), take()
        return replace(
            expression, probability=_rounded(again) if again < stop else round(1 - _rounded(stop), 15)
        )
    return expression


def _rounded(probability: float) -> float:
    return float(f"{probability:.4g}")


class _Marks:
    """Puts a numbered tag on each way that a choice or a repeat can go, and drops all other tags."""

    def __init__(self) -> None:
        self.groups: list[int] = []  # for each decision, the first of those that it competes with
        self.old: list[float] = []

    def mark(self, is_left_recursive: bool, expression: Expression) -> Expression:
        if isinstance(expression, Tag | Slot):
            return expression.item if isinstance(expression, Slot) else ""
        tagged = partial(_tagged, is_left_recursive)
        if isinstance(expression, Choice) and _decides(expression):
            return replace(
                expression, items=tuple(map(tagged, expression.items, self._tags(shares(expression))))
            )
        if not (isinstance(expression, Repeat) and _decides(expression)):
            return expression
        item, least, most, probability = (
            expression.item,
            expression.least,
            expression.most,
            expression.probability,
        )
        again, stop = self._tags([probability, 1 - probability])
        once_more = tagged(item, again)
        further: Expression = Sequence((Repeat(once_more, 0, most and most - least - 1), stop))
        if most is not None:  # the last repetition is followed by no decision
            full = Repeat(once_more, most - least, most - least)
            further = Choice((further if most - least > 1 else stop, full))
        return Sequence((Repeat(item, least, least), further)) if least else further

    def _tags(self, probabilities: list[float]) -> list[Tag]:
        first = len(self.old)
        self.groups += [first] * len(probabilities)
        self.old += probabilities
        return [Tag(str(number)) for number in range(first, len(self.old))]


def _tagged(is_left_recursive: bool, item: Expression, tag: Tag) -> Expression:
    """After the first words, so that a list is matched before it is tagged; never outside a recursion."""
    first, *rest = item.items if isinstance(item, Sequence) and item.items else (item,)
    return Sequence(
        (first, tag, *rest) if isinstance(first, str) or is_left_recursive else (tag, first, *rest)
    )


def _learn(
    network: Network, sentences: Corpus, counts: Array, decision_of: Array, groups: Array, old: Array
) -> Array:
    """Each decision's new probability. `decision_of` covers the arcs, then the final states; -1 is none."""
    distinct = sentences.in_vocabulary(network.vocabulary)
    trellises = list(in_batches(partial(Trellis.of, Matcher(network)), distinct, 1 << 10))
    batch_counts = np.split(counts, np.cumsum([len(trellis.entries) for trellis in trellises])[:-1])
    matched = sum(int(part[trellis.entries >= 0].sum()) for trellis, part in zip(trellises, batch_counts))
    if not matched:
        remedy = "fstlm coverage shows what the grammar lacks"
        raise FstlmError("none of the example sentences is in the grammar", Place(network.name), remedy)
    if matched < counts.sum():
        progress.note(
            f"learned from {matched:,} of {counts.sum():,} sentences; the others are not in the grammar"
        )
    learned = old
    for _ in range(_ROUNDS):
        with np.errstate(divide="ignore"):
            costs = np.append(-np.log(learned), 0).take(decision_of)
        uses = np.zeros(len(old) + 1)
        for trellis, part in zip(trellises, batch_counts):
            np.add.at(uses, decision_of.take(trellis.steps), trellis.uses(costs, part))
        kinds = np.maximum(np.bincount(groups, np.minimum(uses[:-1], 1)), 1).take(groups)
        learned, earlier = (
            (uses[:-1] + kinds * old) / (np.bincount(groups, uses[:-1]).take(groups) + kinds),
            learned,
        )
        if np.abs(learned - earlier).max(initial=0) < _SETTLED:
            break
    return learned
