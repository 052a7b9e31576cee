"""Whether a grammar accepts sentences, how likely they are, and what they mean.

A grammar's compiled network does the parsing wherever it holds the whole language. Where a rule embeds
itself, or the network would be too large, rules stay apart and a chart parser calls them, at any depth.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fstlm.base import limits
from fstlm.base.arrays import Array, sorted_distinct
from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.analysis import no_sentence, required_rules, total_mass
from fstlm.grammar.compiler import compile_grammar
from fstlm.grammar.expansion import as_network, count_arcs, expand
from fstlm.grammar.fragments import Layout, lay_out
from fstlm.grammar.recursion import call_order, close_loops, cycles_of
from fstlm.grammar.tree import Grammar
from fstlm.ngram.checking import check_model
from fstlm.ngram.model import NEVER, Model
from fstlm.ngram.networks import from_network
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import Vocabulary
from fstlm.wfst.algorithms import normalize
from fstlm.wfst.chart import ChartParser
from fstlm.wfst.derivations import Derivations
from fstlm.wfst.epsilons import bypass, silent_arcs
from fstlm.wfst.forward import Matcher
from fstlm.wfst.network import EPSILON, Network
from fstlm.wfst.optimize import optimize

Record = dict[str, Any]

_INLINED_ARCS = 2_000  # a larger rule is called by the chart parser, and not copied into its callers


def log10_probs(source: Grammar | Network, corpus: Corpus) -> Array:
    """Each sentence's probability, summed over its derivations; -inf if it has none."""
    return _as_log10(_scorer(source).costs(corpus))


def best_derivations(source: Grammar | Network, corpus: Corpus) -> tuple[Array, Derivations]:
    """`log10_probs`, and the outputs of each sentence's most probable derivation; none if it is rejected."""
    parser = _tagger(source)
    if parser is None:
        return log10_probs(source, corpus), Derivations.concatenate(corpus, [])
    costs, derivations = parser.parse(corpus)
    return _as_log10(costs), derivations


def parses(source: Grammar | Network, corpus: Corpus) -> Iterator[Record]:
    """For each sentence its `text`, `accepted`, `log10_prob` (None if rejected), `tags` and `slots`."""
    scores, derivations = best_derivations(source, corpus)
    for score, (text, tags, slots) in zip(scores.tolist(), meanings(derivations)):
        accepted = score > -math.inf
        log10_prob = score if accepted else None
        yield {"text": text, "accepted": accepted, "log10_prob": log10_prob, "tags": tags, "slots": slots}


def meanings(derivations: Derivations) -> Iterator[tuple[str, list[str], dict[str, str]]]:
    """Each sentence with its tags in order, and its slots. A slot filled twice keeps the later value."""
    used = sorted_distinct(derivations.outputs).tolist()
    parts = {output: derivations.names[output].partition(":") for output in used}
    events = list(zip(map(parts.__getitem__, derivations.outputs.tolist()), derivations.positions.tolist()))
    for text, (first, stop) in zip(derivations.corpus, pairwise(derivations.offsets.tolist())):
        tags, slots, opened = [], {}, []
        for (kind, colon, rest), position in events[first:stop]:
            if kind == "open":
                opened.append((rest, position))
            elif kind == "close" and opened:
                name, start = opened.pop()
                slots[name] = (
                    " ".join(text.split(" ")[start:position]) if rest == name else rest[len(name) + 1 :]
                )
            else:
                tags.append(rest if kind == "tag" else kind + colon + rest)
        yield text, tags, slots


def vocabulary_of(source: Grammar | Network) -> Vocabulary:
    """The words that `parses` knows. A faulty grammar is refused here, before any sentence is read."""
    parser = _tagger(source) or _scorer(source)
    return parser.network.vocabulary


def require_parsable(corpus: Corpus, name: str) -> None:
    if (longest := corpus.lengths.max(initial=0)) > limits.PATH_WORDS:
        cause = f"a sentence has {longest:,} words, and the limit for parsing is {limits.PATH_WORDS:,}"
        raise FstlmError(cause, Place(name), "put one sentence on each line")


