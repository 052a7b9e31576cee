"""Slots and wildcards, from every format to a parse."""

import math
import random

import pytest

import fstlm
from fstlm.grammar.parsing.parser import meanings_of
from fstlm.grammar.tree import Choice, Grammar, Reference, Repeat, Rule, Sequence, Slot, Tag, Wildcard

JSGF = "#JSGF V1.0;\ngrammar g;\npublic <s> = {};\n<city> = rome | new york;\n"
ABNF = "#ABNF 1.0;\nlanguage en;\n{}root $s;\npublic $s = {};\n$city = rome | new york;\n"
WRITTEN = [".jsgf", ".abnf", ".grxml", ".gsl"]


def grammar_of(body, **others):
    rules = {name: Rule(one) for name, one in others.items()}
    return Grammar({"s": Rule(body, public=True), **rules}, ("s",))


def meaning(source, sentence):
    (record,) = fstlm.parse(source, [sentence])
    assert record["accepted"]
    return record["tags"], record["slots"]


@pytest.fixture(params=["jsgf", "abnf"])
def rule(request, write):
    """A grammar of one rule, in which @ is the rule of cities."""

    def written(body):
        if request.param == "jsgf":
            return write("g.jsgf", JSGF.format(body.replace("@", "<city>")))
        return write("g.abnf", ABNF.format("", body.replace("@", "$city")))

    return written


def test_tags_set_and_fill_slots(rule):
    grammar = rule("{mode=air} fly from @ {origin=} {kind = big city} [to @ {goal=}] very soon {when=} {go}")
    slots = {"mode": "air", "origin": "new york", "kind": "big city", "when": "soon"}
    assert meaning(grammar, "fly from new york very soon") == (["go"], slots)


def test_a_part_that_is_left_out_fills_no_slot(rule):
    grammar = rule("go [@] {goal=}")
    assert [meaning(grammar, text)[1] for text in ("go", "go rome")] == [{}, {"goal": "rome"}]


@pytest.mark.parametrize(
    "script",
    ["out=12", 'out.x="a";', "out.x=3", 'x="a";', "var x=1", "n=rules.city", "n=f(2)", "a==b", "$=1", "v=$x"],
)
def test_scripts_are_not_slots(rule, script):
    assert meaning(rule(f"go {{{script}}}"), "go") == ([script], {})


@pytest.mark.parametrize(
    ("tag", "value"),
    [('x="a; b"', "a; b"), ("x='a'", "a"), ("x=o'hare", "o'hare"), ('x=""', ""), ("x=-1.5", "-1.5")],
)
def test_values(rule, tag, value):
    assert meaning(rule(f"go {{{tag}}}"), "go") == ([], {"x": value})


def test_an_escaped_equals_sign_keeps_a_tag(rule):
    assert meaning(rule(r"go {a\=1}"), "go") == (["a=1"], {})


def test_declared_scripts_are_never_slots(write):
    grammar = write("g.abnf", ABNF.format("tag-format <semantics/1.0>;\n", "go {n=1} $city {/* to= */}"))
    assert meaning(grammar, "go rome") == (["n=1"], {"to": "rome"})


def test_a_repeat_after_an_abnf_tag_repeats_no_words(write):
    assert list(fstlm.enumerate(write("g.abnf", ABNF.format("", "go {a=b}<2>")))) == ["go"]


def test_a_slot_that_is_filled_twice(write):
    grammar = fstlm.load(
        write("g.jsgf", JSGF.format("from <city> to <city>")), lists={"city": ["new york", "rome"]}
    )
    (record,) = fstlm.parse(grammar, ["from new york to rome"])
    assert record["slots"] == {"city": "rome"}
    assert record["spans"] == [
        {"name": "city", "value": "new york", "start": 1, "end": 3},
        {"name": "city", "value": "rome", "start": 4, "end": 5},
    ]


def test_meanings_of_decoded_sentences(rule):
    grammar = fstlm.load(rule("to @ {goal=} {go}"))
    found = meanings_of(grammar, ["to rome", "to", "", "to rome"])
    assert [one and one[:2] for one in found] == [(["go"], {"goal": "rome"}), None, None, found[0][:2]]


def saved(grammar, path):
    fstlm.save(grammar, path, tags=True)
    return fstlm.load(path)


@pytest.mark.parametrize("extension", [*WRITTEN, ".fst"])
@pytest.mark.parametrize("seed", range(12))
def test_slots_survive_writing(tmp_path, extension, seed):
    rng, numbers = random.Random(seed), iter(range(1000))
    values = [None] * 6 + [
        "big",
        "two words",
        "a=b;",
        'say "hi"',
        "}",
        "*/",
        "\\",
        "rules.x",
        "",
        " é ",
        "<&>",
    ]

    def part(depth):
        """No word occurs twice, so a sentence has one meaning."""
        kind = rng.choice("wwsscorr" + "l" * 6) if depth else "w"
        if kind == "w":
            return " ".join(f"w{next(numbers)}" for _ in range(rng.randint(1, 2)))
        if kind == "l":
            return Slot(rng.choice(["a", "b", "myCity"]), part(depth - 1), rng.choice(values))
        if kind in "or":
            return Sequence(
                (part(0), Repeat(Sequence((part(0), part(depth - 1))), 0, 1 if kind == "o" else 2))
            )
        return (Sequence if kind == "s" else Choice)((part(depth - 1), part(depth - 1)))

    script = Tag("out = 1;" if seed % 2 else "go")
    grammar = grammar_of(Sequence((Slot("whole", part(3)), part(3), script)))
    sentences = list(fstlm.sample(grammar, 15))
    copy = saved(grammar, tmp_path / f"g{extension}")
    for before, after in zip(fstlm.parse(grammar, sentences), fstlm.parse(copy, sentences), strict=True):
        assert after["slots"] == before["slots"]
        assert after["log10_prob"] == pytest.approx(before["log10_prob"], abs=1e-4)
        assert extension == ".gsl" or (after["tags"], after["spans"]) == (before["tags"], before["spans"])


