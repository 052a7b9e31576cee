"""What is measured of each candidate. docs/rescoring.md has the table of features."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from fstlm.base.arrays import Array, ranges
from fstlm.ngram.classes.lexicon import ids_in
from fstlm.ngram.model import NEVER, LanguageModel
from fstlm.rescoring.alignment import distances, spell
from fstlm.rescoring.candidates import Candidates
from fstlm.rescoring.lists import Groups, distinct_sentences
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import UNKNOWN
from fstlm.wfst.composition import LN_10
from fstlm.wfst.network import Network

CONTENDERS = 12  # the best candidates of a list, among which the risk is taken
OF_CONFUSIONS = ("confusions", "rewritten", "heard", "said")
_IMPOSSIBLE = 10 * NEVER  # a log10 probability of minus infinity, as a number that weights can multiply
GrammarFor = Callable[[str | None], Network | None]


def numbered(feature: str, model: int) -> str:
    """`lm` for the first model, `lm2` for the second."""
    return f"{feature}{model + 1}" if model else feature


def of_sentences(
    candidates: Candidates, models: Sequence[Any], grammar_for: GrammarFor | None
) -> dict[str, Array]:
    """The features that depend on the words and the state alone, measured once for each pair of those."""
    states = list(dict.fromkeys(candidates.lists.states))
    numbers = candidates.lists.state_numbers(states).take(candidates.groups.owners) - 1
    examples, copies = distinct_sentences(candidates.sentences, numbers)
    sentences, numbers = candidates.sentences.take(examples), numbers.take(examples)
    features = {"words": sentences.lengths}
    for number, model in enumerate(models):
        known = Corpus(model.vocabulary, ids_in(model.vocabulary, sentences))
        if hasattr(model, "log10_probs_in_states"):
            log10_probs = model.log10_probs_in_states(known, np.array(states, object).take(numbers).tolist())
        else:
            log10_probs = model.log10_probs(known)
        features[numbered("lm", number)] = LN_10 * sentences.sum_by_sentence(
            np.maximum(log10_probs, _IMPOSSIBLE)
        )
        features[numbered("unknown", number)] = sentences.sum_by_sentence(known.tokens == UNKNOWN)
    if grammar_for:
        from fstlm.grammar import parsing

        features["grammar"] = np.zeros(len(examples))
        for network, rows in by_grammar(grammar_for, states, numbers):
            features["grammar"][rows] = parsing.log10_probs(network, sentences.take(rows)) > -np.inf
    return {name: values.take(copies) for name, values in features.items()}


def rarest_over_unknown(model: LanguageModel) -> float:
    """The ln of how much likelier the model's rarest word is than an unknown one, at a sentence's start."""
    words = np.arange(UNKNOWN, len(model.vocabulary), dtype=np.int32)
    rows, log10_probs, _ = model.expand(np.full(len(words), model.start), words)
    best = np.full(len(words), _IMPOSSIBLE)
    np.maximum.at(best, rows, log10_probs)
    known = best[1:][best[1:] > NEVER / 2]
    return LN_10 * float(known.min() - best[0]) if len(known) else 0.0


def by_grammar(
    grammar_for: GrammarFor, states: Sequence[str | None], owners: Array
) -> Iterator[tuple[Network, Array]]:
    """Each grammar that some state has, with the rows whose owner is one of those states."""
    networks = [grammar_for(state) for state in states]
    for network in dict.fromkeys(filter(None, networks)):
        yield network, np.flatnonzero(np.array([one is network for one in networks]).take(owners))


def risks(groups: Groups, sentences: Corpus, log_posteriors: Array) -> Array:
    """The word errors that each contender expects if another is right. The rest get their list's worst."""
    rows = groups.ranked(log_posteriors)[groups.places < CONTENDERS]
    best = Groups(np.minimum(groups.sizes, CONTENDERS))
    posteriors, (spelled,) = best.posteriors(log_posteriors.take(rows)), spell(sentences.take(rows))
    worse = np.arange(len(rows)).repeat(best.places)
    better = ranges(best.firsts.take(best.owners), best.places)
    apart = distances(spelled.take(worse), spelled.take(better))
    expected = np.bincount(worse, apart * posteriors.take(better), len(rows))
    expected = expected + np.bincount(better, apart * posteriors.take(worse), len(rows))
    all_risks = np.maximum.reduceat(expected, best.firsts).take(groups.owners).astype(np.float64)
    all_risks[rows] = expected
    return all_risks