def _as_log10(costs: Array) -> Array:
    return np.minimum(costs / -math.log(10), 0) + 0.0  # neither a rounding error above 0, nor -0.0


class _ModelScorer(NamedTuple):
    """A model's network: its epsilons are backoff, and its `<unk>` is no wildcard."""

    network: Network
    model: Model

    @classmethod
    def of(cls, network: Network) -> "_ModelScorer | None":
        """A word loop can have a model's shape too, but then its histories do not sum to 1."""
        try:
            model = from_network(network)
        except FstlmError:
            return None
        return None if check_model(model, network.name) else cls(network, model)

    def costs(self, corpus: Corpus) -> Array:
        scores = self.model.log10_probs(corpus)
        is_known = self.model.vocabulary.ids(corpus.vocabulary, missing=-1).take(corpus.tokens) >= 0
        return corpus.sum_by_sentence(np.where(is_known & (scores > NEVER), scores, -np.inf)) * -math.log(10)


@lru_cache(16)
def _scorer(source: Grammar | Network) -> Matcher | ChartParser | _ModelScorer:
    if isinstance(source, Network):
        if source.state_count > 1 and (scorer := _ModelScorer.of(source)):
            return scorer
        networks = [normalize(replace(source, outputs=None))]
    else:
        networks = _networks(source, lay_out(source, required_rules(source), tags=False))
    root = networks[0]
    if len(networks) == 1 and (plain := bypass(root, silent_arcs(root), 4 * root.arc_count + 200_000)):
        return Matcher(plain)
    return ChartParser(*networks)


@lru_cache(16)
def _tagger(source: Grammar | Network) -> ChartParser | None:
    if isinstance(source, Network):
        has_tags = source.outputs is not None and not isinstance(_scorer(source), _ModelScorer)
        return ChartParser(normalize(source)) if has_tags else None
    layout = lay_out(source, required_rules(source), tags=True)
    return ChartParser(*_networks(source, layout)) if layout.output_names[1:] else None


def _networks(grammar: Grammar, layout: Layout) -> list[Network]:
    """The grammar as `ChartParser` takes it, with all its sentences summing to 1."""
    fragments, cycles = layout.fragments, cycles_of(layout.fragments)
    is_regular = all(kind != "self-embedding" for _, kind in cycles)
    if is_regular and sum(count_arcs(close_loops(fragments)).values()) <= limits.ARCS:
        return [compile_grammar(grammar, tags=len(layout.output_names) > 1)]
    if not (total := total_mass(grammar)):
        raise no_sentence(grammar)
    called = {member for members, _ in cycles for member in members}
    arcs: dict[int, int] = {}
    for number in (member for members in call_order(fragments) for member in members):
        inlined = (call.callee for call in fragments[number].calls if call.callee not in called)
        arcs[number] = len(fragments[number].labels) + sum(arcs[callee] for callee in inlined)
        if number and arcs[number] > _INLINED_ARCS:
            called.add(number)
    numbers = np.array([0, *sorted(called)])
    root, *rules = (
        _relabeled(
            optimize(as_network(expand(fragments, number, called), layout.vocabulary)), layout, numbers
        )
        for number in numbers.tolist()
    )
    return [replace(root, final_costs=root.final_costs + math.log(total)), *rules]


def _relabeled(network: Network, layout: Layout, numbers: Array) -> Network:
    """Part a fragment's labels into words, outputs, and calls to the fragments with these numbers."""
    size, labels = len(layout.vocabulary), network.words
    words = np.select([labels < 0, labels < size], [size + numbers.searchsorted(~labels), labels], EPSILON)
    arcs = (network.sources, network.targets, words, network.costs)
    outputs = np.maximum(labels - size, 0)
    return Network.from_arcs(
        layout.vocabulary, network.start, *arcs, network.final_costs, outputs, layout.output_names
    )
