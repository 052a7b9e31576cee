"""One part of a search graph: word arcs, each with a spelling, sorted so that they form prefix trees."""

from dataclasses import dataclass

import numpy as np

from fstlm.base.arrays import Array, offsets_of, ranges, sort_order
from fstlm.lexicon.spelling import Lexicon
from fstlm.ngram.model import NEVER, Model
from fstlm.ngram.trie import ROOT
from fstlm.search.settings import SEARCH
from fstlm.text.strings import Strings
from fstlm.text.vocabulary import UNKNOWN, Vocabulary
from fstlm.wfst.network import EPSILON, Network
from fstlm.wfst.semiring import LN_10

ANY = 0xFF  # the spelling of a wildcard. No UTF-8 text has this byte, and it sorts last
NONE = -1
RETURN = -1  # as an arc's target: back to the n-gram, from the end of a class

ARC = np.dtype(
    [
        ("text", "i4"),  # the row of its spelling. An epsilon's is empty
        ("word", "i4"),  # what it writes: an id in the part's vocabulary, or EPSILON
        ("label", "i4"),  # the n-gram's word or class token that it reads, or NONE
        ("target", "i4"),
        ("cost", "f4"),  # with a label, only an estimate: the n-gram gives the cost when the arc is taken
    ]
)


@dataclass(frozen=True, eq=False)
class SpelledPart:
    """States between words. A state's arcs are sorted by spelling, so those with one prefix are a range."""

    vocabulary: Vocabulary
    texts: Strings  # sorted by bytes
    arcs: Array  # of ARC; a word has one for each of its spoken forms
    arc_offsets: Array  # where each state's arcs start, and where the last state's stop
    final_costs: Array
    start: int
    unspellable: Array  # the ids of the words that lost their arcs


def spell_network(network: Network, lexicon: Lexicon) -> SpelledPart:
    """A grammar's network."""
    return _spelled(network, np.full(network.arc_count, NONE), lexicon)


def spell_class(network: Network, lexicon: Lexicon) -> SpelledPart:
    """A class's network, whose final states lead back to the n-gram."""
    finals = np.flatnonzero(network.final_costs < np.inf)
    returning = Network(
        network.vocabulary,
        network.start,
        np.append(network.sources, finals),
        np.append(network.targets, np.full(len(finals), RETURN)),
        np.append(network.words, np.full(len(finals), EPSILON)),
        np.append(network.costs, network.final_costs.take(finals)),
        np.full(network.state_count, np.inf),
    )
    return spell_network(returning, lexicon)


def spell_ngram(model: Model, class_labels: Array, lexicon: Lexicon, order: int) -> SpelledPart:
    """The n-grams up to `order` as a backoff network, whose costs serve only as look-ahead.

    A state is a history, numbered as in the trie, and has the words that are listed after it: the trees of
    Ortmanns, Ney and Eiden (1996). Its epsilon backs off. The search keeps the whole history beside the
    state, and charges a word's exact cost when it ends, by whichever tree it came. So words lead to state
    0, which stands for the state of the new history. A class token is an epsilon with a label, whose
    target the graph fills in. `<unk>` is never heard.
    """
    trie = model.trie
    ngrams = 1 + np.flatnonzero(trie.words[1 : trie.bounds[order + 1]] > UNKNOWN)
    labels, log10_probs = trie.words[ngrams], model.ngram_log10_probs.take(ngrams)
    # A word that has no probability here may still have one after a longer history.
    costs = np.where(log10_probs > NEVER, log10_probs * -LN_10, 0)
    histories = np.arange(1, trie.bounds[order])
    network = Network(
        model.vocabulary,
        ROOT,
        np.append(trie.contexts[ngrams], histories),
        np.append(np.full(len(ngrams), ROOT), trie.suffixes.take(histories)),
        np.append(np.where(np.isin(labels, class_labels), EPSILON, labels), np.full(len(histories), EPSILON)),
        np.append(costs, model.log10_backoffs.take(histories) * -LN_10),
        np.full(trie.bounds[order], np.inf),
    )
    return _spelled(network, np.append(labels, np.full(len(histories), NONE)), lexicon)


def _spelled(network: Network, labels: Array, lexicon: Lexicon) -> SpelledPart:
    """The network's arcs may be in any order."""
    spellings = lexicon.spell(network.vocabulary)
    by_text = spellings.texts.sort_order()
    wildcard = Strings(np.array([ANY], np.uint8), np.array([0, 1]))
    texts = Strings.concatenate([Strings.of([""]), spellings.texts.take(by_text), wildcard])
    text_words = np.concatenate([[EPSILON], spellings.words.take(by_text), [UNKNOWN]])

    # Join each arc to every text of its word.
    form_counts = np.bincount(text_words, minlength=len(network.vocabulary))
    copies = form_counts.take(network.words)
    text_rows = sort_order(text_words).take(ranges(offsets_of(form_counts).take(network.words), copies))
    originals = np.repeat(np.arange(network.arc_count), copies)
    order = sort_order(network.sources.take(originals), text_rows)
    originals = originals.take(order)

    arcs = np.empty(len(order), ARC)
    arcs["text"], arcs["label"] = text_rows.take(order), labels.take(originals)
    arcs["word"], arcs["target"] = network.words.take(originals), network.targets.take(originals)
    arcs["cost"] = network.costs.take(originals) + SEARCH.free_word_cost * (arcs["word"] == UNKNOWN)
    arc_offsets = offsets_of(np.bincount(network.sources.take(originals), minlength=network.state_count))
    unspellable = np.unique(network.words[copies == 0])
    return SpelledPart(
        network.vocabulary, texts, arcs, arc_offsets, network.final_costs, network.start, unspellable
    )
