"""Random grammars, and slow, obvious answers about grammars and networks."""

import random
from collections import defaultdict
from math import exp

from fstlm.grammar.tree import VOID, Choice, Grammar, Reference, Repeat, Rule, Sequence, Slot, Tag, Wildcard

WORDS = ("a", "b", "c", "d")


def grammar_of(top, **rules):
    """A grammar whose root is called `top`."""
    return Grammar({name: Rule(body) for name, body in {"top": top, **rules}.items()}, ("top",))


def seq(*items):
    return Sequence(items)


def one_of(*items):
    return Choice(items)


def random_grammar(rng, recursive=False, tags=False):
    """A small grammar with at least one sentence. `rng` is a `random.Random` or a numpy generator.

    If `recursive`, rules may be left or right recursive, mutually too. None embeds itself.
    """
    if not isinstance(rng, random.Random):
        rng = random.Random(int(rng.integers(1 << 62)))

    def phrase():
        return " ".join(rng.choices(WORDS, k=rng.choice([1, 1, 2])))

    def part(depth, names):
        kind = rng.choice(["words", "name"] + ["sequence", "choice", "choice", "repeat", "tag"] * (depth > 0))
        if kind == "name" and names:
            return Reference(rng.choice(names))
        if kind == "sequence":
            return Sequence(tuple(part(depth - 1, names) for _ in range(rng.randint(2, 3))))
        if kind == "choice":
            items = [part(depth - 1, names) for _ in range(rng.randint(1, 2))]
            items.append(rng.choice([phrase(), phrase(), phrase(), phrase(), "", VOID]))
            return Choice(tuple(items), rng.choice([None, tuple(float(rng.randint(1, 5)) for _ in items)]))
        if kind == "repeat":
            least, most = rng.choice(
                [(0, 1), (0, 1), (0, None), (1, None), (1, 2), (0, 2), (2, 2), (2, None)]
            )
            return Repeat(part(depth - 1, names), least, most, rng.choice([0.5, 0.5, 0.25]))
        if kind == "tag" and tags:
            item = part(depth - 1, names)
            tagged = Sequence((item, Tag(rng.choice("xyz"))))
            return rng.choice([tagged, tagged, Slot("s", item), Slot("t", item, "v")])
        return phrase()

    rules = {}
    for _ in range(rng.randint(1, 3)):
        earlier = list(rules)
        group = [f"r{len(rules) + rank}" for rank in range(rng.randint(1, 2) if recursive else 1)]
        direction = rng.choice([1, -1])
        for name in group:
            body = part(2 if recursive else 3, earlier)
            if recursive and rng.random() < 0.8:
                again = Sequence((part(1, earlier), Reference(rng.choice(group)))[::direction])
                body = Choice((body, again), (float(rng.randint(1, 3)), 1.0))
            rules[name] = Rule(body)
    root = list(rules)[-1]
    rules[root] = Rule(rules[root].body, public=True)
    return Grammar(rules, (root,))


def sentence_probabilities(grammar, max_words):
    """The probability of each sentence of up to `max_words`, as a share of all sentences of any length."""
    sums = _derive(grammar, max_words, lambda text: tuple(text.split()))
    total = _derive(grammar, 0, lambda text: ()).get((), 0)
    return {" ".join(words): mass / total for words, mass in sums.items() if mass}


def network_probabilities(network, max_words, outputs=False):
    """The same from a network. With `outputs`, their names stand among the words, and count as words."""
    arcs = defaultdict(list)
    for arc in range(network.arc_count):
        read = (network.vocabulary[network.words[arc]],) if network.words[arc] else ()
        if outputs and network.outputs[arc]:
            read += (network.output_names[network.outputs[arc]],)
        arcs[int(network.sources[arc])].append((int(network.targets[arc]), read, exp(-network.costs[arc])))
    found = defaultdict(float)
    walkers = {(network.start, ()): 1.0}
    while walkers:
        moved = defaultdict(float)
        for (state, words), mass in walkers.items():
            found[" ".join(words)] += mass * exp(-network.final_costs[state])
            for target, read, probability in arcs[state]:
                if len(words + read) <= max_words and mass * probability > 1e-30:
                    moved[target, words + read] += mass * probability
        walkers = moved
    return {sentence: mass for sentence, mass in found.items() if mass}


def _derive(grammar, max_words, split):
    def join(first, second):
        joined = defaultdict(float)
        for head, head_mass in first.items():
            for tail, tail_mass in second.items():
                if len(head) + len(tail) <= max_words:
                    joined[head + tail] += head_mass * tail_mass
        return joined

    def mix(weighted):
        mixed = defaultdict(float)
        for weight, sums in weighted:
            for words, mass in sums.items():
                mixed[words] += weight * mass
        return mixed

    def repeat(part):
        item, so_far, done, ways = derive(part.item), {(): 1.0}, 0, []
        while done != part.most and sum(so_far.values()) > 1e-25:
            if done >= part.least:
                ways.append((1 - part.probability, so_far))
                so_far = mix([(part.probability, so_far)])
            so_far, done = join(so_far, item), done + 1
        return mix([*ways, (1, so_far if done == part.most else {})])

    def derive(part):
        if isinstance(part, str | Wildcard):
            return join({(): 1.0}, {split(part if isinstance(part, str) else "<unk>"): 1.0})
        if isinstance(part, Choice):
            weights = part.weights or [1] * len(part.items)
            return mix(
                (weight / sum(weights), derive(item)) for weight, item in zip(weights, part.items) if weight
            )
        if isinstance(part, Sequence):
            sums = {(): 1.0}
            for item in part.items:
                sums = join(sums, derive(item))
            return sums
        if isinstance(part, Repeat):
            return repeat(part)
        if isinstance(part, Reference):
            return rules[part.name]
        return derive(part.item) if isinstance(part, Slot) else {(): 1.0}

    rules = {name: {} for name in grammar.rules}
    for _ in range(5000):
        before = dict(rules)
        for name, rule in grammar.rules.items():
            rules[name] = derive(rule.body)
        if all(
            mass - before[name].get(words, 0) <= 1e-14 * mass
            for name, sums in rules.items()
            for words, mass in sums.items()
        ):
            break
    return derive(Choice(tuple(map(Reference, grammar.roots))))
