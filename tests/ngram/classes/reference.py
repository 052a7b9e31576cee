"""Slow, obvious answers about class models whose classes are dictionaries of weights by phrase."""

import fstlm
from fstlm.api.classes import as_classes
from fstlm.ngram.classes.class_model import STRAY_SHARE, ClassModel
from tests.ngram import reference


def random_case(rng, order):
    """Members overlap one another and the plain words, and `x` is in members alone."""
    words = ["a", "b", "c", "x"]
    members = {
        token: {" ".join(rng.choices(words, k=rng.randint(1, 3))): rng.randint(1, 5) for _ in range(4)}
        for token in ("$p", "$q")
    }
    tagged = [" ".join(rng.choices(["a", "b", "c", "$p", "$q"], k=rng.randint(1, 4))) for _ in range(30)]
    return ClassModel(fstlm.train(tagged, order=order), as_classes(members)), members


def readings(words, members):
    """Each way to read the words, as (tokens, the members' probability)."""
    if not words:
        yield [], 1.0
        return
    openings = [(words[0], 1, 1.0)] + [
        (token, len(phrase.split()), weight / sum(own.values()))
        for token, own in members.items()
        for phrase, weight in own.items()
        if words[: len(phrase.split())] == phrase.split()
    ]
    for token, length, share in openings:
        for rest, later in readings(words[length:], members):
            yield [token, *rest], share * later


def reading_probabilities(ngrams, members, sentence):
    entries = reference.as_dict(ngrams)
    strays = {word for own in members.values() for word in " ".join(own).split() if (word,) not in entries}
    for tokens, share in readings(sentence.split(), members):
        for token in tokens:
            if strays and (token,) not in entries:
                share *= STRAY_SHARE / len(strays) if token in strays else 1 - STRAY_SHARE
        yield tokens, share * 10 ** reference.log10_prob(entries, " ".join(tokens))


def probability(ngrams, members, sentence):
    return sum(share for _, share in reading_probabilities(ngrams, members, sentence))
