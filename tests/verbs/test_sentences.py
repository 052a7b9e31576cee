import json
import logging
import random
from collections import Counter
from math import log10

import pytest

import fstlm
from fstlm.base import parallel
from fstlm.grammar.tree import Reference, Repeat, Tag, Wildcard
from tests.grammar.building import alt, grammar, seq
from tests.grammar.reference import random_grammar, sentence_probabilities

MUSIC = """#JSGF V1.0; grammar music;
public <top> = /3/ stop {stop} | /1/ play (/8/ jazz | /1/ rock | /1/ pop) {play};
<list> = tea | tea and <list>;
"""
DRAWS = 20_000


@pytest.fixture
def music(write):
    return write("music.jsgf", MUSIC)


def check_frequencies(sentences, expected, complete=True):
    counts = Counter(sentences)
    assert counts.total() == DRAWS
    assert not complete or set(counts) <= set(expected)
    for sentence, probability in expected.items():
        assert abs(counts[sentence] - DRAWS * probability) < 5 * (DRAWS * probability) ** 0.5 + 3, sentence


def records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize("seed", range(12))
def test_sampling_random_grammars(seed):
    source = random_grammar(random.Random(seed), recursive=True)
    short = sentence_probabilities(source, 5)
    check_frequencies(fstlm.sample(source, DRAWS), short, complete=False)
    if short:
        conditional = {sentence: probability / sum(short.values()) for sentence, probability in short.items()}
        check_frequencies(fstlm.sample(source, DRAWS, max_words=5), conditional)
        even = dict.fromkeys(short, 1 / len(short))
        check_frequencies(fstlm.sample(source, DRAWS, max_words=5, by="sentence"), even)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], [0.75, 0.2, 0.025, 0.025]),
        (["--by", "branch"], [1 / 2, 1 / 6, 1 / 6, 1 / 6]),
        (["--by", "sentence"], [1 / 4] * 4),
        (["--tag", "play"], [0, 0.8, 0.1, 0.1]),
        (["--max-words", 1], [1, 0, 0, 0]),
    ],
)
def test_ways_to_sample(cli, music, flags, expected):
    lines = cli("sample", music, "-n", DRAWS, *flags).stdout.splitlines()
    check_frequencies(lines, dict(zip(["stop", "play jazz", "play rock", "play pop"], expected)))


def test_even_sampling_of_an_ambiguous_grammar_that_cannot_be_determinized():
    either = alt("a", "b")
    source = grammar(top=seq(Repeat(either), "a", Repeat(either, 24, 25)))
    # Of the sentences of 26 words, those that start `a a` have two derivations, and `a b` and `b a` one.
    starts = [
        text[:3] if len(text) == 51 else "short"
        for text in fstlm.sample(source, DRAWS, by="sentence", max_words=26)
    ]
    check_frequencies(starts, dict.fromkeys(["a a", "a b", "b a", "short"], 1 / 4))


def test_even_sampling_of_a_nested_grammar():
    source = grammar(top=alt("x", seq("(", Reference("top"), ")")))
    expected = {"( " * depth + "x" + " )" * depth: 1 / 15 for depth in range(15)}
    check_frequencies(fstlm.sample(source, DRAWS, by="sentence", max_words=30), expected)


def test_a_treebank_has_the_sampled_derivation():
    source = grammar(top=alt(seq("a", Tag("x")), seq("a", Tag("y")), weights=(3, 1)))
    tags = [" ".join(record["tags"]) for record in fstlm.sample(source, DRAWS, tags=True)]
    check_frequencies(tags, {"x": 0.75, "y": 0.25})
    assert list(fstlm.enumerate(source, tag="y", tags=True)) == [{"text": "a", "tags": ["y"], "slots": {}}]


def test_only_the_seed_decides(music, monkeypatch):
    def drawn(seed):
        return b"".join(fstlm.sample(music, 800_000, seed=seed).printed())

    before = drawn(1)
    monkeypatch.setattr(parallel, "cores", lambda: 5)
    assert drawn(1) == before != drawn(2)


