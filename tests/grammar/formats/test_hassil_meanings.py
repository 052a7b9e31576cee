"""Meanings as hassil gives them, and models with only what can be said."""

import json
import pickle
import random
import re
from pathlib import Path

import pytest

import fstlm
from fstlm.grammar.templates import with_skip_words

TEMPLATES = """
language: en
skip_words: [please, can you, "i'd like"]
intents:
  Play:
    data:
      - sentences: ["tune to {station}", "play {query}", "play {query} in [the] {area}"]
  Next:
    data:
      - sentences: ["(play|start) [the] next (song|track) [please]"]
  Mode:
    data:
      - sentences: ["mode {mode}", "greet with {@greeting}", "wave with {greeting:@how}"]
  Open:
    data:
      - sentences: ["open [the] {name}", "raise (it|{name})"]
        requires_context: {domain: [cover, lock]}
      - sentences: ["fetch {name}"]
        requires_context: {domain: {value: cover, slot: kind}}
  Switch:
    data:
      - sentences: ["switch [the] {name}"]
        excludes_context: {domain: cover}
      - sentences: ["(lamp|light)[s] off"]
        required_keywords: [Lamps]
      - sentences: ["dim [{area}] to {level}[[ ]%| percent]"]
        slots: {area: all, domain: light}
  Cancel:
    data:
      - sentences: ["cancel {query:label}[ ]timer", "wake me at {1..12:hour}:{0..59:minute}"]
lists:
  station: {values: ["St. Mary FM!", {in: jazz, out: 3}]}
  mode: {values: [{in: "off", out: false}, {in: idle, out: null}, {in: hot, out: 2.50},
    {in: nil, out: "null"}]}
  greeting: {values: [hello]}
  level: {range: {from: 20, to: 21, fractions: halves}}
  query: {wildcard: true}
  area: {values: [Hall, Living Room]}
  name:
    values:
      - {in: gate, out: gate, context: {domain: cover}}
      - {in: fan, out: fan, context: {domain: fan}}
      - radio
"""
SENTENCES = """
tune to St. Mary FM | Tune to st mary fm? | tune to jazz | play next song | play Abba in the hall
play Abba in the garden | can you play Please Please Me | mode off | mode Idle | mode hot | mode nil
greet with hello | wave with hello | open the gate | open the fan | open radio | raise it | raise gate
fetch gate | switch the gate | switch the fan | switch radio | lamps off | lamp off | lights off
dim to 20% | dim to 20,5 % | dim living-room to twenty-one percent | dim hall to 22% | dim to 20percent
cancel Pizzatimer | cancel hard egg timer | cancel timer | wake me at 7:05 | wake me at 75
please open, please, the gate! | I’d like open gate | please | open gate,please
"""


@pytest.fixture(autouse=True)
def theirs(library):
    return library("hassil")


def their_meaning(found):
    def as_text(value):
        return value if isinstance(value, str) else json.dumps(value).removesuffix(".0")

    return found and ([found.intent.name], {name: as_text(one.value) for name, one in found.entities.items()})


def meanings(grammar, *sentences):
    return [
        (one["tags"], one["slots"]) if one["accepted"] else None for one in fstlm.parse(grammar, sentences)
    ]


@pytest.mark.parametrize("sentence", re.split(r" \| |\n", SENTENCES.strip()))
def test_the_meaning_is_hassils(theirs, library, sentence):
    intents = theirs.Intents.from_dict(library("yaml").safe_load(TEMPLATES))
    expected = their_meaning(theirs.recognize_best(sentence, intents, best_slot_name="name"))
    assert meanings(fstlm.loads(TEMPLATES), sentence) == [expected]


def test_only_possible_sentences_that_can_be_said_reach_a_network():
    grammar = fstlm.loads(TEMPLATES)
    opening = {"open gate", "open the gate", "raise gate", "fetch gate"}
    assert set(fstlm.enumerate(grammar.rooted_at("Open"))) == opening
    switching = set(fstlm.enumerate(grammar.rooted_at("Switch")))
    assert {"lamps off", "switch fan", "switch radio", "dim to twenty percent", "dim to twenty"} <= switching
    assert not {"lamp off", "lights off", "switch gate"} & switching
    assert not re.search(r"[\d%:!.]", " ".join(fstlm.train(grammar).vocabulary.words))


def test_spans_count_the_words_as_they_were_typed():
    (parse,) = fstlm.parse(fstlm.loads(TEMPLATES), ["please , dim Living Room to 20%"])
    assert parse["text"] == "please , dim Living Room to 20%"
    assert [tuple(span.values()) for span in parse["spans"] if span["start"] < span["end"]] == [
        ("area", "Living Room", 3, 5),
        ("level", "20", 6, 7),
    ]


def test_a_recognizer_may_hear_skip_words():
    network = fstlm.compile(with_skip_words(fstlm.loads(TEMPLATES)))
    assert [bool(one) for one in meanings(network, "can you please open gate", "please")] == [True, False]


def test_it_can_be_pickled_before_it_is_joined():
    grammar = pickle.loads(pickle.dumps(fstlm.loads(TEMPLATES)))
    assert meanings(grammar, "raise gate") == [(["Open"], {"name": "gate"})]
    assert "raise gate" in fstlm.enumerate(grammar.rooted_at("Open"))


