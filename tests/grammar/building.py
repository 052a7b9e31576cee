"""Short ways to write rule trees in tests."""

import random

from fstlm.grammar.tree import Choice, Grammar, Reference, Rule, Sequence, Slot, Tag


def grammar(**bodies):
    """The first rule is the root."""
    return Grammar({name: Rule(body) for name, body in bodies.items()}, (next(iter(bodies)),))


def seq(*items):
    return Sequence(items)


def alt(*items, weights=None):
    return Choice(items, weights)


def nested_grammar(seed):
    """Rules that use each other anywhere, with empty and one-rule alternatives, tags and slots."""
    rng = random.Random(seed)
    names = ["r0", "r1", "r2"][: rng.randint(1, 3)]

    def item():
        rule = Reference(rng.choice(names))
        return rng.choice(["a", "b", rule, rule, Slot("s", rule), Tag("t")])

    def body():
        nested = (seq(*(item() for _ in range(rng.randint(1, 3)))) for _ in range(2))
        return alt(rng.choice(["a", "b", "a b", ""]), *nested, weights=(5, 1, 1))

    return grammar(**{name: body() for name in names})
