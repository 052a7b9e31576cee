import itertools
import logging
import random
from dataclasses import replace

import pytest
from pytest import approx

from fstlm.base.errors import FstlmError
from fstlm.grammar.formats.writers import htk_writer, jsgf_writer
from fstlm.grammar.recursion import embeds_itself, recursions
from fstlm.grammar.tree import VOID, Choice, Grammar, Reference, Repeat, Rule, Sequence, Slot, Tag, Wildcard
from tests.grammar.formats.textual import EXTENSIONS, FORMATS, parsed, read
from tests.grammar.reference import WORDS, random_grammar, sentence_probabilities

WEIGHTED = [extension for extension in EXTENSIONS if extension != ".ebnf"]


@pytest.fixture
def through(write):
    """through(".gsl", grammar) is the grammar, written and read again."""

    def convert(extension, grammar):
        copy = read(write("copy" + extension, FORMATS[extension].write(grammar)))
        assert not copy.remarks
        return copy

    return convert


@pytest.fixture
def rules(write):
    return lambda text: read(write("g.abnf", f"#ABNF 1.0;\nlanguage en; root $t;\n{text}"))


@pytest.fixture
def notes(caplog):
    caplog.set_level(logging.INFO, "fstlm")
    return caplog


def grammar_of(body, **others):
    return Grammar({name: Rule(part) for name, part in {"t": body, **others}.items()}, ("t",))


def tangled_grammar(rng):
    """Recursion of any kind, also hidden behind parts that can be empty."""
    names = ["p", "q", "r"][: rng.randint(1, 3)]

    def part(depth):
        kind = rng.randrange(10 if depth else 5)
        if kind < 5:
            return ["a", "b", *map(Reference, rng.choices(names, k=2)), rng.choice(["", VOID, Tag("x")])][
                kind
            ]
        if kind < 9:
            items = (part(depth - 1), part(depth - 1))
            return Sequence(items) if kind < 7 else Choice(items, rng.choice([None, (1.0, 3.0)]))
        return Repeat(part(depth - 1), *rng.choice([(0, 1), (0, None), (1, 3)]), rng.choice([0.5, 0.2]))

    bodies = {name: Choice((part(3), rng.choice(["a", "b", ""])), (1.0, 3.0)) for name in names}
    return Grammar({name: Rule(body) for name, body in bodies.items()}, tuple(names[:2]))


@pytest.mark.parametrize("seed", range(40))
def test_random_grammars_keep_their_meaning(through, seed):
    rng = random.Random(seed)
    grammar = tangled_grammar(rng) if seed % 2 else random_grammar(rng, recursive=True, tags=True)
    expected = sentence_probabilities(grammar, 3)
    for extension in WEIGHTED:
        copy = through(extension, grammar)
        assert sentence_probabilities(copy, 3) == approx(expected, rel=1e-7, abs=0)
        if extension in (".jsgf", ".gsl"):
            assert all(recursion.kind != "left" for recursion in recursions(copy))
    copy = through(".ebnf", grammar)
    assert not recursions(copy)
    if not embeds_itself(grammar):
        assert sentence_probabilities(copy, 3).keys() == expected.keys()


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_odd_words_and_names_stay_text(through, extension):
    words = r"""a|b (x) [y] {z} <eps> $5 #0 # !NULL NULL -pau- @reject@ "q" 5" a") a\ \ ; = * + ?
        ~1 a:b /* // /2/ 50% a%b R&B ]]> <!-- McCoy .com don't 北京 public import"""
    names = [
        "a b",
        "a_b",
        "a.b",
        "NULL",
        "VOID",
        "GARBAGE",
        "",
        "1",
        "<x>;",
        "é",
        "北",
        "g00001",
        "main",
        "Main",
    ]
    bodies = {name: f"rule {number}" for number, name in enumerate(names)}
    grammar = grammar_of(Choice((*words.split(), "press # now", *map(Reference, names))), **bodies)
    assert sentence_probabilities(through(extension, grammar), 3) == approx(
        sentence_probabilities(grammar, 3)
    )


@pytest.mark.parametrize("extension", WEIGHTED)
def test_tags_stay_text_and_in_order(through, extension):
    texts = [
        "a=1",
        "out={x: '}'};",
        'say "\\"',
        "a\\",
        "<b> & c",
        "!{",
        "x\n# y z\nw",
        "<a b>",
        "",
        "return(1)",
    ]
    body = Sequence((*map(Tag, texts), "go", Repeat(Sequence(("on", Tag("on"))), 1, 3)))
    assert parsed(through(extension, grammar_of(body)), "go on on")["tags"] == [*texts, "on", "on"]


@pytest.mark.parametrize("extension", WEIGHTED)
def test_left_recursion_keeps_its_tags(through, rules, extension):
    copy = through(extension, rules("$t = $t and $x {and} | $x {first} | {none}; $x = tea {tea};"))
    assert parsed(copy, "tea and tea")["tags"] == ["tea", "first", "tea", "and"]
    assert parsed(copy, "and tea")["tags"] == ["none", "tea", "and"]


def test_slots_become_tags_or_variables(through):
    grammar = grammar_of(Sequence((Slot("room", "hall", "h1"), Slot("level", Choice(("up", "down"))))))
    assert parsed(through(".jsgf", grammar), "hall up")["slots"] == {"room": "h1", "level": "up"}
    record = parsed(through(".gsl", grammar), "hall up")
    assert (record["tags"], record["slots"]) == (['<room "h1">'], {"room": "h1", "level": "up"})


