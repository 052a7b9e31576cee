"""Tools for those who write grammars: what a text lacks, weights from examples, and pictures."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from fstlm.base import progress
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.nearest import nearest_sentence
from fstlm.grammar.parsing import log10_probs, require_parsable
from fstlm.grammar.tree import Grammar
from fstlm.grammar.weighing import weigh_grammar, weigh_network
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import UNKNOWN, require_same_case
from fstlm.verbs.loading import as_grammar, as_network, as_source, as_text
from fstlm.wfst.network import Network

_LONGEST_COMPARED = 200  # words of a sentence for which a nearest one is sought


@dataclass(frozen=True)
class Coverage:
    """Counts are of occurrences. Unknown words are those of uncovered sentences that the grammar lacks."""

    sentences: int
    covered: int
    share: float
    words: int
    oov: int
    uncovered: list[dict[str, Any]]  # the commonest: text, count, nearest, edits
    unknown_words: list[dict[str, Any]]  # the commonest: word, count

    def __str__(self) -> str:
        lines = [f"{self.covered:,} of {self.sentences:,} sentences are in the grammar ({self.share:.1%})"]
        if self.uncovered:
            lines += ["", "Commonest uncovered sentences, each above the nearest in the grammar:"]
        for one in self.uncovered:
            lines.append(f"{one['count']:7,}  {one['text']}")
            lines += [f"{'->':>7}  {one['nearest']}".rstrip()] * (one["nearest"] is not None)
        if self.unknown_words:
            lines += ["", f"Commonest unknown words ({self.oov:,} of {self.words:,} words are unknown):"]
        lines += (f"{one['count']:7,}  {one['word']}" for one in self.unknown_words)
        return "\n".join(lines)


def coverage(grammar: Any, text: Any, *, top: int = 10) -> Coverage:
    """How much of a text a grammar or network accepts, and the `top` sentences and words that it lacks."""
    network = as_network(source := as_grammar(grammar))
    sentences, counts = _distinct_sentences(text, network)
    missed = np.flatnonzero(log10_probs(source, sentences) == -np.inf)
    uncovered, times = sentences.take(missed), counts.take(missed)
    vocabulary = uncovered.vocabulary
    unknown = np.bincount(uncovered.tokens, times.repeat(uncovered.lengths + 1), len(vocabulary)).astype(int)
    unknown[network.vocabulary.ids(vocabulary) != UNKNOWN] = 0
    commonest = np.argsort(-unknown, kind="stable")[: min(top, np.count_nonzero(unknown))]
    shown = []
    with progress.task("finding the nearest sentences", min(top, len(missed))) as advance:
        for sentence, count in zip(uncovered.take(np.arange(len(missed))[:top]), times.tolist()):
            shown.append({"text": sentence, "count": count, **_nearest(network, sentence.split())})
            advance(1)
    total, covered = int(counts.sum()), int(counts.sum() - times.sum())
    words = [{"word": vocabulary[word], "count": int(unknown[word])} for word in commonest]
    return Coverage(
        total, covered, covered / total, int(counts @ sentences.lengths), int(unknown.sum()), shown, words
    )


def weigh(grammar: Any, text: Any) -> Grammar | Network:
    """The same grammar or network, with weights learned from example sentences. No sentence is lost."""
    source = as_grammar(grammar)
    sentences, counts = _distinct_sentences(text, as_network(source))
    if isinstance(source, Grammar):
        return weigh_grammar(source, sentences, counts)
    return weigh_network(source, sentences, counts)


def draw(source: Any, *, to: str = "svg", network: bool = False) -> str:
    """A picture as SVG, or in Graphviz's language if `to` is "dot".

    In SVG a grammar is drawn as railroad diagrams, unless its `network` is asked for. All else is a graph.
    """
    from fstlm.grammar.drawing import graphs, railroads

    if to not in ("svg", "dot"):
        raise FstlmError(f"cannot draw as {to}", remedy="write .svg or .dot, or choose with --to")
    loaded = as_source(source)
    loaded = loaded.to_network() if hasattr(loaded, "to_network") else as_grammar(loaded)
    if isinstance(loaded, Grammar) and to == "svg" and not network:
        return railroads.draw_rules(loaded)
    graph = as_network(loaded) if isinstance(loaded, Grammar) else loaded
    return graphs.network_as_svg(graph) if to == "svg" else graphs.network_as_dot(graph)


def _distinct_sentences(source: Any, network: Network) -> tuple[Corpus, Array]:
    """The commonest first, and how often each occurs."""
    text = as_text(source)
    counts = Counter(sentence for corpus in text.corpora() for sentence in corpus).most_common()
    if not counts:
        raise FstlmError("there are no sentences here", Place(text.name))
    sentences = Corpus.of(sentence for sentence, _ in counts)
    require_parsable(sentences, text.name)
    require_same_case({network.name: network.vocabulary, text.name: sentences.vocabulary})
    return sentences, np.array([count for _, count in counts])


def _nearest(network: Network, words: list[str]) -> dict[str, Any]:
    from rapidfuzz.distance import Levenshtein

    if len(words) > _LONGEST_COMPARED:
        return {"nearest": None, "edits": None}
    nearest = nearest_sentence(network, words)
    return {"nearest": " ".join(nearest), "edits": Levenshtein.distance(words, nearest)}
