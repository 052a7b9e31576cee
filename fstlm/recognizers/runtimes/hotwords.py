"""Hotword lists: a line of `phrase :score` for each phrase that a transducer should favor."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, product

from fstlm.base.errors import FstlmError, Place
from fstlm.lexicon.spelling import Lexicon
from fstlm.lexicon.spoken_forms import spoken_forms
from fstlm.text import files
from fstlm.text.corpus import Corpus
from fstlm.text.files import FilePath
from fstlm.text.vocabulary import MARKERS, Vocabulary

_SYNTAX = ":#@"  # to sherpa-onnx, a word that starts so is a score, a threshold or a label


@dataclass(frozen=True)
class HotwordSettings:
    """Not tuned on speech. The score is sherpa-onnx's default, and is given for each token of a phrase."""

    score: float = 1.5  # of a phrase that has the usual weight of its list
    per_tenfold_weight: float = 1 / 3  # of that score, up to twice it and down to a third
    most_forms: int = 4  # of one phrase


SETTINGS = HotwordSettings()


def write(
    phrases: Mapping[str, float], lexicon: Lexicon | None, score: float | None, name: str, path: FilePath
) -> None:
    """`phrases` have weights around 1. With a lexicon they are written as the model writes them."""
    score = SETTINGS.score if score is None else score
    if not 0 < score < 1e6:
        raise FstlmError(f"a hotword's score cannot be {score:g}", remedy="give a --word-bonus above zero")
    forms, weights = _forms(Corpus.of(phrases).vocabulary, lexicon), dict[str, float]()
    for phrase, weight in phrases.items():
        for words in islice(product(*(forms.get(word, ()) for word in phrase.split())), SETTINGS.most_forms):
            if line := " ".join(filter(None, words)):
                weights[line] = max(weight, weights.get(line, 0))
    if not weights:
        raise FstlmError("there are no phrases to make hotwords of", Place(name))
    files.write(path, _lines(weights, score))


def _forms(vocabulary: Vocabulary, lexicon: Lexicon | None) -> dict[str, list[str]]:
    forms: dict[str, list[str]] = {word: [] for word in vocabulary.words[len(MARKERS) :]}
    if lexicon is None:
        return {word: [_as_text(word)] for word in forms}
    spellings = lexicon.transcribe(vocabulary)
    lexicon.report(vocabulary, spellings)
    for word, text in zip(spellings.words.tolist(), spellings.texts.tolist()):
        forms[vocabulary.words[word]].append(" ".join(map(_as_text, text.split())))
    return forms


def _as_text(word: str) -> str:
    """The format has no quoting, so a word that would be syntax is written as it is said."""
    return spoken_forms(word)[0] if word[0] in _SYNTAX else word


def _lines(weights: Mapping[str, float], score: float) -> Iterator[str]:
    for phrase, weight in weights.items():
        factor = min(max(1 + SETTINGS.per_tenfold_weight * math.log10(weight), 1 / 3), 2)
        yield f"{phrase} :{score * factor:.3g}\n"
