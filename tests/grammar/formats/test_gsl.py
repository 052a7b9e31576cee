import pytest
from pytest import approx

from tests.grammar.formats.textual import language, parsed, read, refusal


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (".Main [a (b c)] ; a comment", {"a": 0.5, "b c": 0.5}),
        (".Main [a~0.6 (b c)~.2 {<x y>} Neg~0.2]\nNeg nej", {"a": 0.6, "b c": 0.2, "nej": 0.2}),
        (".Main (a ?[B C])\nB b\nC\n  B", {"a": 0.5, "a b": 0.5}),
        (".Main (?a~0.2 +(b c))", {"b c": 0.4, "a b c": 0.1}),
        (".Main *(a b)", {"": 0.5, "a b": 0.25}),
        (".Yes yes .No [no nope] Unused x", {"yes": 0.5, "no": 0.25, "nope": 0.25}),
        ('.Main (-pau- "New York" dtmf-1 -pau-)', {"New York dtmf-1": 1}),
        ("Main:public [Names a NULL]\nNames:dynamic\nOther b", {"a": 0.5, "": 0.5}),
        (".Top (a Top) Top b", {"a b": 1}),
        (";GSL2.0\n[ (yes) {<ok 1>} no ]", {"yes": 0.5, "no": 0.5}),
        (';GSL2.0\n.MAIN S_cat\nS_cat [("a" S_1) S_2]\nS_1 ?[]\nS_2 ("b" S_2)', {"a": 1}),
    ],
)
def test_meaning(write, text, expected):
    assert language(write("g.gsl", text), 3) == approx(expected)


def test_an_unused_rule_may_refer_to_nothing(write):
    assert parsed(read(write("g.gsl", ".Main yes\nUnused Undefined")), "yes")["accepted"]


def test_commands_are_tags_and_variables_are_slots(write):
    text = (
        '.MAIN ( to City:c { < dest $c > } )\nCity [ oslo {return("a } b")} (new york) {return([<id 2>])} ]'
    )
    grammar = read(write("g.gsl", text))
    assert parsed(grammar, "to oslo")["tags"] == ['return("a } b")', "< dest $c >"]
    assert parsed(grammar, "to new york")["slots"] == {"c": "new york"}


def test_includes_and_references(write):
    lists = write("lists.grammar", '#include "g.gsl"\nCity oslo\n.Test City')
    days = write("days.gsl", "Day:public City\nCity monday")
    path = write("g.gsl", '#include "lists.grammar"\n.Main (City <file:days.gsl#Day> <days.gsl>)')
    assert language(path) == {"oslo monday monday": 1}
    assert read(path).sources == (str(lists), str(days))
    assert read(path).rules["City"].place == (str(lists), 2, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (".Main go home", "g.gsl:1:10: expected the name of a GSL rule, found 'home'"),
        (".Main [a | b]", "g.gsl:1:10: expected a word, a rule or a group, found '|'; in GSL, a choice is"),
        (".Main [a (b c]", "g.gsl:1:14: expected ')', found ']'; close the '(' at line 1, column 10"),
        (".Main [a~x]", "g.gsl:1:9: 'x' is not a weight"),
        ('#include "absent.gsl"', "g.gsl:1:1: cannot find absent.gsl"),
        ('Main:slm "a.pfsg"', "g.gsl:1:6: a statistical model cannot be part of a grammar"),
    ],
)
def test_faults(write, text, message):
    assert refusal(write("g.gsl", text)).startswith(message)
