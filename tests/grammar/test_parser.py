import random
from itertools import product
from math import comb, log10

import numpy as np
import pytest

from fstlm.base.errors import FstlmError
from fstlm.grammar.compiling.compiler import compile_grammar
from fstlm.grammar.parsing.parser import best_derivations, log10_probs, parses
from fstlm.grammar.tree import VOID, Reference, Repeat, Slot, Tag, Wildcard, optional
from fstlm.text.corpus import Corpus
from fstlm.wfst.matching import chart, forward
from tests.grammar.building import alt, grammar, nested_grammar, seq
from tests.grammar.reference import network_probabilities, random_grammar, sentence_probabilities

SHORT = [" ".join(words) for length in range(5) for words in product("abcd", repeat=length)]
E = Reference("e")


def parsed(source, *sentences):
    return list(parses(source, Corpus.of(sentences)))


def check_probabilities(source, expected):
    corpus, wanted = Corpus.of(SHORT), [expected.get(sentence, 0) for sentence in SHORT]
    assert 10 ** log10_probs(source, corpus) == pytest.approx(wanted, rel=1e-7, abs=0)
    assert 10 ** best_derivations(source, corpus)[0] == pytest.approx(wanted, rel=1e-7, abs=0)


@pytest.mark.parametrize("seed", range(25))
def test_probabilities_of_regular_grammars(seed):
    source = random_grammar(random.Random(seed), recursive=True, tags=True)
    expected = sentence_probabilities(source, 4)
    check_probabilities(source, expected)
    check_probabilities(compile_grammar(source, optimize=False), expected)


@pytest.mark.parametrize("seed", range(25))
def test_probabilities_of_nested_grammars(seed):
    source = nested_grammar(seed)
    check_probabilities(source, sentence_probabilities(source, 4))


@pytest.mark.parametrize("seed", range(15))
def test_the_derivation_is_the_most_probable_one(seed):
    network = compile_grammar(random_grammar(random.Random(seed), tags=True), tags=True)
    marked = network_probabilities(network, 7, outputs=True)
    scores, found = best_derivations(network, Corpus.of(SHORT))
    for row in np.flatnonzero(scores > -np.inf):
        parts = SHORT[row].split()
        for event in reversed(range(found.offsets[row], found.offsets[row + 1])):
            parts.insert(found.positions[event], found.names[found.outputs[event]])
        rivals = [
            p for text, p in marked.items() if [w for w in text.split() if ":" not in w] == SHORT[row].split()
        ]
        if len(parts) <= 7:
            assert marked[" ".join(parts)] == pytest.approx(max(rivals))


def test_nesting_has_no_limit():
    source = grammar(e=alt(seq("(", Tag("in"), E, ")", Tag("out")), Slot("core", "x")))
    deep, uneven = parsed(source, "( " * 300 + "x" + " )" * 300, "( ( x )")
    assert deep["log10_prob"] == pytest.approx(301 * log10(0.5))
    assert (deep["tags"], deep["slots"]) == (["in"] * 300 + ["out"] * 300, {"core": "x"})
    assert uneven == {"text": "( ( x )", "accepted": False, "log10_prob": None, "tags": [], "slots": {}}


def test_all_bracketings_are_summed_and_endless_derivations_are_not():
    # Only 1/3 of the derivations of this grammar end.
    (record,) = parsed(grammar(e=alt(seq(E, E), "x", weights=(3, 1))), "x " * 31)
    catalan = comb(60, 30) // 31
    assert record["log10_prob"] == pytest.approx(log10(catalan * 0.75**30 * 0.25**31 * 3))


def test_a_tag_after_a_recursion_is_given_at_any_depth():
    (record,) = parsed(grammar(e=alt(seq("go", E, Tag("again")), "stop")), "go " * 40 + "stop")
    assert record["tags"] == ["again"] * 40


def test_the_likelier_reading_gives_the_tags_and_both_give_the_probability():
    body = alt(seq("play it", Tag("rare")), seq(Tag("common"), "play it"), "stop", weights=(1, 2, 1))
    (record,) = parsed(grammar(e=body), "play it")
    assert (record["tags"], record["log10_prob"]) == (["common"], pytest.approx(log10(0.75)))


def test_slots():
    city = alt("new york", Slot("code", "paris", "a=b"))
    source = grammar(e=seq(Slot("from", city), "to", Slot("to", city), Slot("rest", optional("now"))))
    (record,) = parsed(source, "new york to paris")
    assert record["slots"] == {"from": "new york", "to": "paris", "code": "a=b", "rest": ""}


def test_wildcards_match_any_word():
    source = grammar(e=seq("call", alt("home", Slot("name", Repeat(Wildcard(), 1)))))
    records = parsed(source, "call home", "call zo\xeb <eps>", "call <unk>", "call")
    expected = [0.5 + 0.25 / 10_000, 0.125 / 10_000**2, 0.25, 0]
    assert [10 ** (record["log10_prob"] or -np.inf) for record in records] == pytest.approx(expected)
    assert 10 ** log10_probs(source, Corpus.of(record["text"] for record in records)) == pytest.approx(
        expected
    )
    assert [record["slots"] for record in records] == [{}, {"name": "zo\xeb <eps>"}, {"name": "<unk>"}, {}]


def test_a_grammar_too_large_to_compile():
    rules = {f"r{n}": alt("x", seq("(", *[Reference(f"r{n + 1}")] * 2, ")")) for n in range(40)}
    (record,) = parsed(grammar(**rules, r40="x"), "( x ( x x ) )")
    assert record["log10_prob"] == pytest.approx(5 * log10(0.5))


def test_crowded_batches_are_split(monkeypatch):
    regular = compile_grammar(random_grammar(random.Random(3), recursive=True), optimize=False)
    sources, sentences = [nested_grammar(1), regular], SHORT[:60]
    whole = [parsed(source, *sentences) for source in sources]
    monkeypatch.setattr(chart, "CROWD", 40)
    monkeypatch.setattr(forward, "CROWD", 2)
    assert [parsed(source, *sentences) for source in sources] == whole


def test_no_sentences():
    assert parsed(grammar(e="a")) == parsed(grammar(e=seq("a", Tag("t")))) == []


@pytest.mark.parametrize("body", [VOID, seq("a", E, "b")])
def test_a_grammar_without_sentences(body):
    with pytest.raises(FstlmError, match="no sentence"):
        parsed(grammar(e=body), "a")


def test_a_list_whose_entries_begin_with_their_tags():
    odd = [Wildcard(), "", seq(Tag("more"), "w1 w2"), seq("(", E, ")"), E, optional("w3")]
    entries = [*(f"w{number % 7}" for number in range(20)), *odd]
    source = grammar(e=alt(*(seq(Tag(str(number)), entry) for number, entry in enumerate(entries))))
    sentences = ["w6", "new", "", "w1 w2", "( w6 )", "w3", "w2 w1"]
    records = parsed(source, *sentences)
    ways = [2.0001, 0.0001, 1.5, 1, 2.0001 / 25, 3.5001, 0]
    assert [10 ** (record["log10_prob"] or -np.inf) * 25 for record in records] == pytest.approx(ways)
    assert [records[row]["tags"] for row in (1, 2, 3)] == [["20"], ["21"], ["22", "more"]]
