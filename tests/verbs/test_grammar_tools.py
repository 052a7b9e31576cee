import json
import random
import subprocess
from xml.etree import ElementTree

import pytest
from rapidfuzz.distance import Levenshtein

import fstlm
from fstlm.grammar.tree import Choice, Grammar, Reference, Repeat, Rule, Sequence, Slot, Tag, Wildcard

MUSIC = "public <s> = stop | play (jazz | rock | pop) [now];"


@pytest.fixture
def jsgf(write):
    return lambda rules: write("g.jsgf", f"#JSGF V1.0;\ngrammar g;\n{rules}")


def grammar_of(body):
    return Grammar({"s": Rule(body, True)}, ("s",))


def probabilities(source, *sentences):
    return [10 ** one["log10_prob"] for one in fstlm.parse(source, list(sentences))]


def test_coverage_counts_occurrences(cli, jsgf, write):
    text = write("calls.txt", "stop\nplay some jazz\nplay rock now\nplay some jazz\njazz now\n")
    assert json.loads(cli("coverage", jsgf(MUSIC), text, "--json").stdout) == {
        "sentences": 5,
        "covered": 2,
        "share": 0.4,
        "words": 12,
        "oov": 2,
        "uncovered": [
            {"text": "play some jazz", "count": 2, "nearest": "play jazz", "edits": 1},
            {"text": "jazz now", "count": 1, "nearest": "play jazz now", "edits": 1},
        ],
        "unknown_words": [{"word": "some", "count": 2}],
    }


def test_the_nearest_sentence_is_as_near_as_any(jsgf):
    path, rng = jsgf("public <s> = a (b | c a)* [d d] | c c c b;"), random.Random(0)
    language = [sentence.split() for sentence in fstlm.enumerate(path, max_words=13)]
    texts = [" ".join(rng.choices("abcdx", k=rng.randint(1, 6))) for _ in range(80)]
    uncovered = fstlm.coverage(path, texts, top=80).uncovered
    assert len(uncovered) > 40
    for one in uncovered:
        assert one["nearest"].split() in language
        assert one["edits"] == min(Levenshtein.distance(one["text"].split(), words) for words in language)


def test_the_nearest_sentence_fills_wildcards_and_prefers_the_probable():
    grammar = grammar_of(Sequence(("call", Wildcard(), Choice(("now", "later"), (1, 9)))))
    assert fstlm.coverage(grammar, ["call ann"]).uncovered[0]["nearest"] == "call ann later"


def test_weights_are_smoothed_toward_the_grammars_own(jsgf):
    text = ["play jazz"] * 6 + ["play rock now", "stop", "not in the grammar"]
    play, jazz, pop, plain = (7 + 1) / 10, (6 + 2 / 3) / 9, (2 / 3) / 9, (6 + 1) / 9
    weighed = fstlm.weigh(jsgf(MUSIC), text)
    assert probabilities(weighed, "stop", "play jazz", "play pop now") == pytest.approx(
        [1 - play, play * jazz * plain, play * pop * (1 - plain)], rel=1e-3
    )


@pytest.mark.parametrize(
    "body",
    [
        Repeat("a", 1, None, 0.8),
        Repeat("a", 1, 3, 0.3),
        Repeat(Choice(("a", "b c"), (1, 3)), 2, 4, 0.7),
        Choice((Sequence((Reference("s"), "a")), "b"), (0.7, 0.3)),
        Choice((Sequence(("a", Reference("s"))), "b"), (0.9, 0.1)),
        Choice((Sequence(("a", Reference("s"), "b")), "c"), (0.3, 0.7)),
        Sequence((Choice(("a", "b"), (4, 1)), Tag("t"), Slot("x", Repeat("c", 0, 1, 0.2)))),
        Choice((Choice(("a", "b")), "a"), (1, 3)),
    ],
)
def test_the_weights_that_made_a_text_are_found_again(body):
    truth = grammar_of(body)

    def evenly(part):
        if isinstance(part, Repeat):
            return Repeat(part.item, part.least, part.most)
        return Choice(part.items) if isinstance(part, Choice) else part

    weighed = fstlm.weigh(truth.rewrite(evenly), list(fstlm.sample(truth, 20_000)))
    sentences = list(fstlm.enumerate(truth, limit=8))
    assert probabilities(weighed, *sentences) == pytest.approx(probabilities(truth, *sentences), abs=0.012)
    assert [one["tags"] for one in fstlm.parse(weighed, sentences)] == [
        one["tags"] for one in fstlm.parse(truth, sentences)
    ]


