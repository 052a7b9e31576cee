"""Small networks and models, and slow, obvious answers about them."""

import math
import random
from collections import defaultdict
from itertools import product

import numpy as np

from fstlm.text.vocabulary import Vocabulary
from fstlm.wfst.network import Network

# The unigrams are go 0.5, home 0.25 and </s> 0.25; P(go | <s>) is 0.1, and <s> backs off with 1.8.
STEEP_BACKOFF = """\\data\\
ngram 1=4
ngram 2=1

\\1-grams:
-99\t<s>\t0.255273
-0.602060\t</s>
-0.301030\tgo
-0.602060\thome

\\2-grams:
-1.0\t<s> go

\\end\\
"""


def network_of(arcs, finals, start=0):
    """From (source, target, word, probability) and {state: probability}. The word "" is epsilon."""
    vocabulary = Vocabulary.of(word for _, _, word, _ in arcs if word)
    sources, targets = (np.array([arc[column] for arc in arcs], int) for column in (0, 1))
    words = vocabulary.ids([word for _, _, word, _ in arcs], missing=0)
    final_costs = np.full(max([start, *sources, *targets, *finals]) + 1, np.inf)
    final_costs[list(finals)] = -np.log(list(finals.values()))
    costs = -np.log([probability for *_, probability in arcs])
    return Network.from_arcs(vocabulary, start, sources, targets, words, costs, final_costs)


def random_network(seed, words=("a", "b", "c"), cyclic=True, size=5):
    """Ambiguous, with epsilons that only lead forward, and with a path through every state."""
    rng = random.Random(seed)
    ends = [(state, state + 1) for state in range(size - 1)]
    ends += [sorted(rng.sample(range(size), 2)) for _ in range(size + 2)]
    arcs = [(*pair, rng.choice([*words, ""]), rng.uniform(0.05, 1)) for pair in ends]
    if cyclic:
        arcs += [(rng.randrange(2, size), rng.randrange(3), rng.choice(words), 0.2) for _ in range(2)]
    names = rng.sample(range(size), size)
    arcs = [(names[source], names[target], *rest) for source, target, *rest in arcs]
    return network_of(arcs, {names[rng.randrange(size)]: 0.3, names[-1]: 0.6}, names[0])


def paths(network, max_words=4):
    """{sentence: the costs of its paths}"""
    found, waiting = defaultdict(list), [(network.start, (), 0.0)]
    while waiting:
        state, words, cost = waiting.pop()
        if network.final_costs[state] < math.inf:
            found[" ".join(words)].append(cost + network.final_costs[state])
        for arc in range(network.offsets[state], network.offsets[state + 1]):
            said = (*words, network.vocabulary[network.words[arc]]) if network.words[arc] else words
            if len(said) <= max_words:
                waiting.append((network.targets[arc], said, cost + network.costs[arc]))
    return dict(found)


def probabilities(network, max_words=4):
    return {text: sum(math.exp(-cost) for cost in costs) for text, costs in paths(network, max_words).items()}


def random_arpa(seed, words=("a", "b", "c"), order=3):
    """Not normalized, so that backing off is often the cheaper way."""
    rng = random.Random(seed)
    levels = [[(word,) for word in ("<unk>", "<s>", "</s>", *words)]]
    for _ in range(order - 1):
        longer = [(*history, word) for history, word in product(levels[-1], (*words, "</s>"))]
        possible = [ngram for ngram in longer if "</s>" not in ngram[:-1] and ngram[1:] in levels[-1]]
        levels.append([ngram for ngram in possible if rng.random() < 0.6])
    text = "\\data\\\n" + "".join(f"ngram {n}={len(level)}\n" for n, level in enumerate(levels, 1))
    for n, level in enumerate(levels, 1):
        text += f"\n\\{n}-grams:\n"
        for ngram in level:
            backoff = f"\t{rng.uniform(-1, 0.2):.4f}" if n < order and ngram[-1] != "</s>" else ""
            score = -99 if ngram == ("<s>",) else rng.uniform(-2, -0.4)
            text += f"{score:.4f}\t{' '.join(ngram)}{backoff}\n"
    return text + "\n\\end\\\n"
