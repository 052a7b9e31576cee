import json
from collections import Counter

import pytest

import fstlm
from fstlm import FstlmError
from fstlm.api.classes import as_classes
from fstlm.dialogue.prompts import StateTable, generalized

CLASSES = {"city": ["Boston", "New York", "St. Louis"]}
ANSWERS = {
    "Where would you like to go?": "denver",
    "Which city?": "denver",
    "When would you like to go?": "tomorrow",
    "You said Boston, is that right?": "yes",
    "You said New York, is that right?": "yes",
}
TURNS = [{"prompt": prompt, "ref": ref} for prompt, ref in ANSWERS.items()] * 20


def test_generalizing():
    prompts = ["=To St. Louis at 10:30, for $1 200?", "NEW YORK to  boston!"]
    expected = ["to $city at $number for $number", "$city to $city"]
    assert generalized(prompts, as_classes(CLASSES)) == expected
    assert generalized(expected, as_classes(CLASSES)) == expected


def test_answers_outweigh_wording():
    table = fstlm.states(TURNS, classes=CLASSES)
    where, which, when, boston, new_york = map(table.state_of, ANSWERS)
    assert where == which and boston == new_york and len({where, when, boston}) == 3


def test_wording_alone_without_answers():
    table = fstlm.states([{"prompt": prompt} for prompt in ANSWERS], n=3)
    where, which, when, boston, new_york = map(table.state_of, ANSWERS)
    assert where == when and boston == new_york and len({where, which, boston}) == 3


@pytest.mark.parametrize(("wanted", "found"), [(1, 1), (2, 2), (4, 4), (9, 4)])
def test_the_number_of_states(wanted, found):
    assert len(fstlm.states(TURNS, classes=CLASSES, n=wanted).states) == found


def test_a_new_prompt_finds_the_nearest_state_or_none():
    table = fstlm.states(TURNS, classes=CLASSES)
    assert table.state_of("So Paris, is that right?") == table.state_of("You said Boston, is that right?")
    assert table.state_of("Goodbye.") is None


def test_an_edited_table_is_read_back(write, cli, tmp_path):
    fstlm.save(TURNS, turns := tmp_path / "t.jsonl")
    cli("states", turns, "-o", table := tmp_path / "states.csv")
    assert StateTable.read(table).prompts == fstlm.states(TURNS).prompts
    edited = write(
        "e.csv",
        "Our states\n\nPrompt;State\nWhich city?;city\nwhere would you like to go;city\n"
        "when would you like to go;\nIs that right?;confirm\n",
    )
    lines = cli("states", turns, "--apply", edited).stdout.splitlines()
    assert [json.loads(line).get("state") for line in lines[:5]] == [
        "city",
        "city",
        None,
        "confirm",
        "confirm",
    ]
    cli("adapt", turns, "--states", edited, "-o", tmp_path / "m.fstlm")
    assert fstlm.load(tmp_path / "m.fstlm").states == ("city", "confirm")
    assert "<confirm> = yes;" in cli("induce", turns, "--states", edited).stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("state\tprompt\na\tHi!\nb\thi\n", "t.tsv:3: the prompt 'hi' is in both a and b"),
        ("a\tb\n", "not a table"),
    ],
)
def test_a_wrong_table(text, message, write):
    with pytest.raises(FstlmError, match=message):
        StateTable.read(write("t.tsv", text))


def test_dstc2_states_are_found_again(shared):
    folder = shared / "data/dstc2"
    table, dev = (
        fstlm.states(folder / "train.jsonl", classes=folder / "classes"),
        fstlm.load(folder / "dev.jsonl"),
    )
    pairs = Counter((found.state, turn.state) for found, turn in zip(table.apply(dev), dev))
    commonest = sum(max(count for (own, _), count in pairs.items() if own == state) for state in table.states)
    assert len(table.states) <= 15 and commonest > 0.9 * len(dev)
