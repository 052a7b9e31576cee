import pytest

from fstlm.grammar import structure
from fstlm.grammar.masses import rule_masses
from fstlm.grammar.recursion import embeds_itself, recursions
from fstlm.grammar.tree import VOID, Choice, Reference, Repeat, Tag, optional
from tests.grammar.reference import grammar_of, one_of, seq

TOP, OTHER = Reference("top"), Reference("other")


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (seq("a", optional(TOP)), "right"),
        (seq("a", optional(TOP), Tag("x")), "right"),
        (seq(optional(TOP), "a"), "left"),
        (seq("a", optional(TOP), "b"), "self-embedding"),
        (one_of("a", seq("b", TOP), seq(TOP, "c")), "self-embedding"),
        (seq("a", Repeat(TOP)), "self-embedding"),
        (seq("a", Repeat(TOP, 0, 2)), "self-embedding"),
    ],
)
def test_kinds_of_recursion(body, kind):
    assert recursions(grammar_of(body)) == [(("top",), kind)]


def test_mutual_recursion_and_tags():
    grammar = grammar_of(seq("a", OTHER, Tag("x")), other=one_of("b", TOP))
    assert recursions(grammar) == [(("top", "other"), "right")]
    assert embeds_itself(grammar, tags=True) and not embeds_itself(grammar)
    assert recursions(grammar_of(OTHER, other="a")) == []


def test_undefined_unused_and_unproductive_rules():
    grammar = grammar_of(one_of(Reference("othr"), OTHER), other=seq("a", OTHER), idle=Reference("absent"))
    assert [error.remedy for error in structure.undefined_references(grammar)] == ["did you mean other?"]
    assert len(structure.undefined_references(grammar, grammar.rules)) == 2
    assert structure.unused_rules(grammar) == ["idle"]
    assert structure.unproductive_rules(grammar) == ["other"]


@pytest.mark.parametrize(
    ("body", "mass"),
    [
        (one_of("a", VOID), 0.5),
        (Repeat(one_of("a", VOID), 1), 1 / 3),
        (Repeat(one_of("a", VOID), 1, 2), 3 / 8),
        (Choice(("a", seq("a", TOP)), (1, 9999)), 1),
        (one_of("a", seq(TOP, TOP)), 1),
        (Choice(("a", seq(TOP, TOP)), (1, 3)), 1 / 3),
    ],
)
def test_masses(body, mass):
    assert rule_masses(grammar_of(body))["top"] == pytest.approx(mass, rel=1e-6)


@pytest.mark.parametrize(
    ("body_of", "mass"),
    [
        (lambda onward: Choice(("a", VOID, seq("a", onward)), (1, 1, 10**6)), 1 / 2),
        (lambda onward: Choice(("a", seq(onward, onward)), (1, 3)), 1 / 3),
        (lambda onward: Choice(("a", onward), (0, 1)), 0),
    ],
)
def test_masses_in_a_large_cycle_that_is_seldom_left(body_of, mass):
    rules = {f"r{number}": body_of(Reference(f"r{(number + 1) % 1000}")) for number in range(1000)}
    assert rule_masses(grammar_of(Reference("r0"), **rules))["top"] == pytest.approx(mass, rel=1e-6)


def test_a_long_cycle_of_rules():
    rules = {f"r{number}": seq("a", optional(Reference(f"r{(number + 1) % 3000}"))) for number in range(3000)}
    grammar = grammar_of(Reference("r0"), **rules)
    assert recursions(grammar) == [(tuple(rules), "right")]
    assert rule_masses(grammar)["top"] == pytest.approx(1)