def test_sentences_can_be_read_twice(music):
    for sentences in fstlm.sample(music, 4), fstlm.enumerate(music):
        assert len(first := list(sentences)) == 4 and list(sentences) == first
    assert list(fstlm.sample(music, 0)) == list(fstlm.enumerate(music, limit=0)) == []


def test_empty_sentences_and_wildcards():
    assert list(fstlm.sample(grammar(top=""), 2)) == ["", ""]
    assert list(fstlm.enumerate(grammar(top=alt("", Wildcard())))) == ["", "<unk>"]


def test_sampling_a_model():
    model = fstlm.train(["go", "go far away"] * 20, order=2)
    assert max(len(sentence.split()) for sentence in fstlm.sample(model, 500)) > 2
    assert {len(sentence.split()) for sentence in fstlm.sample(model, 500, max_words=1)} <= {0, 1}
    with pytest.raises(fstlm.FstlmError, match="this is a model"):
        fstlm.sample(model, 1, by="branch")


def test_compile(music):
    assert fstlm.compile(music).outputs is None
    assert set(fstlm.compile(music, tags=True).output_names) == {"", "tag:stop", "tag:play"}


def test_enumerate_command(cli, music):
    assert cli("enumerate", music).stdout == "stop\nplay jazz\nplay pop\nplay rock\n"
    assert cli("enumerate", music, "--rule", "list", "--depth", 1).stdout == "tea\ntea and tea\n"
    assert records(cli("enumerate", music, "--best-first", "--limit", 2, "--probabilities", "--tags")) == [
        {"text": "stop", "log10_prob": pytest.approx(log10(0.75)), "tags": ["stop"], "slots": {}},
        {"text": "play jazz", "log10_prob": pytest.approx(log10(0.2)), "tags": ["play"], "slots": {}},
    ]


def test_parse_command(cli, music):
    accepted, rejected = records(cli("parse", music, stdin=b"\xef\xbb\xbfplay\xc2\xa0 jazz \r\n\r\nplay"))
    assert accepted.pop("log10_prob") == pytest.approx(log10(0.2))
    assert accepted == {"text": "play jazz", "accepted": True, "tags": ["play"], "slots": {}}
    assert rejected == {"text": "play", "accepted": False, "log10_prob": None, "tags": [], "slots": {}}


def test_text_in_another_case(cli, music):
    assert "--lower" in cli("parse", music, stdin="PLAY JAZZ\n", status=1).stderr
    assert records(cli("parse", music, "--lower", stdin="PLAY JAZZ\n"))[0]["accepted"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["enumerate", "--rule", "list"], "--max-words, --depth or --limit"),
        (["sample", "--rule", "list", "--by", "sentence"], "add --max-words"),
        (["sample", "--max-words", 0], "raise --max-words"),
        (["sample", "--tag", "stpo"], "did you mean stop?"),
    ],
)
def test_refusals_leave_no_output(cli, music, tmp_path, arguments, message):
    assert message in cli(*arguments, music, "-o", tmp_path / "out", status=1).stderr
    assert not (tmp_path / "out").exists()


def test_tags_of_deeply_nested_sentences():
    source = grammar(top=alt(seq("x", Tag("core")), seq("(", Reference("top"), ")")))
    found = list(fstlm.enumerate(source, max_words=31, tag="core", tags=True))
    assert [record["tags"] for record in found] == [["core"]] * 16


def test_a_network_is_taken_for_a_grammar(music):
    network = fstlm.compile(music, tags=True)
    assert list(fstlm.enumerate(network)) == list(fstlm.enumerate(music))
    assert next(fstlm.parse(network, ["play pop"]))["tags"] == ["play"]
    expected = {"stop": 1 / 2, "play jazz": 1 / 6, "play rock": 1 / 6, "play pop": 1 / 6}
    check_frequencies(fstlm.sample(network, DRAWS, by="branch"), expected)


