import json
import random
from collections import Counter
from itertools import islice
from pathlib import Path

import pytest

import fstlm
from fstlm.grammar.formats import hassil, lists

HOME = {"name": ["desk lamp", "tv"], "area": ["kök", "living room"], "floor": ["attic"]}


@pytest.fixture(autouse=True)
def theirs(library):
    return library("hassil")


@pytest.fixture
def read(write):
    def of(*sentences, block=None, **top):
        document = {
            "language": "en",
            "intents": {"Test": {"data": [{"sentences": sentences, **(block or {})}]}},
        }
        return hassil.read(write("test.json", json.dumps(document | top)))

    return of


def probabilities(grammar):
    return {one["text"]: 10 ** one["log10_prob"] for one in fstlm.enumerate(grammar, probabilities=True)}


def meaning(grammar, sentence):
    (parsed,) = fstlm.parse(grammar, [sentence])
    return parsed["tags"], parsed["slots"]


def test_word_parts_are_joined_with_their_probabilities(read):
    assert probabilities(read("[en ]timm(e|ar)[s|na]")) == pytest.approx(
        {
            f"{article}timm{number}{ending}": share / 4
            for article in ("", "en ")
            for number in ("e", "ar")
            for ending, share in (("", 1 / 2), ("s", 1 / 4), ("na", 1 / 4))
        }
    )


def random_template(rng, depth, rules):
    """A template, and its texts with their probabilities."""
    kind = rng.choice("t" if not depth else "tsssaaor")
    if kind == "t":
        text = rng.choice(["a", "b", "c ", " d", "e f", " "])
        return text, {text: 1}
    (one, ones), (other, others) = (random_template(rng, depth - 1, rules) for _ in range(2))
    texts = Counter()
    if kind == "s":
        for left, share in ones.items():
            texts.update({left + right: share * rest for right, rest in others.items()})
        return f"({one})({other})", texts
    if kind == "r":
        rules[name := f"r{len(rules)}"] = f"({one})"
        return f"<{name}>", ones
    for side in (ones, others if kind == "a" else {"": 1}):
        texts.update({text: share / 2 for text, share in side.items()})
    return (f"({one}|{other})" if kind == "a" else f"[({one})]"), texts


@pytest.mark.parametrize("seed", range(60))
def test_random_templates_equal_their_characters_multiplied_out(read, seed):
    rules, expected = {}, Counter()
    template, texts = random_template(random.Random(seed), 4, rules)
    for text, share in texts.items():
        expected[" ".join(f"x{text}".split())] += share
    assert probabilities(read(f"x({template})", expansion_rules=rules)) == pytest.approx(expected)


def test_only_touching_parts_are_multiplied_out(read):
    grammar = read(" ".join(["<digit>[s]"] * 20), expansion_rules={"digit": "(a|b|c|d|e|f|g|h|i|j)"})
    assert len(grammar.rules) <= 3
    assert fstlm.compile(grammar).arc_count == 400


def test_permutations(read):
    assert set(fstlm.enumerate(read("go (a;b;[c])"))) == {
        f"go {' '.join(order)}" for order in ["ab", "ba", "abc", "acb", "bac", "bca", "cab", "cba"]
    }


def test_ranges_are_spoken_and_fill_slots_with_numbers(read):
    step = {"range": {"from": 20, "to": 21, "fractions": "halves", "multiplier": -1}}
    grammar = read("by {step}", "for {2..6,4:count}", lists={"step": step})
    assert meaning(grammar, "by twenty one point five") == (["Test"], {"step": "-21.5"})
    assert meaning(grammar, "by twenty-one") == (["Test"], {"step": "-21"})
    assert meaning(grammar, "for six") == (["Test"], {"count": "6"})
    assert set(fstlm.enumerate(read("{1..2:n}", language="sv"))) >= {"en", "ett", "två"}
    for flags, sentences in [({"words": False}, {"7"}), ({"digits": False}, {"seven"}), ({}, {"seven"})]:
        assert (
            set(fstlm.enumerate(read("{n}", lists={"n": {"range": {"from": 7, "to": 7, **flags}}})))
            == sentences
        )


def test_lists_wildcards_and_fixed_slots(read):
    kinds = {"values": [{"in": "blind[s]", "out": "shade"}, "door"]}
    top = {"kind": kinds, "text": {"wildcard": True}}
    grammar = read("open {kind:class}", "say {text} now", block={"slots": {"domain": "cover"}}, lists=top)
    assert meaning(grammar, "open blinds") == (["Test"], {"class": "shade", "domain": "cover"})
    assert meaning(grammar, "say dinner is ready now")[1]["text"] == "dinner is ready"


def test_a_block_has_its_own_rules_and_lists(write):
    text = """
language: en
expansion_rules: {command: "<verb> {state}", verb: turn}
lists:
  state: {values: [on, off, no, 1]}
intents:
  Plain: {data: [{sentences: ["<command>"]}]}
  Own:
    data:
      - sentences: ["<command>"]
        expansion_rules: {verb: switch}
        lists: {state: {values: [up]}}
"""
    grammar = hassil.read(write("home.yaml", text))
    assert set(fstlm.enumerate(grammar.rooted_at("Plain"))) == {"turn on", "turn off", "turn no", "turn 1"}
    assert set(fstlm.enumerate(grammar.rooted_at("Own"))) == {"switch up"}


