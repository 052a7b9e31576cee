import pytest

import fstlm
from fstlm import FstlmError

HOME = """context:
  expressions:
    switch:
      - "(@polite) [turn, switch] $state:state (the, $room:room) lights"
    set:
      - I want $pv.Percent:level on the $pv.TwoDigitOrdinal:floor floor
      - room $pv.Alphabetic:wing $pv.TwoDigitInteger:number
  slots:
    state: [on, off]
    room:
      - Living Room
      - hall
  macros:
    polite: [please, could you]
"""


def meaning(grammar, sentence):
    [parse] = fstlm.parse(grammar, [sentence])
    return (*parse["tags"], parse["slots"]) if parse["accepted"] else None


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("turn on lights", ("switch", {"state": "on"})),
        ("could you switch off living room lights", ("switch", {"state": "off", "room": "Living Room"})),
        ("turn on the hall lights", None),
        ("on lights", None),
        ("i want forty percent on the twenty second floor", ("set", {"level": "40%", "floor": "22nd"})),
        ("room b ninety nine", ("set", {"wing": "b", "number": "99"})),
    ],
)
def test_intents_and_slots(write, sentence, expected):
    assert meaning(write("home.yml", HOME), sentence) == expected


def test_a_list_takes_the_place_of_a_slot_type():
    grammar = fstlm.loads(HOME, lists={"room": ["den"]})
    assert meaning(grammar, "turn on den lights") == ("switch", {"state": "on", "room": "den"})
    assert meaning(grammar, "turn on hall lights") is None


def test_the_coffee_maker_is_its_jsgf(shared, tmp_path):
    import pynini

    rhino, jsgf = (fstlm.load(shared / "data/coffee" / name) for name in ("coffee_maker.yaml", "coffee.jsgf"))
    languages = []
    for grammar in (rhino, jsgf):
        fstlm.save(grammar, tmp_path / "g.fst", words=tmp_path / "words.txt")
        unweighted = pynini.arcmap(pynini.Fst.read(str(tmp_path / "g.fst")), map_type="rmweight")
        languages.append(pynini.determinize(unweighted.rmepsilon()))
    assert pynini.equivalent(*languages)
    samples = list(fstlm.sample(jsgf, 2000, tags=True))
    parses = fstlm.parse(rhino, [sample["text"] for sample in samples])
    assert [parse["slots"] for parse in parses] == [sample["slots"] for sample in samples]
    assert all("coffeeDrink" in sample["slots"] for sample in samples)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('["go [a, b"]', r":3:18: expected '\]'"),
        ('["go $room"]', r"\$type:name"),
        ('["go [a,]"]', "cannot be empty"),
        ('["go $room:x"]', "--list room=FILE"),
        ('["go @x"]', "@x is not defined"),
        ('["$pv.Percnt:x"]', r"did you mean pv\.Percent"),
        ("\n      - [a, b] c", "in quotes"),
        ("\n      - [a, b]", ":4:9: expected some words"),
        ("[a]\n    a: [b]", "already defined"),
        ("[a]\n  slot: {}", "did you mean slots"),
        ("[" * 300, "nested too deeply"),
        (f"[&x {'a ' * 1000}{', *x' * 1000}]", "aliases"),
    ],
)
def test_faults_get_messages(write, lines, message):
    with pytest.raises(FstlmError, match=message):
        fstlm.compile(write("c.yml", f"context:\n  expressions:\n    a: {lines}\n"))
