"""The backoff recursion for one word, compiled. Live scoring and the search both take this step."""

from typing import NamedTuple

import numpy as np

from fstlm.base.arrays import Array
from fstlm.base.compiling import bounds_checked, inlined, prefetch
from fstlm.base.hashing import MISSING, slot_shift, slots_of
from fstlm.base.limits import ORDER
from fstlm.ngram.backoff import BackoffNgrams
from fstlm.ngram.trie import ROOT
from fstlm.text.vocabulary import END

ID_BYTES = 4  # words come as bytes, of little-endian ids, which Python joins and hands over quickest
_AHEAD = 64 * ID_BYTES  # of a sentence, whose n-grams are fetched together

_slot_of = inlined(slots_of)


class NgramArrays(NamedTuple):
    """`BackoffNgrams` for compiled code. All are read-only, so that Numba sees one type for any model."""

    keys: Array
    table: Array  # of the keys' `KeyIndex`
    shift: int  # its `slot_shift`
    suffixes: Array
    log10_probs: Array
    log10_backoffs: Array

    @classmethod
    def of(cls, ngrams: BackoffNgrams | None) -> "NgramArrays":
        """Builds the trie's index, if it has none yet. None gives empty arrays, in which nothing may step."""
        keys, table, suffixes, log10_probs, log10_backoffs = np.zeros((5, 0))
        if ngrams is not None:
            keys, table, suffixes = ngrams.trie.keys, ngrams.trie.index.table, ngrams.trie.suffixes
            log10_probs, log10_backoffs = ngrams.ngram_log10_probs, ngrams.log10_backoffs
        return cls(
            _read_only(keys, np.int64),
            _read_only(table, np.int32),
            slot_shift(len(table)),
            _read_only(suffixes, np.int32),
            _read_only(log10_probs, np.float32),
            _read_only(log10_backoffs, np.float32),
        )


def _read_only(array: Array, dtype: type) -> Array:
    view: Array = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


@bounds_checked
def step(ngrams: NgramArrays, state: int, word: int) -> tuple[float, int]:
    """log10 P(word | state), to the last bit as `BackoffNgrams.match` gives it, and the next state."""
    history, node, failures = state, word + 1, 0
    while history != ROOT:
        found = _find(ngrams, history, word)
        if found != MISSING:
            node = found
            break
        history, failures = ngrams.suffixes[history], failures + 1
        if failures > ORDER:
            raise IndexError("the model's histories back off in a circle")
    log10_prob = ngrams.log10_probs[node]
    for shortened in range(failures - 1, -1, -1):  # `match` adds the shortest history's weight first
        history = state
        for _ in range(shortened):
            history = ngrams.suffixes[history]
        log10_prob += ngrams.log10_backoffs[history]
    after = np.int64(node if node < len(ngrams.log10_backoffs) else ngrams.suffixes[node])
    prefetch(ngrams.suffixes, after)
    prefetch(ngrams.log10_backoffs, after)
    return np.float64(log10_prob), after


@bounds_checked
def read_words(ngrams: NgramArrays, state: int, words: bytes) -> tuple[float, int]:
    """The log10 probability of some words after a state, and the state after them."""
    if state < ROOT or state >= len(ngrams.log10_backoffs):
        raise IndexError("this is no state of the model")
    total = 0.0
    for position in range(0, len(words), ID_BYTES):
        word = _id_at(words, position)
        # The search after a failure waits for memory together with the first.
        prefetch(ngrams.table, _home(ngrams, state, word))
        _fetch_node(ngrams, ngrams.table[_home(ngrams, ngrams.suffixes[state], word)])
        log10_prob, state = step(ngrams, state, word)
        total += log10_prob
    return total, state


@bounds_checked
def read_sentence(ngrams: NgramArrays, state: int, words: bytes) -> float:
    """The log10 probability of the words and then END. An END among them is passed over, as in a text."""
    total = 0.0
    for position in range(0, len(words), ID_BYTES):
        if position % _AHEAD == 0:
            _fetch_ahead(ngrams, words, position + ID_BYTES, min(position + ID_BYTES + _AHEAD, len(words)))
        word = _id_at(words, position)
        if word != END:
            log10_prob, state = step(ngrams, state, word)
            total += log10_prob
    return float(total + step(ngrams, state, np.int64(END))[0])


@bounds_checked
def _fetch_ahead(ngrams: NgramArrays, words: bytes, start: int, stop: int) -> None:
    """Bring the bigrams and trigrams of some words into the cache. No result depends on it.

    A step waits for memory several times in a row. Here all the words wait together, three times in all.
    """
    for position in range(start, stop, ID_BYTES):
        prefetch(ngrams.table, _bigram_home(ngrams, words, position))
    for position in range(start, stop, ID_BYTES):
        bigram = ngrams.table[_bigram_home(ngrams, words, position)]  # or another n-gram in its slot
        _fetch_node(ngrams, bigram)
        prefetch(ngrams.log10_backoffs, bigram)
        if position + ID_BYTES < stop:
            prefetch(ngrams.table, _home(ngrams, bigram, _id_at(words, position + ID_BYTES)))
    for position in range(start, stop - ID_BYTES, ID_BYTES):
        bigram = ngrams.table[_bigram_home(ngrams, words, position)]
        _fetch_node(ngrams, ngrams.table[_home(ngrams, bigram, _id_at(words, position + ID_BYTES))])


@bounds_checked
def _find(ngrams: NgramArrays, context: int, word: int) -> int:
    """`Trie.find` for one n-gram."""
    size, slot = len(ngrams.table), _home(ngrams, context, word)
    for stride in range(1, size + 1):
        node = np.int64(ngrams.table[slot])
        if node == MISSING:
            break
        _fetch_node(ngrams, node)
        if ngrams.keys[node] == _key(context, word):
            return node
        slot = (slot + stride) & (size - 1)
    return MISSING


@inlined
def _fetch_node(ngrams: NgramArrays, node: int) -> None:
    prefetch(ngrams.keys, node)
    prefetch(ngrams.log10_probs, node)
    prefetch(ngrams.suffixes, node)


@inlined
def _bigram_home(ngrams: NgramArrays, words: bytes, position: int) -> int:
    """Of the bigram that ends at this position."""
    return _home(ngrams, _id_at(words, position - ID_BYTES) + 1, _id_at(words, position))


@inlined
def _home(ngrams: NgramArrays, context: int, word: int) -> int:
    return np.int64(_slot_of(np.uint64(_key(context, word)), np.uint64(ngrams.shift)))


@inlined
def _key(context: int, word: int) -> int:
    return (np.int64(context) << 32) | word


@inlined
def _id_at(words: bytes, position: int) -> int:
    word = 0
    for offset in range(ID_BYTES):
        word |= np.int64(words[np.uint64(position + offset)]) << 8 * offset
    return word
