"""Scoring one sentence or one word at a time, where the overhead of an array operation would be all."""

from collections.abc import Callable

import numpy as np

from fstlm.base.compiling import specialized
from fstlm.ngram.backoff import BackoffNgrams
from fstlm.ngram.stepping import ID_BYTES, NgramArrays, read_sentence, read_words
from fstlm.text.reading import PLAIN
from fstlm.text.vocabulary import BEGIN, MARKERS, UNKNOWN

_UNKNOWN_ID = UNKNOWN.to_bytes(ID_BYTES, "little")


class PackedIds(dict[str, bytes]):
    """From any text to its words' ids, end to end. `<s>` has none.

    It holds the vocabulary's words alone, so unknown ones never make it grow.
    """

    def __init__(self, ngrams: BackoffNgrams) -> None:
        # Likely words come first, so that they lie together in the cache.
        ids = np.argsort(-ngrams.ngram_log10_probs[ngrams.trie.level(1)])
        words = ngrams.vocabulary.strings.take(ids).tolist()
        super().__init__(zip(words, ids.astype(f"<i{ID_BYTES}").view(f"V{ID_BYTES}").tolist()))
        if PLAIN.words(" ".join(words)) != words:  # no text, once it is tidied, has an untidy word
            for word in [word for word in words if PLAIN.words(word) != [word]]:
                del self[word]
        self[""] = self[MARKERS[BEGIN]] = b""

    def __missing__(self, text: str) -> bytes:
        if text.isascii() and text.isalnum():  # nothing to tidy
            return _UNKNOWN_ID
        text = text.encode(errors="replace").decode()  # as `Corpus.from_lines` reads a lone surrogate
        return b"".join([self.get(word, _UNKNOWN_ID) for word in PLAIN.words(text)])


class LiveScorer:
    """What `Model.log10_prob` and `Model.advance` call. It costs a Python string for each word of the model.

    Attributes:
        ids_of: The `PackedIds` of a text.
        read_words: `stepping.read_words`, to be called with `arrays`.
        read_sentence: Likewise.
    """

    def __init__(self, ngrams: BackoffNgrams) -> None:
        self._ngrams = BackoffNgrams(ngrams.trie, ngrams.ngram_log10_probs, ngrams.log10_backoffs)
        self.start, self.ids_of = ngrams.start, PackedIds(ngrams).__getitem__
        self.arrays = NgramArrays.of(ngrams)
        self.read_words: Callable[..., tuple[float, int]] = specialized(read_words, self.arrays, 0, b"")
        self.read_sentence: Callable[..., float] = specialized(read_sentence, self.arrays, 0, b"")

    def __reduce__(self) -> tuple[type, tuple[BackoffNgrams]]:
        return LiveScorer, (self._ngrams,)  # machine code cannot be pickled
