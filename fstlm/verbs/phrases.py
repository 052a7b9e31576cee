"""`phrases`: a model whose tokens are words, classes and the phrases of both that lower perplexity."""

from typing import Any

import numpy as np

from fstlm.base import progress
from fstlm.base.errors import FstlmError, Place
from fstlm.ngram import counting
from fstlm.ngram import phrases as multigrams
from fstlm.ngram.classes.classes import Classes
from fstlm.ngram.classes.model import ClassModel
from fstlm.ngram.classes.training import class_model, tag_and_learn
from fstlm.ngram.estimation import estimate
from fstlm.ngram.scoring import Score
from fstlm.text.corpus import Corpus
from fstlm.verbs.class_training import fitted
from fstlm.verbs.classes import as_classes
from fstlm.verbs.loading import as_text, as_vocabulary, check_case
from fstlm.verbs.training import dev_corpus

_HELD_OUT = 10  # without dev text, one sentence in this many
_MOST_WORDS = 300_000  # that each trial trains on, or scores


def phrases(
    text: Any,
    *,
    classes: Any = None,
    dev: Any = None,
    order: int = 3,
    smoothing: str = "kneser-ney",
    vocab: Any = None,
    tries: int = 100,
) -> ClassModel:
    """A class multigram model of the text. `ngram.phrases.phrases_in(model.classes)` lists its phrases.

    Each of `tries` candidates is kept if it lowers the perplexity of `dev`, or else of a tenth of the text.
    """
    text, dev = as_text(text), None if dev is None else as_text(dev)
    given = Classes({}) if classes is None else as_classes(classes)
    vocabulary = None if vocab is None else as_vocabulary(vocab)
    check_case(text, dev, given, vocabulary)
    corpus = text.corpus()
    if len(corpus) < (2 if dev is None else 1):
        raise FstlmError("there are too few sentences to find phrases in", Place(text.name))
    if classes is not None:
        given, vocabulary = fitted(given, [corpus], vocabulary)
    corpus = corpus if vocabulary is None else corpus.in_vocabulary(vocabulary)

    def model_of(tagged: Corpus, base: Classes, joins: list[multigrams.Join]) -> ClassModel:
        counts = counting.count([tagged], order, None, tagged.vocabulary)
        ngrams = class_model(estimate(counts, smoothing), counts, base).ngrams
        return ClassModel(ngrams, multigrams.with_phrases(base, joins))

    if dev is None:
        is_held_out = np.arange(len(corpus)) % _HELD_OUT == 1
        training, held_out = corpus.take(~is_held_out), _thinned(corpus.take(is_held_out))
    else:
        training, held_out = corpus, _thinned(dev_corpus(dev))
    (tagged,), learned = tag_and_learn([_thinned(training)], given)

    def perplexity(joined: Corpus, joins: list[multigrams.Join]) -> float:
        return Score.of(model_of(joined, learned, joins), held_out).perplexity

    joins = multigrams.choose(tagged, perplexity, tries)
    before, after = (perplexity(multigrams.joined(tagged, some), some) for some in ([], joins))
    progress.note(
        f"{len(joins)} phrases take the perplexity of {'a tenth of the text' if dev is None else dev.name} "
        f"from {before:.3f} to {after:.3f}; they were chosen on it, so other text gains less"
    )
    (tagged,), learned = tag_and_learn([corpus], given)
    return model_of(multigrams.joined(tagged, joins), learned, joins)


def _thinned(corpus: Corpus) -> Corpus:
    return corpus.take(np.arange(0, len(corpus), len(corpus.tokens) // _MOST_WORDS + 1))
