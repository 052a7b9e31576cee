"""Grammars as people write them, and independent answers about networks: by matrices, and by pynini."""

import random
from collections import defaultdict

import numpy as np
import pynini

from fstlm.grammar.compiling.compiler import compile_grammar
from fstlm.grammar.tree import Choice, Grammar, Reference, Repeat, Rule, Sequence, Slot, Tag, Wildcard

OPENINGS = ("call", "ring", "play", "turn on", "turn off", "call the")
THINGS = ("the office", "home", "the radio", "the office radio", "jazz", "mom at home")
ENDINGS = ("please", "now", "thank you", "please now")
WEIGHTS = (1, 1, 2, 10, 1_000, 1_000_000)


def spoken_grammar(seed, loops=True):
    """Commands that share openings, lists and endings, with optional words, wildcards, tags and weights."""
    rng = random.Random(seed)
    is_weighted = rng.random() < 0.5
    things, endings = rng.sample(THINGS, 3), rng.sample(ENDINGS, 2)

    def one_of(items):
        return Choice(tuple(items), tuple(rng.choices(WEIGHTS, k=len(items))) if is_weighted else None)

    def repeated(item):
        bounds = [(0, 0), (1, 1), (0, 1), (1, 2)] + [(0, None), (0, None), (1, None)] * loops
        return Repeat(item, *rng.choice(bounds), rng.choice([0.5, 0.1, 0.999]) if is_weighted else 0.5)

    def thing():
        kinds = [
            *things,
            things[0],
            Reference("thing"),
            Slot("what", Reference("thing")),
            repeated(Wildcard()),
        ]
        return rng.choice([*kinds, Sequence((Reference("thing"), repeated(Sequence(("and", things[0])))))])

    def command():
        polite = Repeat("please", 0, 1) if rng.random() < 0.2 else ""
        tag = Tag(rng.choice("xy")) if rng.random() < 0.3 else ""
        ending = rng.choice([*endings, one_of([*endings, ""])])
        return Sequence((polite, rng.choice(OPENINGS), thing(), repeated(ending), tag))

    commands = one_of([command() for _ in range(rng.randint(2, 5))])
    if loops and rng.random() < 0.15:
        commands = Sequence((commands, Repeat(Sequence(("then", commands)))))
    return Grammar({"command": Rule(commands, True), "thing": Rule(one_of(things))}, ("command",))


def spoken_network(seed, tags=False, loops=True):
    """As the compiler lays it out: stochastic, ambiguous and full of epsilons."""
    return compile_grammar(spoken_grammar(seed, loops), tags=tags, optimize=False)


def labels_of(network):
    """For each arc its word and its output as one number; 0 if it has neither."""
    outputs = 0 if network.outputs is None else network.outputs
    return (network.words + outputs * len(network.vocabulary)).tolist()


def random_strings(network, count=25, seed=0):
    """The labels of walks that ignore the weights, so that the rarest paths are tried too."""
    rng, labels, strings = random.Random(seed), labels_of(network), set()
    for _ in range(count):
        state, string = network.start, []
        while True:
            choices = [*range(network.offsets[state], network.offsets[state + 1])]
            arc = rng.choice(choices + [None] * int(network.final_costs[state] < np.inf))
            if arc is None:
                break
            state, string = network.targets[arc], string + [labels[arc]] * bool(labels[arc])
        strings.add(tuple(string))
    return sorted(strings)


def string_probabilities(network, strings, wildcard=None):
    """Start vector, a matrix for each label, final vector. The label `wildcard` reads any of 10,000 words."""
    size = network.state_count
    matrices = defaultdict(lambda: np.zeros((size, size)))
    for label, source, target, cost in zip(
        labels_of(network), network.sources, network.targets, network.costs
    ):
        matrices[label][source, target] += np.exp(-cost)
    # I + E + E^2 + ... by squaring, which never subtracts, so tiny probabilities keep their digits.
    star, power = np.eye(size), matrices[0]
    for _ in range(40):
        if not power.any():
            break
        star, power = star + star @ power, power @ power
    probabilities = []
    for string in strings:
        vector = star[network.start]
        for label in string:
            step = vector @ matrices[label]
            if wildcard not in (None, label):
                step += vector @ matrices[wildcard] / 10_000
            vector = step @ star
        probabilities.append(vector @ np.exp(-network.final_costs))
    return np.array(probabilities)


def as_pynini(network, weighted=True):
    """A tropical acceptor of the labels, built arc by arc."""
    fst = pynini.Fst()
    fst.add_states(network.state_count)
    fst.set_start(network.start)
    for label, source, target, cost in zip(
        labels_of(network), network.sources, network.targets, network.costs
    ):
        fst.add_arc(source, pynini.Arc(label, label, float(cost) * weighted, target))
    for state in np.flatnonzero(network.final_costs < np.inf):
        fst.set_final(state, float(network.final_costs[state]) * weighted)
    return fst


def language_of(network):
    """Pynini's minimal acceptor of the same strings."""
    return pynini.determinize(as_pynini(network, weighted=False).rmepsilon()).minimize()
