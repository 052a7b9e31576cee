"""Slow, obvious answers about n-gram models, in dictionaries of word tuples."""

from collections import Counter, defaultdict

import pytest


def random_corpus(rng, sentences=40, words=8, longest=6):
    """Words are drawn unevenly, so that some n-grams repeat and others occur once."""
    vocabulary = [f"w{number}" for number in range(words)]
    weights = [1 / rank for rank in range(1, words + 1)]
    return [" ".join(rng.choices(vocabulary, weights, k=rng.randint(1, longest))) for _ in range(sentences)]


def count(sentences, order):
    counts = Counter()
    for sentence in sentences:
        words = ("<s>", *sentence.split(), "</s>")
        for length in range(1, order + 1):
            counts.update(words[start : start + length] for start in range(len(words) - length + 1))
    return counts


def as_dict(model):
    """Each n-gram's (log10 probability, log10 backoff)."""
    trie, entries = model.trie, {}
    for node in range(1, len(trie)):
        backoff = model.log10_backoffs[node] if node < trie.history_count else 0
        entries[tuple(trie.spell(node).split())] = float(model.ngram_log10_probs[node]), float(backoff)
    return entries


def word_log10_prob(entries, history, word):
    if (*history, word) in entries:
        return entries[*history, word][0]
    return entries.get(history, (0, 0))[1] + word_log10_prob(entries, history[1:], word)


def log10_prob(entries, sentence):
    words = ("<s>", *(word if (word,) in entries else "<unk>" for word in sentence.split()), "</s>")
    return sum(word_log10_prob(entries, words[:end], words[end]) for end in range(1, len(words)))


def assert_normalized(model, tolerance=1e-5):
    entries = as_dict(model)
    words = [ngram[0] for ngram in entries if len(ngram) == 1]
    for history in [(), *(ngram for ngram in entries if len(ngram) < model.order and ngram[-1] != "</s>")]:
        total = sum(10 ** word_log10_prob(entries, history, word) for word in words)
        assert total == pytest.approx(1, abs=tolerance), history


def interpolated(counts, discount=None):
    """P(word | history) by absolute discounting with `discount(ngram)`, or else by Witten-Bell."""
    followers = defaultdict(dict)
    for ngram, value in counts.items():
        if ngram != ("<s>",):
            followers[ngram[:-1]][ngram[-1]] = value

    def probability(history, word):
        lower = probability(history[1:], word) if history else 1 / (len(followers[()]) + 1)
        seen = followers.get(history)
        if not seen:
            return lower
        total = sum(seen.values())
        if discount is None:
            return (seen.get(word, 0) + len(seen) * lower) / (total + len(seen))
        taken = {other: discount((*history, other)) for other in seen}
        return (seen.get(word, 0) - taken.get(word, 0) + sum(taken.values()) * lower) / total

    return probability