@pytest.mark.parametrize("seed", range(20))
def test_templates_and_their_network_give_the_same_probabilities(seed):
    rng = random.Random(seed)

    def template(depth):
        if not depth:
            return rng.choice(["a", "b", "c ", " d", "e f", " {n} "])
        return rng.choice(["{}{}", "({}|{})", "[{}]{}", "({};{})"]).format(
            template(depth - 1), template(depth - 1)
        )

    intents = {name: {"data": [{"sentences": [f"x{template(2)}", f"y {template(3)}"]}]} for name in "AB"}
    grammar = fstlm.loads(json.dumps({"intents": intents, "lists": {"n": {"values": ["one", "two three"]}}}))
    sentences = list(fstlm.sample(grammar, 30))
    direct, compiled = (
        [one["log10_prob"] for one in fstlm.parse(source, sentences)]
        for source in (grammar, fstlm.compile(grammar))
    )
    assert direct == pytest.approx(compiled, abs=1e-3)


def test_a_lists_further_columns_are_its_context(cli, write):
    grammar = write("home.yaml", TEMPLATES)
    names = write("names.csv", "Name;Domain\nFront Door;Lock\nDesk Lamp;light\nOld Thing;\n")
    result = cli("enumerate", grammar, "--rule", "Open", "--list", f"name={names}")
    assert set(result.stdout.splitlines()) == {"open Front Door", "open the Front Door", "raise Front Door"}
    assert "left out" not in result.stderr
    rows = [{"name": "Front Door", "domain": "lock"}, {"name": "Desk Lamp", "domain": "light"}]
    found = meanings(fstlm.load(grammar, lists={"name": rows}), "open front door", "open desk lamp")
    assert found == [(["Open"], {"name": "Front Door"}), None]


def test_context_that_no_list_has_is_left_to_the_caller():
    block = {"sentences": ["start {name}"], "requires_context": {"domain": "fan", "area": {"slot": True}}}
    grammar = fstlm.loads(json.dumps({"intents": {"On": {"data": [block]}}}), lists={"name": ["Desk Lamp"]})
    assert meanings(grammar, "start desk lamp") == [(["On"], {"name": "Desk Lamp"})]


def test_files_and_folders_merge(cli, write, tmp_path):
    base = write("base.yaml", TEMPLATES + "expansion_rules: {the: (the|my)}\n")
    (tmp_path / "custom").mkdir()
    write("custom/a.yaml", "intents: {Feed: {data: [{sentences: ['feed <the> cat in {area}']}]}}")
    write("custom/b.yaml", "lists: {area: {values: [Yard]}}\nintents: {Next: {data: [{sentences: [skip]}]}}")
    grammar = fstlm.load(base, merge=tmp_path / "custom")
    found = meanings(grammar, "feed my cat in yard", "feed the cat in hall", "skip", "start next song")
    assert [tags for tags, _ in found] == [["Feed"], ["Feed"], ["Next"], ["Next"]]
    assert "skip\n" in cli("enumerate", base, "--merge", tmp_path / "custom/b.yaml", "--rule", "Next").stdout
    with pytest.raises(fstlm.FstlmError, match=r"bad.yaml:2: the brackets"):
        fstlm.load(base, merge=[write("bad.yaml", "intents:\n  B: {data: [{sentences: ['(so']}]}")])
    with pytest.raises(fstlm.FstlmError, match="only Home Assistant's templates"):
        fstlm.load(write("a.jsgf", "public <a> = b;"), merge=base)


CHINESE = """
language: zh-CN
settings: {ignore_whitespace: true}
skip_words: [麻烦]
intents:
  Off: {data: [{sentences: ["关闭{area}[的]风扇"]}]}
  Wait: {data: [{sentences: ["等{32..32:seconds}秒"]}]}
  Play: {data: [{sentences: ["播放{song}"]}]}
lists: {area: {values: [书房]}, song: {wildcard: true}}
"""


def test_chinese_is_parsed_with_spaces_or_without():
    grammar = fstlm.loads(CHINESE)
    found = meanings(grammar, "关闭书房的风扇", "关 闭 书 房 的 风 扇", "麻烦关闭 书房 风扇。")
    assert found == [(["Off"], {"area": "书房"})] * 3
    assert meanings(grammar, "等32秒", "等三十二秒", "等叁拾贰秒") == [(["Wait"], {"seconds": "32"})] * 3
    assert [slots["song"] for _, slots in meanings(grammar, "播放Let It Be", "播 放 茉 莉 花")] == [
        "Let It Be",
        "茉莉花",
    ]
    assert list(fstlm.enumerate(grammar.rooted_at("Wait"))) == ["等 三 十 二 秒"]


def test_a_sentence_past_the_limit_is_refused():
    with pytest.raises(fstlm.FstlmError, match="limit for templates"):
        meanings(fstlm.loads(TEMPLATES), "play " * 500)


def test_home_assistants_german_has_only_words_that_can_be_said(library):
    path = Path(library("home_assistant_intents").__file__).parent / "data/de.json"
    names = {"name": [{"name": "Stehlampe", "domain": "light"}], "area": ["Flur"], "floor": ["Keller"]}
    words = fstlm.compile(fstlm.load(path, lists=names)).vocabulary.words[3:]
    assert len(words) > 900
    assert [word for word in words if not word.replace("-", "").isalpha()] == []
