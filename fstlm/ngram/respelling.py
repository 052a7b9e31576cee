"""Respelling a finished model's words, as `--lower` and `--strip-punctuation` do to a text.

Words that come to be spelled alike become one word, whose probability is their sum. Histories that come to
be spelled alike become one history, which is their average, each weighted by its probability:

    P(W | H) = sum over h in H of P(h | H) * sum over w in W of P(w | h)
"""

from collections.abc import Callable, Collection

import numpy as np

from fstlm.base import parallel, progress
from fstlm.base.arrays import Array, offsets_of, ranges
from fstlm.base.errors import listed
from fstlm.ngram.backoff import BackoffNgrams
from fstlm.ngram.masses import Masses, chain_probabilities, power10
from fstlm.ngram.trie import ROOT, Trie
from fstlm.text.strings import Spans, Strings
from fstlm.text.vocabulary import BEGIN, END, MARKERS, Vocabulary

_TINY = 1e-300


def respelled(
    model: BackoffNgrams, spoken: Callable[[str], str], fixed: Collection[str] = ()
) -> BackoffNgrams:
    """The model over the new spellings, or the model itself if no word changes. See `Model.respelled`."""
    vocabulary, ids = respelled_words(model.vocabulary, spoken, fixed)
    if vocabulary is model.vocabulary:
        return model
    if not np.array_equal(ids, np.arange(len(ids))):
        return _merged(model, vocabulary, ids)
    trie = Trie(vocabulary, model.trie.keys, model.trie.bounds)
    return BackoffNgrams(trie, model.ngram_log10_probs, model.log10_backoffs)


def respelled_words(
    vocabulary: Vocabulary, spoken: Callable[[str], str], fixed: Collection[str] = ()
) -> tuple[Vocabulary, Array]:
    """The new vocabulary, which is the old object if no word changes, and each old id's new one."""
    old, old_ids = vocabulary.strings, np.arange(len(vocabulary))
    lines = old.followed_by("\n").codes.tobytes().decode()
    if (new_lines := spoken(lines)) == lines:
        return vocabulary, old_ids
    pieces, piece_counts = Spans.split(new_lines.encode())
    new, firsts = pieces.strings(), offsets_of(piece_counts)[:-1]

    reserved = Vocabulary.of(fixed)
    is_free = reserved.ids(vocabulary, missing=-1) < 0
    changes = is_free & (piece_counts == 1)
    # No word may turn into a sentence marker or a fixed word, though it may turn out to be <unk>.
    targets = reserved.ids(pieces.take(firsts[changes]), missing=-1)
    changes[changes] = (targets != BEGIN) & (targets != END) & (targets < len(MARKERS))
    if len(stuck := np.flatnonzero(is_free & ~changes)):
        words = listed(old.take(stuck).tolist())
        progress.note(f"the model keeps its spelling of words that would not stay one word: {words}")
    spellings = Strings.concatenate([old, new]).take(np.where(changes, len(old) + firsts, old_ids))
    return Vocabulary.encode(spellings.spans())


def _merged(model: BackoffNgrams, vocabulary: Vocabulary, ids: Array) -> BackoffNgrams:
    old = model.trie
    rows = [ids.take(old.ngrams(old.level(order), order)) for order in range(1, old.order + 1)]
    trie, nodes = Trie.from_ngrams(vocabulary, rows)
    new_histories = np.concatenate([[ROOT], *nodes])[: old.history_count]
    shares = np.maximum(chain_probabilities(model), _TINY)
    shares /= np.bincount(new_histories, shares).take(new_histories)  # P(h | H)

    probabilities, left = _summed(model, ids, trie, new_histories, shares)
    log10_probs = np.log10(probabilities.clip(_TINY, 1)).astype(np.float32)
    log10_probs[ROOT] = 0
    # The average weight serves a history that lists no word or all of them. The others are fitted.
    log10_backoffs = np.bincount(new_histories, shares * model.log10_backoffs).astype(np.float32)
    masses = Masses(BackoffNgrams(trie, log10_probs, log10_backoffs))
    for order in range(2, trie.order + 1):
        histories = trie.level(order - 1)
        masses.measure(order)
        masses.fit_backoffs(histories, left[histories], masses.listed[histories] > 0)
    return masses.model


def _summed(
    model: BackoffNgrams, ids: Array, trie: Trie, new_histories: Array, shares: Array
) -> tuple[Array, Array]:
    """P(W | H) for each n-gram of the new trie, and the mass that each of its histories leaves to backoff."""
    old_left = Masses.of(model).left
    old_words, word_offsets = np.argsort(ids, kind="stable"), offsets_of(np.bincount(ids))
    child_offsets = 1 + offsets_of(np.bincount(trie.contexts[1:], minlength=trie.history_count))
    probabilities = np.zeros(len(trie))
    for block in parallel.blocks(0, len(new_histories)):
        # One row for each old history h, each n-gram `H W` of its new history, and each old word w of W.
        rows, nodes = _members(child_offsets, new_histories[block])
        pairs, positions = _members(word_offsets, trie.words[nodes])
        rows, nodes = rows.take(pairs), nodes.take(pairs)
        log10_probs, sources = model.lookup(block.start + rows, old_words.take(positions))
        values = power10(log10_probs)
        np.add.at(probabilities, nodes, shares[block].take(rows) * values)
        # What h gave a word by backoff, and H now lists, is no longer left.
        was_backed_off = model.trie.contexts[sources] != block.start + rows
        old_left[block] -= np.bincount(rows, values * was_backed_off, block.stop - block.start)
    return probabilities, np.bincount(new_histories, shares * np.maximum(old_left, 0))


def _members(offsets: Array, groups: Array) -> tuple[Array, Array]:
    """For each member of each of these groups: the group's row in `groups`, and the member's position."""
    sizes = offsets.take(groups + 1) - offsets.take(groups)
    return np.arange(len(groups)).repeat(sizes), ranges(offsets.take(groups), sizes)
