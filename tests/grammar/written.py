"""Random grammars as people write them, and every derivation of their short sentences, found slowly."""

import random
from collections import defaultdict

from fstlm.grammar.tree import VOID, Choice, Grammar, Reference, Repeat, Rule, Sequence, Slot, Tag, Wildcard

WORDS = ("call", "the", "office", "please")
WEIGHTS = (1, 1, 2, 3, 10, 1_000, 1_000_000)
TAGS = ("T", "U")


def written_grammar(seed, recursion=("left", "right", "embedded")):
    """Commands with shared endings, optional words, loops, wildcards, tags, slots and dead ends."""
    rng = random.Random(seed)
    endings = [rng.choice(WORDS), Repeat(rng.choice(WORDS)), Sequence(("the", Repeat("office", 0, 1)))]

    def item(names):
        word = rng.choice(WORDS)
        inner = Reference(rng.choice(names)) if names else Choice((word, "the office"))
        tagged = Sequence((inner, Tag(rng.choice(TAGS))))
        bounds = rng.choice([(0, 1), (0, 1), (0, None), (1, None), (1, 2), (0, 3), (2, None)])
        repeat = Repeat(rng.choice([word, inner, tagged]), *bounds, rng.choice([0.5, 0.5, 0.1]))
        rare = rng.choice([Wildcard(), Wildcard(), Choice((word, VOID)), f"<s> {word}"])
        return rng.choice([word, word, inner, tagged, Slot("s", inner), Repeat(word, 0, 1), repeat, rare])

    def alternative(names):
        items = [item(names) for _ in range(rng.choice([1, 1, 2]))]
        items += [rng.choice(endings)] * (rng.random() < 0.4) + [Tag(rng.choice(TAGS))] * (rng.random() < 0.3)
        return Sequence(tuple(items))

    rules = {}
    for name in ["a", "b", "top"][-rng.randint(1, 3) :]:
        items = [alternative(list(rules)) for _ in range(rng.randint(2, 3))]
        weights = [rng.choice(WEIGHTS) for _ in items] if rng.random() < 0.6 else [1] * len(items)
        if recursion and rng.random() < 0.5:
            kind, tag = rng.choice(recursion), rng.choice(["", "", Tag(rng.choice(TAGS))])
            before, after = rng.choice(WORDS) * (kind != "left"), rng.choice(WORDS) * (kind != "right")
            items.append(Sequence((before, Reference(name), after, tag)))
            weights.append(rng.choice([1, max(weights)]))
        rules[name] = Rule(Choice(tuple(items), tuple(map(float, weights))))
    return Grammar(rules, ("top",))


def carried_probabilities(grammar, max_words, tags=()):
    """P(sentence | it carries all the tags), for each sentence of up to `max_words`. A wildcard is <unk>."""

    def carrying(sums):
        found = defaultdict(float)
        for (words, seen), mass in sums.items():
            if mass and seen >= set(tags):
                found[" ".join(words)] += mass
        return found

    total = carrying(_inside(grammar, tags, 0, lambda text: ())).get("", 0)
    sums = carrying(_inside(grammar, tags, max_words, lambda text: tuple(text.replace("<s>", "").split())))
    return {sentence: mass / total for sentence, mass in sums.items()}


def _inside(grammar, tags, max_words, split):
    """The mass of each (words, tags seen), by going over all rules until nothing changes."""
    empty = {((), frozenset()): 1.0}

    def join(first, second):
        joined = defaultdict(float)
        for (head, head_tags), head_mass in first.items():
            for (tail, tail_tags), tail_mass in second.items():
                if len(head) + len(tail) <= max_words:
                    joined[head + tail, head_tags | tail_tags] += head_mass * tail_mass
        return joined

    def mix(weighted):
        mixed = defaultdict(float)
        for weight, sums in weighted:
            for key, mass in sums.items():
                mixed[key] += weight * mass
        return mixed

    def derive(part):
        if isinstance(part, str | Wildcard):
            return join(empty, {(split(part if isinstance(part, str) else "<unk>"), frozenset()): 1.0})
        if isinstance(part, Tag):
            return {((), frozenset({part.text} & set(tags))): 1.0}
        if isinstance(part, Choice):
            weights = part.weights or [1] * len(part.items)
            return mix((weight / sum(weights), derive(item)) for weight, item in zip(weights, part.items))
        if isinstance(part, Sequence):
            sums = empty
            for item in part.items:
                sums = join(sums, derive(item))
            return sums
        if isinstance(part, Repeat):
            item, sums, ways = derive(part.item), empty, []
            for done in range(60 if part.most is None else part.most):
                if done >= part.least:
                    ways.append((1 - part.probability, sums))
                    sums = mix([(part.probability, sums)])
                sums = join(sums, item)
            return mix([*ways, (1, {} if part.most is None else sums)])
        return known[part.name] if isinstance(part, Reference) else derive(part.item)

    known, has_grown = {name: {} for name in grammar.rules}, True
    while has_grown:
        has_grown = False
        for name, rule in grammar.rules.items():
            earlier, known[name] = known[name], derive(rule.body)
            has_grown |= any(mass > earlier.get(key, 0) * (1 + 1e-13) for key, mass in known[name].items())
    return known[grammar.roots[0]]
