"""Every use of a grammar, held against slow answers on grammars as people write them."""

import itertools
import math
import random
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csc_array, identity
from scipy.sparse.linalg import spsolve

import fstlm
from fstlm.grammar.compiling.compiler import compile_grammar
from fstlm.grammar.compiling.tag_conditioning import given_tags
from fstlm.grammar.expected import expected_counts
from fstlm.grammar.generating.length_bounding import shortest_length
from fstlm.grammar.parsing.parser import log10_probs
from fstlm.grammar.tree import Choice, Reference, Repeat, Sequence, Slot, Wildcard, shares
from fstlm.text.corpus import Corpus
from tests.grammar.building import nested_grammar
from tests.grammar.reference import network_probabilities
from tests.grammar.written import TAGS, WORDS, carried_probabilities, written_grammar

SEEDS = range(16)
LONGEST = 4
REGULAR = ("left", "right")


def close(expected):
    return pytest.approx(expected, rel=1e-7, abs=1e-22)


def matches(pattern, sentence):
    words, wanted = sentence.split(), pattern.split()
    return len(words) == len(wanted) and all(one in ("<unk>", word) for one, word in zip(wanted, words))


def with_wildcards(probabilities, sentence):
    """Each word that a wildcard reads is one of 10,000, unless it is <unk> itself."""
    return sum(
        mass / 10_000 ** (pattern.count("<unk>") - sentence.count("<unk>"))
        for pattern, mass in probabilities.items()
        if matches(pattern, sentence)
    )


def tag_sets(grammar):
    """Each set of tags that some short sentence carries, with the probabilities given it."""
    for tags in [(), TAGS[:1], TAGS[1:], TAGS]:
        if expected := carried_probabilities(grammar, LONGEST, tags):
            yield tags, expected


