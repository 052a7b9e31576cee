"""The part of a grammar that carries some tags."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from fstlm.base.errors import FstlmError, Place, did_you_mean, listed
from fstlm.grammar.compiler import compile_grammar
from fstlm.grammar.tree import NULL, Expression, Grammar, Slot, Tag, walk
from fstlm.text.reading import tidy
from fstlm.wfst.algorithms import is_empty, normalize, trim
from fstlm.wfst.network import Network
from fstlm.wfst.optimize import optimize


def with_tags(source: Grammar | Network, tags: Iterable[str] = (), *, outputs: bool = False) -> Network:
    """The stochastic network of the derivations that carry all these tags, each keeping its relative weight.

    With `outputs`, it still writes whatever tags and slots the source has. It may have epsilons.
    """
    wanted = list(dict.fromkeys(tidy(tag).strip() for tag in ([tags] if isinstance(tags, str) else tags)))
    if wanted:
        _require_known(source, wanted)
    if isinstance(source, Network):
        network = source
    elif outputs or not wanted:
        network = compile_grammar(source, tags=outputs)
    else:
        # Other tags only make the network larger, and one after a recursion would have it unrolled.
        network = compile_grammar(source.rewrite(lambda part: _only(wanted, part)), tags=True)
    for tag in wanted:
        network = _past(network, tag)
        if is_empty(network):
            cause = f"no sentence carries {' together with '.join(wanted)}"
            raise FstlmError(cause, Place(source.name), "fstlm sample --tags shows what its sentences carry")
    if not outputs and network.outputs is not None:
        return optimize(normalize(replace(network, outputs=None, output_names=())))
    return normalize(network) if wanted or network is source else network


def tags_of(source: Grammar | Network) -> list[str]:
    """Every tag that is written anywhere in it, without the space around it."""
    if isinstance(source, Network):
        texts = [name.removeprefix("tag:") for name in source.output_names if name.startswith("tag:")]
    else:
        texts = [part.text for rule in source.rules.values() for part in walk(rule.body) if type(part) is Tag]
    return list(dict.fromkeys(text.strip() for text in texts))


def _require_known(source: Grammar | Network, wanted: list[str]) -> None:
    known = tags_of(source)
    for tag in wanted:
        if tag not in known:
            otherwise = f"its tags are {listed(known)}" if known else "it has no tags"
            raise FstlmError(
                f"there is no tag {tag}", Place(source.name), did_you_mean(tag, known, otherwise)
            )


def _only(wanted: list[str], part: Expression) -> Expression:
    if isinstance(part, Tag) and part.text.strip() not in wanted:
        return NULL
    return part.item if isinstance(part, Slot) else part


def _past(network: Network, tag: str) -> Network:
    """Two copies of the network. Only the second may end, and only the tag leads there."""
    size = np.int32(network.state_count)
    is_tag = np.array([name.startswith("tag:") and name[4:].strip() == tag for name in network.output_names])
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
