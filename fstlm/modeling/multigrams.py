"""Training a class multigram model, whose tokens are words, classes and the phrases of both."""

import numpy as np

from fstlm.base import progress
from fstlm.base.errors import FstlmError, Place
from fstlm.base.workspace import Workspace
from fstlm.modeling.class_training import fitted
from fstlm.modeling.sources import check_case, dev_corpus
from fstlm.ngram import counting, phrases
from fstlm.ngram.classes.class_model import ClassModel
from fstlm.ngram.classes.definitions import Classes
from fstlm.ngram.classes.training import class_model, tag_and_learn
from fstlm.ngram.estimation import estimate
from fstlm.ngram.model import Model
from fstlm.ngram.phrase_trials import HeldOut
from fstlm.text.corpus import Corpus, Text
from fstlm.text.vocabulary import Vocabulary

_HELD_OUT = 10  # without dev text, one sentence in this many
_MOST_WORDS = 300_000  # that each trial trains on, or scores


def train_multigrams(
    text: Text,
    dev: Text | None,
    classes: Classes | None,
    vocabulary: Vocabulary | None,
    *,
    order: int,
    smoothing: str,
    tries: int,
) -> ClassModel:
    """Choose the phrases on held-out sentences, and then estimate the model from all the text."""
    check_case(text, dev, classes, vocabulary)
    corpus = text.corpus()
    if len(corpus) < (2 if dev is None else 1):
        raise FstlmError("there are too few sentences to find phrases in", Place(text.name))
    classes, vocabulary = (
        (Classes({}), vocabulary) if classes is None else fitted(classes, [corpus], vocabulary)
    )
    corpus = classes.with_own_tokens(corpus)
    corpus = corpus if vocabulary is None else corpus.in_vocabulary(vocabulary)
    (all_tagged,), all_learned = tag_and_learn([corpus], classes)
    classes.report_unused([all_tagged.compact().vocabulary])

    workspace = Workspace()

    def ngrams_of(joined: Corpus, learned: Classes) -> Model:
        counts = counting.count([joined], order, None, joined.vocabulary, workspace)
        ngrams = estimate(counts, smoothing, workspace=workspace)
        return class_model(ngrams, counts, learned).ngrams if learned.tokens else ngrams

    if dev is None:
        is_held_out = np.arange(len(corpus)) % _HELD_OUT == 1
        training, held_out = _thinned(corpus.take(~is_held_out)), _thinned(corpus.take(is_held_out))
    else:
        training, held_out = _thinned(corpus), _thinned(dev_corpus(dev))
    (tagged,), learned = tag_and_learn([training], classes)
    trials = HeldOut(ClassModel(ngrams_of(tagged, learned), learned), held_out)

    def perplexity(joined: Corpus, joins: list[phrases.Join]) -> float:
        return trials.perplexity(ngrams_of(joined, learned), joins)

    joins = phrases.choose(tagged, perplexity, tries)
    before, after = (perplexity(phrases.joined(tagged, some), some) for some in ([], joins))
    progress.note(
        f"{len(joins)} phrases take the perplexity of {'a tenth of the text' if dev is None else dev.name} "
        f"from {before:.3f} to {after:.3f}; they were chosen on it, so other text gains less"
    )
    ngrams = ngrams_of(phrases.joined(all_tagged, joins), all_learned)
    return ClassModel(ngrams, phrases.with_phrases(all_learned, joins))


def _thinned(corpus: Corpus) -> Corpus:
    return corpus.take(np.arange(0, len(corpus), len(corpus.tokens) // _MOST_WORDS + 1))