@pytest.mark.parametrize("seed", SEEDS)
def test_the_network_has_the_grammars_probabilities(seed):
    grammar = written_grammar(seed, REGULAR)
    expected = carried_probabilities(grammar, LONGEST)
    for optimize in False, True:
        assert network_probabilities(compile_grammar(grammar, optimize=optimize), LONGEST) == close(expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_unrolling_keeps_the_ratios_of_shallow_sentences(seed):
    grammar = written_grammar(seed, ["embedded"])
    expected = carried_probabilities(grammar, LONGEST)
    found = network_probabilities(compile_grammar(replace(grammar, depth=2)), LONGEST)
    scale = sum(found.values()) / sum(expected.values()) if expected else 1
    assert found == close({sentence: mass * scale for sentence, mass in expected.items()})


@pytest.mark.parametrize("seed", SEEDS)
def test_parsing(seed):
    grammar = written_grammar(seed)
    expected = carried_probabilities(grammar, LONGEST)
    every = (itertools.product([*WORDS, "zebra"], repeat=length) for length in range(1, LONGEST + 1))
    sentences = [" ".join(words) for words in itertools.chain(*every)]
    for parse in fstlm.parse(grammar, random.Random(seed).sample(sentences, 200) + sentences[:30]):
        found = 10 ** parse["log10_prob"] if parse["accepted"] else 0
        assert found == close(with_wildcards(expected, parse["text"])), parse


@pytest.mark.parametrize("seed", SEEDS)
def test_enumerating_with_every_option(seed):
    grammar = written_grammar(seed)
    for tags, expected in tag_sets(grammar):
        by_length = sorted(expected, key=lambda sentence: (len(sentence.split()), sentence.split()))
        assert sorted(fstlm.enumerate(grammar, tag=tags, max_words=LONGEST)) == sorted(expected)
        first = list(fstlm.enumerate(grammar, tag=tags, limit=len(expected)))
        assert [len(text.split()) for text in first] == [len(text.split()) for text in by_length]
        for options in {}, {"tags": True}, {"best_first": True}, {"depth": 4, "tags": True}:
            found = list(fstlm.enumerate(grammar, tag=tags, max_words=LONGEST, probabilities=True, **options))
            probabilities = {one["text"]: 10 ** one["log10_prob"] for one in found}
            assert probabilities == close({text: with_wildcards(expected, text) for text in expected})
            assert all(set(tags) <= set(one.get("tags", tags)) for one in found)
            if "best_first" in options:
                ranked = [expected[one["text"]] for one in found]
                assert ranked == pytest.approx(sorted(ranked, reverse=True), rel=1e-6)


def test_tags_in_rules_that_use_each_other_anywhere():
    tested = 0
    for grammar in map(nested_grammar, range(40)):
        if expected := carried_probabilities(grammar, 3, ["t"]):
            found = 10 ** log10_probs(given_tags(grammar, ["t"]), Corpus.of(expected))
            assert found.tolist() == close(list(expected.values()))
            tested += 1
    assert tested > 15


@pytest.mark.parametrize("seed", SEEDS)
def test_sampling_with_every_option(seed):
    grammar, draws = written_grammar(seed), 4_000
    for tags, expected in tag_sets(grammar):
        total = sum(expected.values())
        by_weight = {sentence: mass / total for sentence, mass in expected.items()}
        by_sentence = dict.fromkeys(expected, 1 / len(expected))
        for by, treebank in itertools.product(["weight", "sentence"], [False, True]):
            drawn = list(fstlm.sample(grammar, draws, by=by, tag=tags, tags=treebank, max_words=LONGEST))
            counts = Counter(one["text"] if treebank else one for one in drawn)
            assert set(counts) <= set(expected)
            assert not treebank or all(set(tags) <= set(one["tags"]) for one in drawn)
            for sentence, share in (by_weight if by == "weight" else by_sentence).items():
                assert abs(counts[sentence] - draws * share) < 5 * math.sqrt(draws * share) + 4, sentence


@pytest.mark.parametrize("seed", SEEDS)
def test_expected_counts(seed):
    """Against the expected visits to each (state, history), from one linear system."""
    network = compile_grammar(written_grammar(seed, REGULAR), optimize=False)
    steps, nodes = [], {(network.start, ("<s>",)): 0}
    pending = list(nodes)
    for state, history in pending:
        for arc in np.flatnonzero(network.sources == state):
            read = (*history, network.vocabulary[network.words[arc]]) if network.words[arc] else ()
            onward = (network.targets[arc], read[-2:] or history)
            if onward not in nodes:
                nodes[onward] = len(nodes)
                pending.append(onward)
            steps.append((nodes[state, history], nodes[onward], read, math.exp(-network.costs[arc])))
        steps.append((nodes[state, history], None, (*history, "</s>"), math.exp(-network.final_costs[state])))
    sources, targets, _, probabilities = zip(*(step for step in steps if step[1] is not None))
    moves = csc_array((probabilities, (targets, sources)), shape=(len(nodes), len(nodes)))
    visits = spsolve(identity(len(nodes), format="csc") - moves, np.eye(1, len(nodes))[0])
    expected = defaultdict(float, {("<s>",): 1.0})
    for source, _, read, probability in steps:
        for start in range(len(read) if probability else 0):
            expected[read[start:]] += visits[source] * probability
    found = dict(expected_counts(compile_grammar(written_grammar(seed, REGULAR)), 3).items())
    assert found == pytest.approx(dict(expected), rel=1e-6, abs=1e-13)


def derivations(grammar, part, words, path):
    """Each way in which a part matches the first of these words: those left, and the decisions made.

    A decision is (the path to a choice or a repeat, the way that it went, that way's probability).
    A word in a wildcard is one with no path, and its probability is fixed.
    """
    if isinstance(part, str | Wildcard):
        own = ["<unk>"] if isinstance(part, Wildcard) else part.replace("<s>", "").split()
        if matches(" ".join(own), " ".join(words[: len(own)])):
            yield words[len(own) :], ((None, 0, 1e-4),) * own.count("<unk>")
    elif isinstance(part, Sequence):
        ways = [(words, ())]
        for index, item in enumerate(part.items):
            ways = [
                (left, made + more)
                for rest, made in ways
                for left, more in derivations(grammar, item, rest, (*path, index))
            ]
        yield from ways
    elif isinstance(part, Choice):
        for index, (item, share) in enumerate(zip(part.items, shares(part))):
            for left, made in derivations(grammar, item, words, (*path, index)):
                yield left, ((path, index, share), *made)
    elif isinstance(part, Repeat):
        ways, done = [(words, ())], 0
        while ways and done != part.most:
            if done >= part.least:
                yield from ((left, (*made, (path, 1, 1 - part.probability))) for left, made in ways)
                ways = [(left, (*made, (path, 0, part.probability))) for left, made in ways]
            ways = [
                (left, made + more)
                for rest, made in ways
                for left, more in derivations(grammar, part.item, rest, (*path, 0))
            ]
            done += 1
        yield from ways
    elif isinstance(part, Reference):
        yield from derivations(grammar, grammar.rules[part.name].body, words, (part.name,))
    else:
        yield from (
            derivations(grammar, part.item, words, (*path, 0)) if isinstance(part, Slot) else [(words, ())]
        )


def weighable_grammar(seed):
    """One whose sentences have few derivations: no rule can be empty, and none starts with itself."""
    grammars = (written_grammar(attempt, ["right", "embedded"]) for attempt in itertools.count(1000 * seed))
    return next(one for one in grammars if all(shortest_length(one.rooted_at(name)) for name in one.rules))


@pytest.mark.parametrize("seed", SEEDS)
def test_weighing_is_expectation_maximization_over_all_derivations(seed):
    grammar = weighable_grammar(seed)
    text = [one.replace("<unk>", "zebra") for one in fstlm.enumerate(grammar, limit=6)]
    text = [sentence for sentence in text if len(sentence.split()) < 9]
    text += text[:2] * 3

    def parses(source, sentence):
        return [
            made for left, made in derivations(source, Reference("top"), sentence.split(), ()) if not left
        ]

    found = [parses(grammar, sentence) for sentence in text]
    priors = {(path, way): share for ways in found for made in ways for path, way, share in made}
    learned = dict(priors)
    for _ in range(30):
        counts, totals, types = defaultdict(float), defaultdict(float), defaultdict(float)
        for ways in found:
            masses = [math.prod(learned[path, way] for path, way, _ in made) for made in ways]
            for made, mass in zip(ways, masses):
                for path, way, _ in made:
                    counts[path, way] += mass / sum(masses)
        for (path, _), count in counts.items():
            totals[path] += count
            types[path] += min(count, 1)
        earlier, learned = (
            learned,
            {
                (path, way): (counts[path, way] + max(types[path], 1) * prior)
                / (totals[path] + max(types[path], 1))
                if path
                else prior
                for (path, way), prior in priors.items()
            },
        )
        if all(abs(learned[decision] - earlier[decision]) < 1e-6 for decision in priors):
            break
    weighed = fstlm.weigh(grammar, text)
    ours = {(path, way): share for one in text for made in parses(weighed, one) for path, way, share in made}
    assert ours == pytest.approx(learned, rel=2e-3, abs=1e-5)
