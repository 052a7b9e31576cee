import pytest
from pytest import approx

import fstlm
from fstlm.grammar.compiling.compiler import compile_grammar
from fstlm.grammar.formats import htk
from fstlm.text.reading import PLAIN
from tests.grammar.formats.textual import language, read, refusal
from tests.grammar.reference import network_probabilities


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$x = a | b; /* no */ ( $x [c] )", {"a": 0.25, "b": 0.25, "a c": 0.25, "b c": 0.25}),
        ("( {a} )", {"": 0.5, "a": 0.25, "a a": 0.125}),
        ("(<a>);", {"a": 0.5, "a a": 0.25}),
        ("(< a < b >>)", {"a b": 0.25}),
        ("( \"I'M  DONE\" | THAT'S 'EM )", {"I'M DONE": 0.5, "THAT'S 'EM": 0.5}),
        ("( SENT-START SENT-END )", {"SENT-START SENT-END": 1}),
        (r'( \$5 a\|b | \"x\" 5" )', {"$5 a|b": 0.5, '"x" 5"': 0.5}),
        (r"( one%1 !NULL 50% | \!NULL a\%b )", {"one 50%": 0.5, "!NULL a%b": 0.5}),
        ("$main = a; ( $main b )", {"a b": 1}),
        ("$x = $y; $y = a;", {"a": 1}),
    ],
)
def test_meaning(write, text, expected):
    assert language(write("g.ebnf", text), 2) == approx(expected)


def test_context_dependent_loop(write):
    text = "$v = a | e; $c = t; ( << c-a+c | c-e | v-t+v | TLOOP_BEGIN+c | v-TLOOP_END >> )"
    assert set(language(write("g.ebnf", text), 4)) == {
        "t a",
        "t e",
        "t a t a",
        "t a t e",
        "t e t a",
        "t e t e",
    }


def test_context_dependent_loop_is_open_at_both_ends_and_takes_variables(write):
    sentences = language(write("g.ebnf", "$name = x y; ( << a | a-name+z >> )"), 3)
    assert set(sentences) == {"a", "a a", "a a a", "x y", "a x y"}


def test_an_unclosed_quote_is_a_letter_and_is_remarked(write):
    grammar = read(write("g.ebnf", '( "QUOTE | "UNQUOTE )'))
    assert grammar.rules["main"].body.items == ('"QUOTE', '"UNQUOTE')
    assert "g.ebnf:1:3: this quote is never closed" in str(grammar.remarks[0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("$a = x\n$b = y;", "g.ebnf:2:1: expected ';', found '$b'; end the rule a with a semicolon"),
        ("( a* )", "g.ebnf:1:4: expected ')', found '*'; write {x} for any number of x"),
        ("( $$a )", "g.ebnf:1:3: expected a word, a rule or a group, found '$'"),
        ("( << a b >> )", "g.ebnf:1:6: expected one name"),
        ("play some jazz\nstop\n", "g.ebnf:1:1: expected a definition"),
        ("", "g.ebnf: the grammar has no rules"),
    ],
)
def test_faults(write, text, message):
    assert refusal(write("g.ebnf", text)).startswith(message)


@pytest.mark.parametrize(
    ("grammar", "network"),
    [
        ("julius-slf2dfa/test1/test.grammar", "julius-slf2dfa/test1/test.slf"),
        ("julius-slf2dfa/test2/ex.grammar", "julius-slf2dfa/test2/ex.slf"),
        ("pizza/resources/gram", "pizza/resources/wdnet"),
    ],
)
def test_the_language_is_that_of_hparses_network(shared, grammar, network):
    ours = compile_grammar(htk.read(shared / "formats/htk" / grammar, PLAIN))
    theirs = fstlm.load(shared / "formats/htk" / network)
    assert network_probabilities(ours, 6).keys() == network_probabilities(theirs, 6).keys() != set()
