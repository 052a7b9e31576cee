"""The part of a grammar or a network that carries some tags, with probabilities conditional on them.

Both forms are intersected with a two-state automaton, whose state says whether the tag has been passed.
A network is simply doubled. Rules that no network can hold are rewritten, as in Bar-Hillel's construction.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from fstlm.base.errors import FstlmError, Place, did_you_mean, listed
from fstlm.grammar.building import Names, sequence_of
from fstlm.grammar.compiling.compiler import compile_grammar
from fstlm.grammar.recursion import embeds_itself
from fstlm.grammar.structure import has_sentence, required_rules, rules_leading_to
from fstlm.grammar.tree import (
    NULL,
    VOID,
    Choice,
    Expression,
    Grammar,
    Reference,
    Repeat,
    Sequence,
    Slot,
    Sum,
    Tag,
    branches,
    rewrite,
    shares,
)
from fstlm.text.reading import tidy
from fstlm.wfst.network import Network
from fstlm.wfst.operations.basic import is_empty, normalize, trim
from fstlm.wfst.operations.optimize import optimize
from fstlm.wfst.operations.output_paths import PathsByOutput


def tags_of(source: Grammar | Network) -> list[str]:
    """Every tag that is written anywhere in it, without the space around it."""
    if isinstance(source, Network):
        texts = [
            name.removeprefix("tag:") for name in source.transducer.output_names if name.startswith("tag:")
        ]
    else:
        parts = (part for rule in source.rules.values() for part in branches(rule.body))
        texts = [part.text for part in parts if isinstance(part, Tag)]
    return list(dict.fromkeys(text.strip() for text in texts))


def selectors_of(source: Grammar | Network) -> list[str]:
    """The tags, and `name=value` for each slot with a stated value, which selects as a tag does."""
    if isinstance(source, Network):
        found = [_output_selector(name) for name in source.transducer.output_names]
    else:
        found = [_selector(part) for rule in source.rules.values() for part in branches(rule.body)]
    return list(dict.fromkeys(selector for selector in found if selector is not None))


def _selector(part: Expression) -> str | None:
    if isinstance(part, Slot) and part.value is not None:
        return f"{part.name}={part.value}"
    return part.text.strip() if isinstance(part, Tag) else None


def _output_selector(name: str) -> str | None:
    kind, _, text = name.partition(":")
    return text.strip() if kind == "tag" else text if kind == "close" and "=" in text else None


def given_tags(source: Grammar | Network, tags: Iterable[str], *, outputs: bool = False) -> Grammar | Network:
    """Exactly the derivations that carry all these tags: as a network if one can hold them, else as rules.

    With `outputs`, a network still writes the source's tags and slots. Rules always keep them.
    """
    if not (wanted := known_tags(source, tags)):
        return source
    if isinstance(source, Grammar) and embeds_itself(source if outputs else _only(wanted, source), tags=True):
        return _rules_carrying(source, wanted)
    return with_tags(source, wanted, outputs=outputs)


def with_tags(source: Grammar | Network, tags: Iterable[str] = (), *, outputs: bool = False) -> Network:
    """The stochastic network of the derivations that carry all these tags. It may have epsilons.

    With `outputs`, it still writes the source's tags and slots. A rule that embeds itself is unrolled.
    """
    wanted = known_tags(source, tags)
    if isinstance(source, Network):
        network = source = source.transducer if outputs or wanted else source
    elif outputs or not wanted:
        network = compile_grammar(source, tags=outputs)
    elif embeds_itself(marked := _only(wanted, source), tags=True) and not embeds_itself(source):
        return compile_grammar(_rules_carrying(source, wanted))  # only the tags stand in the way of loops
    else:
        network = compile_grammar(marked, tags=True)
    for tag in wanted:
        network = _network_carrying(network, tag)
        if is_empty(network):
            raise not_carried(source, wanted)
    if not outputs and network.outputs is not None:
        return optimize(normalize(replace(network, outputs=None, output_names=())))
    return normalize(network) if wanted or network is source else network


def with_each_tag(source: Grammar | Network, tags: list[str]) -> Callable[[str], Network]:
    """`with_tags` for any one of these tags. The grammar is compiled once, and a tag costs its own part."""
    marked = _only(tags, source) if tags and isinstance(source, Grammar) else source
    if not tags or (isinstance(marked, Grammar) and embeds_itself(marked, tags=True)):
        return lambda tag: with_tags(source, [tag])
    network = compile_grammar(marked, tags=True) if isinstance(marked, Grammar) else trim(marked.transducer)
    paths, outputs = PathsByOutput(network), defaultdict(list)
    for output, name in enumerate(network.output_names):
        outputs[_output_selector(name)].append(output)

    def with_tag(tag: str) -> Network:
        if (carrying := paths.writing(outputs[tag])) is None:
            raise not_carried(source, [tag])
        return optimize(normalize(carrying))

    return with_tag


def known_tags(source: Grammar | Network, tags: Iterable[str]) -> list[str]:
    """The tags as a grammar spells them, once each. One that the source lacks is an error."""
    wanted = list(dict.fromkeys(tidy(tag).strip() for tag in ([tags] if isinstance(tags, str) else tags)))
    known = selectors_of(source) if wanted else []
    for tag in wanted:
        if tag not in known:
            remedy = did_you_mean(tag, known, f"its tags are {listed(known)}" if known else "it has no tags")
            raise FstlmError(f"there is no tag {tag}", Place(source.name), remedy)
    return wanted


def not_carried(source: Grammar | Network, tags: list[str]) -> FstlmError:
    """The error for tags that are written in the source, but are never all in one sentence."""
    cause = f"no sentence carries {' together with '.join(tags)}"
    if isinstance(source, Grammar) and source.depth is not None:
        return FstlmError(f"{cause} within depth {source.depth}", Place(source.name), "try a larger --depth")
    return FstlmError(cause, Place(source.name), "fstlm sample --tags shows what its sentences carry")


def _only(wanted: list[str], grammar: Grammar) -> Grammar:
    """Without slots and other tags, which make a network larger, and may have a recursion unrolled."""
    kept_tags = set(wanted)

    def plain(part: Expression) -> Expression:
        if not isinstance(part, Tag | Slot):
            return part
        selector = _selector(part)
        kept = Tag(selector) if selector is not None and selector in kept_tags else NULL
        return sequence_of([part.item, kept]) if isinstance(part, Slot) else kept

    return grammar.rewrite(plain)


def _network_carrying(network: Network, tag: str) -> Network:
    """Two copies of the network. Only the second may end, and only the tag leads there.

    This is what composing with the two-state automaton gives, without two conversions to OpenFst and back.
    """
    size = np.int32(network.state_count)
    is_tag = np.array([_output_selector(name) == tag for name in network.output_names])
    outputs = np.asarray(network.outputs)
    doubled = replace(
        network,
        sources=np.concatenate([network.sources, network.sources + size]),
        targets=np.concatenate([network.targets + size * is_tag.take(outputs), network.targets + size]),
        words=np.tile(network.words, 2),
        costs=np.tile(network.costs, 2),
        final_costs=np.concatenate([np.full(size, np.inf), network.final_costs]),
        outputs=np.tile(outputs, 2),
    )
    return trim(doubled)


def _rules_carrying(grammar: Grammar, tags: list[str]) -> Grammar:
    required_rules(grammar)
    for tag in tags:
        grammar = _TagSplit(grammar, tag).carrying()
    if not has_sentence(grammar):
        raise not_carried(grammar, tags)
    return grammar


class _TagSplit:
    """Splits rules into the derivations with a tag and those without it. Each keeps its probability.

    Derivations with the tag are told apart by where it first stands, so none is counted twice.
    """

    def __init__(self, grammar: Grammar, tag: str) -> None:
        self.grammar, self.tag = grammar, tag

        def has_tag(group: list[str]) -> bool:
            return any(self._is_tag(part) for name in group for part in branches(grammar.rules[name].body))

        names, split = Names(grammar.rules), rules_leading_to(grammar, has_tag)
        self.names_with = {name: names.new(name) for name in [*split, *grammar.roots]}
        self.names_without = {name: names.new(name) for name in split}

    def carrying(self) -> Grammar:
        rules = dict(self.grammar.rules)
        for copies, change in (self.names_with, self._with), (self.names_without, self._without):
            for name, copy in copies.items():
                rules[copy] = self.grammar.copy_rule(name, change(rules[name].body))
        return replace(
            self.grammar, rules=rules, roots=tuple(map(self.names_with.__getitem__, self.grammar.roots))
        )

    def _is_tag(self, part: Expression) -> bool:
        return _selector(part) == self.tag

    def _without(self, expression: Expression) -> Expression:
        def untagged(part: Expression) -> Expression:
            if isinstance(part, Reference):
                return Reference(self.names_without.get(part.name, part.name))
            return VOID if self._is_tag(part) else part

        return rewrite(expression, untagged)

    def _with(self, part: Expression) -> Expression:
        """VOID itself, if the tag is nowhere in the part."""
        if self._is_tag(part):
            return part
        if isinstance(part, Reference):
            return Reference(self.names_with[part.name]) if part.name in self.names_without else VOID
        if isinstance(part, Choice):
            return _sum(zip(shares(part), map(self._with, part.items)))
        if isinstance(part, Sequence):
            return _sum(
                (1.0, Sequence((*map(self._without, part.items[:index]), tagged, *part.items[index + 1 :])))
                for index, tagged in enumerate(list(map(self._with, part.items)))
                if tagged is not VOID
            )
        if isinstance(part, Repeat | Slot):
            if (tagged := self._with(part.item)) is VOID:
                return VOID
            return self._repeat_with(part, tagged) if isinstance(part, Repeat) else replace(part, item=tagged)
        return VOID

    def _repeat_with(self, repeat: Repeat, tagged: Expression) -> Expression:
        """Some rounds without the tag, one with it, and then what is left of the repeat."""
        item, least, most, again = repeat.item, repeat.least, repeat.most, repeat.probability
        untagged, cases = self._without(item), []
        for before in range(least if most is None else most):
            rounds = before + 1
            rest = Repeat(item, max(least - rounds, 0), None if most is None else most - rounds, again)
            case = Sequence((Repeat(untagged, before, before), tagged, rest if rest.most != 0 else NULL))
            cases.append((again ** max(rounds - least, 0), case))
        if most is None and again < 1:  # the untagged repeat pays for stopping, where this one goes on
            case = Sequence((Repeat(untagged, least, None, again), tagged, Repeat(item, 0, None, again)))
            cases.append((again / (1 - again), case))
        return _sum(cases)


def _sum(cases: Iterable[tuple[float, Expression]]) -> Expression:
    possible = [(weight, case) for weight, case in cases if weight and case is not VOID]
    if not possible:
        return VOID
    return Sum(tuple(case for _, case in possible), tuple(weight for weight, _ in possible))