def test_a_long_slot_list_is_not_taken_for_a_long_sentence(write):
    names = [f"first{number} last{number}" for number in range(60_000)]
    grammar = fstlm.load(write("g.jsgf", "public <g> = call <name>;"), lists={"name": names})
    assert next(fstlm.parse(grammar, ["call first7 last7"]))["slots"] == {"name": "first7 last7"}


NESTED = "public <t> = c {T} | a <t> b;"


@pytest.mark.parametrize(
    "flags",
    [
        ["--max-words", 1],
        ["--depth", 0],
        ["--limit", 1],
        ["--limit", 1, "--depth", 1, "--best-first", "--tags"],
    ],
)
def test_no_bound_changes_a_probability_given_a_tag(cli, write, flags):
    (found,) = records(cli("enumerate", write("g.jsgf", NESTED), "--tag", "T", "--probabilities", *flags))
    assert (found["text"], found["log10_prob"]) == ("c", pytest.approx(log10(0.5)))


def test_a_tag_after_a_recursion_selects_at_any_depth(write, caplog):
    caplog.set_level(logging.INFO, "fstlm")
    path = write("g.jsgf", "public <t> = stop | go <t> {again};")
    found = list(fstlm.enumerate(path, tag="again", limit=20, best_first=True, probabilities=True, tags=True))
    assert [one["log10_prob"] for one in found] == pytest.approx([log10(0.5**n) for n in range(1, 21)])
    assert found[-1]["tags"] == ["again"] * 20
    assert len(set(fstlm.sample(path, 500, tag="again", by="sentence", max_words=16))) == 15
    assert not caplog.text


def test_a_tag_may_leave_a_nested_grammar_finite(write):
    path = write("g.jsgf", "public <top> = stop {T} | <t>; <t> = c | a <t> b;")
    assert (
        list(fstlm.enumerate(path, tag="T"))
        == list(fstlm.sample(path, 1, tag="T", by="sentence"))
        == ["stop"]
    )


def test_a_bound_that_leaves_nothing_is_named(write):
    path = write("g.jsgf", "public <t> = c | a <t> b {T};")
    assert list(fstlm.enumerate(path, tag="T", max_words=2, best_first=True, probabilities=True)) == []
    with pytest.raises(fstlm.FstlmError, match="no sentence carries T within depth 0"):
        fstlm.enumerate(path, tag="T", depth=0)
    with pytest.raises(fstlm.FstlmError, match="raise --max-words"):
        fstlm.sample(path, tag="T", by="sentence", max_words=2)


def test_sentence_markers_do_not_count_toward_max_words():
    source = grammar(top=seq("<s>", Reference("t"), "</s>"), t=alt("c", seq("a", Reference("t"), "b")))
    assert list(fstlm.enumerate(source, max_words=3)) == ["c", "a c b"]


def test_nesting_that_no_sentence_reaches_leaves_a_grammar_finite():
    dead, nested = seq("x", Reference("dead")), alt("c", seq("a", Reference("t"), "b"))
    source = grammar(top=alt("stop", seq(Reference("t"), Reference("dead"))), dead=dead, t=nested)
    assert list(fstlm.enumerate(source)) == ["stop"] and fstlm.info(source)["sentences"] == 1


def test_a_users_rule_is_not_taken_for_a_copy_of_another():
    rules = {name: name.replace(" ", "") for name in ("t_2", "t_3", "t (depth 1)", "t (in 1 words)")}
    source = grammar(
        top=alt(Reference("t"), *map(Reference, rules)), t=alt("c", seq("a", Reference("t"), "b")), **rules
    )
    for bound in {"depth": 1}, {"max_words": 3}:
        assert set(fstlm.enumerate(source, **bound)) == {"c", "a c b", *rules.values()}


def test_info_lists_every_rule(cli, music):
    assert json.loads(cli("info", music, "--json").stdout)["rule_names"] == ["top", "list"]
    assert "top, list" in cli("info", music).stdout