@pytest.mark.parametrize("extension", WRITTEN[:3])
def test_odd_slot_names_survive(tmp_path, extension):
    grammar = grammar_of(Sequence((Slot("out", "a"), Slot("my slot", "b", "1"), Tag("c=d"))))
    assert meaning(saved(grammar, tmp_path / f"g{extension}"), "a b") == (
        ["c=d"],
        {"out": "a", "my slot": "1"},
    )


@pytest.mark.parametrize("extension", WRITTEN)
def test_slots_survive_left_recursion(tmp_path, extension):
    more = Slot("many", Sequence((Reference("s"), "and", Slot("last", Choice(("jam", "hot tea"))))), "yes")
    grammar = grammar_of(Choice((Slot("first", "milk"), more)))
    slots = {"first": "milk", "last": "hot tea", "many": "yes"}
    assert meaning(saved(grammar, tmp_path / f"g{extension}"), "milk and jam and hot tea")[1] == slots


def test_gsl_commands_fill_slots_and_are_written_once(write, tmp_path):
    grammar = fstlm.load(write("g.gsl", '.S (go home {<to home> <how "on foot">})'))
    assert meaning(grammar, "go home")[1] == {"to": "home", "how": "on foot"}
    assert meaning(saved(grammar, tmp_path / "copy.gsl"), "go home") == meaning(grammar, "go home")


QUERY = Slot("query", Repeat(Wildcard(), 1))
ROOMS = Slot("room", Choice(("attic", *(f"room{number}" for number in range(30_000)))))
PLAYER = grammar_of(
    Choice(
        (
            Sequence(("play the next song", Tag("next"))),
            Sequence(("play", QUERY, Repeat(Sequence(("in", ROOMS)), 0, 1), Tag("search"))),
        ),
        (1e-30, 1),
    )
)


def test_the_reading_with_more_of_the_grammars_own_words_wins():
    assert meaning(PLAYER, "play the next song") == (["next"], {})
    assert meaning(PLAYER, "play abba in attic") == (["search"], {"query": "abba", "room": "attic"})
    assert meaning(PLAYER, "play abba in concert") == (["search"], {"query": "abba in concert"})


def test_each_free_word_is_paid_for():
    short, long = (one["log10_prob"] for one in fstlm.parse(PLAYER, ["play abba", "play abba gold"]))
    assert (short, long - short) == pytest.approx((math.log10(0.25) - 4, math.log10(0.5) - 4))


def test_the_nearest_sentence_is_not_swallowed_by_a_wildcard():
    grammar = grammar_of(Choice(("turn off the hall lights", Sequence(("play", QUERY)))))
    uncovered = fstlm.coverage(grammar, ["turn of the hall light", "ply dancing queen"]).uncovered
    assert [(one["nearest"], one["edits"]) for one in uncovered] == [
        ("turn off the hall lights", 2),
        ("play dancing queen", 1),
    ]


@pytest.mark.parametrize("exact", [True, False])
def test_combine_keeps_tags_even_where_the_model_is_likelier(tmp_path, exact):
    grammar = grammar_of(Choice((Sequence(("go", Slot("to", "home"), Tag("go"))), Sequence(("play", QUERY)))))
    both = fstlm.combine(grammar, fstlm.train(["go home", "hello there"]), 0.01, exact=exact)
    sentences = ["go home", "play hello there", "hello there"]
    acceptor = tmp_path / "G.fst"
    fstlm.save(both, acceptor)
    assert fstlm.load(acceptor).outputs is None
    expected = [one["log10_prob"] for one in fstlm.parse(acceptor, sentences)]
    for source in both, saved(both, tmp_path / "tagged.fst"):
        records = list(fstlm.parse(source, sentences))
        assert [one["log10_prob"] for one in records] == pytest.approx(expected, abs=1e-4)
        assert [(one["tags"], one["slots"]) for one in records] == [
            (["go"], {"to": "home"}),
            ([], {"query": "hello there"}),
            ([], {}),
        ]


def test_a_class_model_gives_its_tagging():
    classes = {"city": ["rome", "new york"], "day": ["monday"]}
    model = fstlm.train(["from rome to new york", "to rome monday", "hello"], classes=classes)
    records = list(fstlm.parse(model, ["hello", "from new york to rome monday", "", "to rome"]))
    assert [one["slots"] for one in records] == [{}, {"city": "rome", "day": "monday"}, {}, {"city": "rome"}]
    assert [(one["start"], one["end"]) for one in records[1]["spans"]] == [(1, 3), (4, 5), (5, 6)]


@pytest.mark.parametrize("extension", WRITTEN[:3])
def test_a_transducer_written_as_rules_keeps_tags_and_stated_values(tmp_path, extension):
    grammar = grammar_of(Sequence((Slot("size", "extra big", "xl"), "tea", Tag("order"))))
    copy = saved(fstlm.compile(grammar, tags=True), tmp_path / f"g{extension}")
    assert meaning(copy, "extra big tea") == (["order"], {"size": "xl"})


def test_a_stated_value_selects_sentences_as_a_tag_does(rule):
    grammar = rule("a (small {size=small} | (extra big) {size=large}) tea")
    assert list(fstlm.enumerate(grammar, tag=["size=large"])) == ["a extra big tea"]
