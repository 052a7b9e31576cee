"""Whether the arrays that a .fstlm file holds fit together as a model.

Checksums find damage. This finds a file that was written wrongly, which would otherwise fail when it is used.
"""

import numpy as np

from fstlm.base import limits
from fstlm.base.arrays import Array
from fstlm.base.hashing import KeyIndex
from fstlm.ngram.model import Model
from fstlm.ngram.trie import ROOT, ROOT_KEY, Trie
from fstlm.text.vocabulary import BEGIN, END, MARKERS, Vocabulary

_ALWAYS_CHECKED = 100_000  # n-grams; to check a larger model's values, all of its file must be read


def is_sound(model: Model, thorough: bool = False) -> bool:
    """Types and sizes are always checked. Values are if the model is small, or if `thorough`."""
    if not _has_right_shapes(model):
        return False
    if len(model.trie) > _ALWAYS_CHECKED and not thorough:
        return True
    values = np.concatenate([model.ngram_log10_probs, model.log10_backoffs])
    in_range = bool((values <= limits.LOG10_BACKOFF).all())
    return in_range and _has_sound_words(model.vocabulary) and _has_sound_nodes(model.trie)


def _has_right_shapes(model: Model) -> bool:
    trie, words, bounds = model.trie, model.vocabulary, model.trie.bounds
    tables = (trie.index.table, words.index.table)
    expected: list[tuple[Array, type, int]] = [
        (trie.keys, np.int64, bounds[-1]),
        (trie.suffixes, np.int32, bounds[-1]),
        (model.ngram_log10_probs, np.float32, bounds[-1]),
        (model.log10_backoffs, np.float32, trie.history_count),
        (words.strings.offsets, np.int64, bounds[2]),
        (words.strings.codes, np.uint8, words.strings.offsets[-1]),
        (words.index.keys, np.uint64, len(words)),
        *((table, np.int32, 1 << max(len(table).bit_length() - 1, 1)) for table in tables),
    ]
    return (
        1 <= trie.order <= limits.ORDER
        and bounds[:2] == (0, 1)
        and all(type(bound) is int for bound in bounds)
        and min(trie.sizes) > 0
        and all(array.dtype == dtype and array.shape == (size,) for array, dtype, size in expected)
    )


def _has_sound_words(vocabulary: Vocabulary) -> bool:
    strings = vocabulary.strings
    if strings.offsets[0] or (np.diff(strings.offsets) <= 0).any() or (strings.codes <= ord(" ")).any():
        return False
    text = strings.followed_by(" ").codes.tobytes()
    return (
        text.startswith(" ".join([*MARKERS, ""]).encode())
        and text.decode(errors="ignore").encode() == text
        and vocabulary.has_sound_index()
    )


def _has_sound_nodes(trie: Trie) -> bool:
    size = len(trie.vocabulary)
    if not np.array_equal(trie.keys[: size + 1], np.arange(ROOT_KEY, size)):
        return False
    longer = slice(size + 1, None)
    orders, words, contexts = trie.orders(np.arange(len(trie))), trie.words[longer], trie.contexts[longer]
    return (
        bool((trie.keys[1:] > trie.keys[:-1]).all() and ((words > BEGIN) & (words < size)).all())
        and np.array_equal(trie.orders(contexts), orders[longer] - 1)
        and not (trie.words[contexts] == END).any()
        and _finds_its_keys(trie.index)
        and bool((trie.suffixes[: size + 1] == ROOT).all() and (trie.suffixes[longer] > ROOT).all())
        and bool((trie.orders(trie.suffixes[longer]) < orders[longer]).all())
        and np.array_equal(trie.words[trie.suffixes[longer]], words)
    )


def _finds_its_keys(index: KeyIndex) -> bool:
    held = np.sort(index.table[index.table != -1])
    positions = np.arange(len(index.keys))
    return np.array_equal(held, positions) and np.array_equal(index.find(index.keys), positions)