def test_several_roots_and_disabled_alternatives(jsgf):
    weighed = fstlm.weigh(jsgf("public <a> = /1/ yes | /0/ maybe; public <b> = no;"), ["yes"] * 9 + ["maybe"])
    assert list(fstlm.enumerate(weighed)) == ["no", "yes"]
    assert probabilities(weighed, "yes") == pytest.approx([0.95])


def test_a_network_is_weighed_and_written(cli, jsgf, write, tmp_path):
    network, text = tmp_path / "g.fst", write("calls.txt", "stop\n" * 9)
    cli("compile", jsgf(MUSIC), "-o", network)
    for source, output in [(network, "w.fsg"), (jsgf(MUSIC), "w.grxml"), (jsgf(MUSIC), "w.slf")]:
        cli("weigh", source, text, "-o", tmp_path / output)
        assert probabilities(tmp_path / output, "stop", "play pop") == pytest.approx(
            [0.95, 0.05 / 6], rel=1e-3
        )


@pytest.mark.parametrize(("text", "message"), [(["hello"], "none of the example"), (["STOP"], "--lower")])
def test_useless_examples_are_refused(jsgf, text, message):
    with pytest.raises(fstlm.FstlmError, match=message):
        fstlm.weigh(jsgf(MUSIC), text)


def texts_of(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_rules_are_drawn_abridged_and_escaped():
    names = Rule(Choice(tuple(f"name{number}" for number in range(5000))))
    body = Sequence(
        ("</text><script>&]]>", Slot("who", Reference("<a&b>")), Tag("x\x07"), Repeat("la", 2, 3))
    )
    shown = texts_of(fstlm.draw(Grammar({"s": Rule(body), "<a&b>": names, "idle": Rule("z")}, ("s",))))
    assert {"</text><script>&]]>", "who", "<a&b>", "2 to 3 times", "name9", "… 4,990 more"} <= set(shown)
    assert "idle" not in shown


def test_networks_and_models_are_drawn_as_graphs(jsgf):
    shown = texts_of(fstlm.draw(jsgf('public <s> = (a "<b>&")+ c*;'), network=True))
    assert {"a", "<b>&", "c /0.5", "end /0.5"} <= set(shown)
    assert any(text.startswith("jazz") for text in texts_of(fstlm.draw(fstlm.train(["play jazz"], order=2))))
    long = texts_of(fstlm.draw(grammar_of(Repeat("a", 500, 500)), network=True))
    assert long[0] == "the likeliest 50 of 501 states, with 49 of 500 arcs"


def test_graphviz_reads_the_dot_file(program):
    dot = fstlm.draw(grammar_of('say "hi\\ &amp;'), to="dot")
    svg = subprocess.run(
        [program("dot"), "-Tsvg"], input=dot, text=True, capture_output=True, check=True
    ).stdout
    assert {"say", '"hi\\', "&amp;"} <= set(texts_of(svg))


def test_an_unknown_picture_format_is_refused(cli, jsgf, tmp_path):
    assert "cannot draw as png" in cli("draw", jsgf(MUSIC), "-o", tmp_path / "g.png", status=1).stderr


def test_drawing_a_graph_says_nothing_and_gives_bare_svg(capfd):
    assert fstlm.draw(grammar_of("\\N \\G 客厅"), network=True).startswith("<svg")
    assert capfd.readouterr().err == ""
    assert {"\\N", "\\G", "客厅"} <= set(texts_of(fstlm.draw(grammar_of("\\N \\G 客厅"), network=True)))


def test_examples_that_are_too_deep_are_not_called_ungrammatical(cli, jsgf, write, tmp_path):
    text = write("calls.txt", "c\na a c b b\nb\n")
    result = cli("weigh", jsgf("public <t> = c | a <t> b;"), text, "--depth", 1, "-o", tmp_path / "w.jsgf")
    assert "learned from 1 of 3 sentences; 1 need a larger --depth" in result.stderr


def test_a_models_network_is_that_model_to_every_command(cli, tmp_path):
    model = fstlm.train(["go"] * 2 + ["stop now", "stop it now", "wait"] * 6, order=2)
    for name in "m.arpa", "G.fst":
        fstlm.save(model, tmp_path / name)
        assert "this is a model" in cli("enumerate", tmp_path / name, "--limit", 3, status=1).stderr
        share = list(fstlm.sample(tmp_path / name, 20_000)).count("wait") / 20_000
        assert share == pytest.approx(10 ** model.log10_prob("wait"), abs=0.015)
    arpa, fst = (sorted(texts_of(fstlm.draw(tmp_path / name))) for name in ("m.arpa", "G.fst"))
    assert arpa == fst