def test_rules_and_weights_are_kept_as_written(rules):
    text = jsgf_writer.write(
        rules("$t = /3/ play $genre | /1/ stop | go $VOID; $genre = jazz | rock; $spare = x;")
    )
    assert text.split("\n")[3:] == [
        "public <t> = /3/ play <genre> | /1/ stop;",
        "<genre> = jazz | rock;",
        "<spare> = x;",
        "",
    ]


@pytest.mark.parametrize("extension", [".abnf", ".grxml"])
def test_srgs_keeps_mode_scope_and_garbage(through, write, extension):
    keys = through(
        extension, read(write("g.abnf", "#ABNF 1.0;\nmode dtmf; public $a = 1 $b; public $b = star;"))
    )
    assert (keys.language, keys.rules["b"].public) == ("dtmf", True)
    assert sentence_probabilities(keys, 2) == {"1 *": 0.5, "*": 0.5}
    assert "semantics/1.0" in FORMATS[extension].write(grammar_of(Sequence(("yes", Tag("out = true;")))))
    garbage = grammar_of(Sequence((Repeat(Wildcard()), "help")))
    assert through(extension, garbage).rules["t"].body == garbage.rules["t"].body


def test_htk_gets_loops_and_says_what_it_loses(rules, notes):
    assert htk_writer.write(rules("$t = $t and tea | tea;")) == "$t = tea { and tea };\n\n( $t )\n"
    assert htk_writer.write(rules("$t = stop | go then $t;")) == "$t = { go then } stop;\n\n( $t )\n"
    assert "weights" not in notes.text
    htk_writer.write(rules("$t = /2/ a {x} | b $GARBAGE;"))
    assert all(f"HTK EBNF has no {what}" in notes.text for what in ("weights", "tags", "wildcard"))


@pytest.mark.parametrize("extension", [".ebnf", ".jsgf"])
def test_self_embedding_is_unrolled_to_the_depth(through, rules, notes, extension):
    copy = through(extension, replace(rules("$t = a $t b | c;"), depth=2))
    assert set(sentence_probabilities(copy, 9)) == {"c", "a c b", "a a c b b"}
    assert "(t) are unrolled to --depth 2, which leaves out 0.125 of the probability" in notes.text


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_rules_made_from_a_network(through, extension):
    rng, states = random.Random(0), 30

    def arcs(state):
        targets = [(state + 1) % states, rng.randrange(states)]
        return [Sequence((rng.choice(WORDS), Reference(f"state {target}"))) for target in targets]

    rules = {f"state {state}": Rule(Choice((*arcs(state), ""))) for state in range(states)}
    grammar = Grammar(rules, ("state 0",))
    expected, found = (sentence_probabilities(one, 3) for one in (grammar, through(extension, grammar)))
    assert found.keys() == expected.keys() and (extension == ".ebnf" or found == approx(expected))


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_long_repeat_is_not_nested_deeply(through, extension):
    copy = through(extension, grammar_of(Repeat("a", 2, 500)))
    assert [parsed(copy, "a " * count)["accepted"] for count in (1, 2, 500, 501)] == [
        False,
        True,
        True,
        False,
    ]


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_grammar_with_a_fault_is_not_written(extension):
    with pytest.raises(FstlmError, match="the rule x is not defined"):
        FORMATS[extension].write(grammar_of(Reference("x")))
    with pytest.raises(FstlmError, match="no sentence"):
        FORMATS[extension].write(grammar_of(Sequence(("a", Reference("t")))))


@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize("name", ["music/music_sv.jsgf", "tourist/tourist.ebnf"])
def test_the_example_grammars_convert(through, grammars, name, extension):
    grammar = read(grammars / name)
    assert (
        sentence_probabilities(through(extension, grammar), 1).keys()
        == sentence_probabilities(grammar, 1).keys()
    )


@pytest.fixture
def sphinx_network(library, write):
    sphinx = library("pocketsphinx")
    return lambda grammar: sphinx.FsgModel.jsgf_read_file(
        str(write("sphinx.gram", jsgf_writer.write(grammar))), sphinx.LogMath(), 1.0
    )


@pytest.mark.parametrize("seed", range(40))
def test_pocketsphinx_accepts_the_same_sentences(sphinx_network, seed):
    grammar = random_grammar(random.Random(seed), recursive=True, tags=True)
    network = sphinx_network(grammar)
    tried = [" ".join(words) for length in (1, 2, 3) for words in itertools.product(WORDS, repeat=length)]
    assert set(filter(network.accept, tried)) == set(sentence_probabilities(grammar, 3)) - {""}


def test_pocketsphinx_takes_recursion_that_tags_follow(sphinx_network, rules):
    network = sphinx_network(rules("$t = go $t ({x} | {y}) $end | stop; $end = {z};"))
    assert [network.accept(text) for text in ("stop", "go go stop", "go")] == [True, True, False]


def test_a_note_warns_of_rules_that_multiply(notes):
    doubling = {f"r{level}": Sequence((Reference(f"r{level + 1}"),) * 2) for level in range(30)}
    jsgf_writer.write(grammar_of(Reference("r0"), **doubling, r30="a"))
    assert "give it an FSG instead" in notes.text


def test_pocketsphinx_gets_the_weights_and_plain_words(sphinx_network, rules, tmp_path):
    grammar = rules(r'$t = /3/ "new york" {a\} | /1/ #0 {b} | $VOID | /4/ don' "'t" r" [x | y] z;")
    sphinx_network(grammar).writefile(str(tmp_path / "g.fsg"))
    lines = [line.split() for line in (tmp_path / "g.fsg").read_text().split("\n")]
    words = {line[4]: float(line[3]) for line in lines if len(line) == 5}
    expected = {"new": 3 / 8, "york": 1, "#0": 1, "don't": 1 / 2, "x": 1 / 2, "y": 1 / 2, "z": 1}
    assert words == approx(expected, abs=1e-3)