def test_the_users_lists_take_endings_and_keep_their_values(read):
    grammar = read("i <area>", "{area}s{name}", expansion_rules={"area": "{area}[et]"})
    assert grammar.open_lists == ("area", "name")
    assert meaning(grammar, "i hallen")[1] == {"area": "hallen"}
    filled = lists.bind(lists.bind(grammar, {"area": [["kök"]]}), {"name": [["lampa"]]})
    assert set(fstlm.enumerate(filled)) == {"i kök", "i köket", "kökslampa"}
    assert meaning(filled, "kökslampa")[1] == {"area": "kök", "name": "lampa"}
    with pytest.raises(fstlm.FstlmError, match="did you mean area"):
        lists.bind(grammar, {"areas": [["kök"]]})


def test_a_wildcard_in_a_compound_does_not_match_every_sentence(read):
    grammar = read("{kind}timer", "for {kind}[s]", lists={"kind": {"wildcard": True}})
    parsed = fstlm.parse(grammar, ["pizzatimer", "for hard eggs", "any other words"])
    assert [one["accepted"] for one in parsed] == [True, True, False]


def test_lists_that_are_still_open_are_noted(cli, write):
    path = write("home.yaml", "intents: {On: {data: [{sentences: ['{name} in {area}']}]}}")
    result = cli("enumerate", path, "--list", f"name={write('names.txt', 'lamp')}")
    assert result.stdout == "lamp in <unk>\n"
    assert "no list is given for area" in result.stderr


def test_an_undefined_list_is_an_error_until_it_is_bound(read):
    grammar = read("play {artist:who}")
    with pytest.raises(fstlm.FstlmError, match="artist is not defined"):
        fstlm.compile(grammar)
    assert meaning(lists.bind(grammar, {"artist": [["abba"]]}), "play abba")[1] == {"who": "abba"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: other", "no intents here"),
        ('{"intents": {', ":1:14: this is not JSON"),
        ("intents:\n  A:\n    data:\n      - sentences:\n        - [the] lamp", ":5:17: this is not YAML"),
        ("intents:\n  A:\n    data:\n      - sentences:\n        - {name}", ":5: a template must be text"),
        ("intents:\n  A:\n    data:\n      - sentences:\n        - turn (on", ":5: the brackets"),
        ("intents:\n  A:\n    data:\n      - sentences: turn on", ":4: sentences must be a list"),
        ("intents: {A: {data: [{sentences: ['{0..9999999999:n}']}]}}", "cannot be spelled out"),
        ("intents: {A: {data: [{sentences: ['(a;b;c;d;e;f;g;h)']}]}}", "8 parts in any order"),
        ("intents: {A: {data: [{sentences: ['" + "(" * 2000 + "a" + ")" * 2000 + "']}]}}", "nested"),
        (
            "intents: {}\nk0: &k0 a\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}]\n" for n in range(60)),
            "aliases",
        ),
        ("intents: {A: {data: [{sentences: ['<r>']}]}}\nexpansion_rules: {r: '[<r>]a'}", "without end"),
    ],
    ids=range(11),
)
def test_faults_are_explained(write, text, message):
    with pytest.raises(fstlm.FstlmError, match=message):
        hassil.read(write("bad.yaml", text))


@pytest.mark.parametrize("language", ["en", "sv"])
def test_home_assistants_own_grammars_agree_with_hassil_both_ways(library, theirs, write, language):
    from hassil.sample import sample_sentence

    source = Path(library("home_assistant_intents").__file__).parent / f"data/{language}.json"
    document = json.loads(source.read_text())
    for name, definition in document["lists"].items():
        if "range" in definition:  # hassil's generator builds every combination, so its lists must be short
            definition["range"] |= {"from": 20, "to": 21, "step": 1}
        elif "wildcard" in definition:
            document["lists"][name] = {"values": ["something"]}
    for intent in document["intents"].values():
        for block in intent["data"]:  # context narrows what hassil matches, and not what can be said
            block.pop("requires_context", None)
    ours = lists.bind(
        hassil.read(write("home.json", json.dumps(document))), {name: [HOME[name]] for name in HOME}
    )
    intents = theirs.Intents.from_dict(document | {"skip_words": []})
    known = intents.slot_lists | {
        name: theirs.TextSlotList.from_strings(names) for name, names in HOME.items()
    }
    generated = [
        text
        for intent in intents.intents.values()
        for block in intent.data
        for sentence in block.sentences
        for text in islice(sample_sentence(sentence, known, intents.expansion_rules, language), 0, 300, 37)
    ]
    assert len(generated) > 2000
    assert [one["text"] for one in fstlm.parse(ours, generated) if not one["accepted"]] == []
    for record in fstlm.sample(ours, 150, tags=True):
        found = theirs.recognize_all(record["text"], intents, known, language=language)
        assert record["tags"][0] in {result.intent.name for result in found}, record
