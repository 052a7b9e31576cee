"""What is measured of each candidate. docs/rescoring.md has the table of features."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from fstlm.base.arrays import Array, ranges
from fstlm.base.errors import FstlmError
from fstlm.grammar.tree import Grammar
from fstlm.ngram.backoff import NEVER
from fstlm.ngram.protocol import LanguageModel
from fstlm.rescoring.alignment import distances, spell
from fstlm.rescoring.candidates import Candidates
from fstlm.rescoring.lists import Groups, distinct_sentences
from fstlm.rescoring.settings import RANKING
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import UNKNOWN
from fstlm.wfst.network import Network
from fstlm.wfst.semiring import LN_10

OF_CONFUSIONS = ("confusions", "rewritten", "heard", "said")
_IMPOSSIBLE = 10 * NEVER  # a log10 probability of minus infinity, as a number that weights can multiply
GrammarFor = Callable[[str | None], Grammar | Network | None]


def numbered(feature: str, model: int) -> str:
    """`lm` for the first model, `lm2` for the second."""
    return f"{feature}{model + 1}" if model else feature


def of_models(count: int) -> list[str]:
    """The names of the features that this many models bring."""
    return [numbered(feature, model) for model in range(count) for feature in ("lm", "unknown")]


def of_sentences(
    candidates: Candidates, models: Sequence[LanguageModel], grammar_for: GrammarFor | None
) -> dict[str, Array]:
    """The features that depend on the words and the state alone, measured once for each pair of those."""
    states = list(dict.fromkeys(candidates.lists.states))
    numbers = candidates.lists.state_numbers(states).take(candidates.groups.owners) - 1
    examples, copies = distinct_sentences(candidates.sentences, numbers)
    sentences, numbers = candidates.sentences.take(examples), numbers.take(examples)
    features = {"words": sentences.lengths}
    sentence_states = np.array(states, object).take(numbers).tolist()
    for number, model in enumerate(models):
        known = sentences.cut_for(model.vocabulary).in_vocabulary(model.vocabulary)
        log10_probs = np.maximum(model.log10_probs_in_states(known, sentence_states), _IMPOSSIBLE)
        features[numbered("lm", number)] = LN_10 * known.sum_by_sentence(log10_probs)
        features[numbered("unknown", number)] = known.sum_by_sentence(known.tokens == UNKNOWN)
    if grammar_for:
        from fstlm.grammar.parsing import parser

        features["grammar"] = np.zeros(len(examples))
        for network, rows in by_grammar(grammar_for, states, numbers):
            features["grammar"][rows] = parser.log10_probs(network, sentences.take(rows)) > -np.inf
    return {name: values.take(copies) for name, values in features.items()}


def rarest_over_unknown(model: LanguageModel) -> float:
    """The ln of how much likelier the model's rarest word is than an unknown one, at a sentence's start."""
    words = np.arange(UNKNOWN, len(model.vocabulary), dtype=np.int32)
    try:
        rows, log10_probs, _ = model.expand(np.full(len(words), model.start), words)
    except FstlmError:  # the model scores only whole sentences
        rows, alone = np.arange(len(words)), Corpus.from_words(model.vocabulary, words, np.ones_like(words))
        log10_probs = model.log10_probs(alone).take(alone.offsets[:-1])
    best = np.full(len(words), _IMPOSSIBLE)
    np.maximum.at(best, rows, log10_probs)
    known = best[1:][best[1:] > NEVER / 2]
    return LN_10 * float(known.min() - best[0]) if len(known) else 0.0


def by_grammar(
    grammar_for: GrammarFor, states: Sequence[str | None], owners: Array
) -> Iterator[tuple[Grammar | Network, Array]]:
    """Each grammar that some state has, with the rows whose owner is one of those states."""
    networks = [grammar_for(state) for state in states]
    for network in dict.fromkeys(filter(None, networks)):
        yield network, np.flatnonzero(np.array([one is network for one in networks]).take(owners))


def risks(
    groups: Groups, sentences: Corpus, log_posteriors: Array, contenders: int = RANKING.contenders
) -> Array:
    """The Bayes risk of each candidate c: the sum over the others c' of P(c') * word edit distance(c, c').

    Only a list's best `contenders` take part. The rest get the worst risk among those.
    """
    rows = groups.ranked(log_posteriors)[groups.places < contenders]
    best = Groups(np.minimum(groups.sizes, contenders))
    posteriors, (spelled,) = best.posteriors(log_posteriors.take(rows)), spell(sentences.take(rows))
    # Each pair of a list's contenders is aligned once.
    worse = np.arange(len(rows)).repeat(best.places)
    better = ranges(best.firsts.take(best.owners), best.places)
    apart = distances(spelled.take(worse), spelled.take(better))
    expected = np.bincount(worse, apart * posteriors.take(better), len(rows))
    expected = expected + np.bincount(better, apart * posteriors.take(worse), len(rows))
    all_risks = np.maximum.reduceat(expected, best.firsts).take(groups.owners).astype(np.float64)
    all_risks[rows] = expected
    return all_risks
