"""Pynini's own FSTs and archives as grammars."""

import math
import random
from collections import defaultdict

import pynini
import pytest
from pynini.export import export

import fstlm
from fstlm import FstlmError, Network
from fstlm.text.reading import PLAIN
from fstlm.wfst.formats import far, fst, fst_text
from tests.wfst.samples import paths, probabilities

PIECES = ["a", "bc", " ", " d", "é ", "灯", "", "  "]
LIGHTS = pynini.union("lights on", "lights off")


def random_fst(rng, token_type, depth=3):
    if not depth:
        return pynini.accep(rng.choice(PIECES), rng.choice([0, 0.5, 2]), token_type=token_type)
    left, right = (random_fst(rng, token_type, depth - 1) for _ in range(2))
    return rng.choice([left | right, left + right, left + right.ques])


def saved(machine, path):
    machine.write(str(path))
    return path


def archive(path, **rules):
    exporter = export.Exporter(str(path))
    for name, rule in rules.items():
        exporter[name] = rule
    exporter.close()
    return path


@pytest.mark.parametrize("token_type", ["byte", "utf8"])
def test_each_path_keeps_its_words_and_weight(token_type):
    for seed in range(60):
        machine, expected = random_fst(random.Random(seed), token_type), defaultdict(float)
        for text, _, weight in machine.paths(token_type, token_type).items():
            expected[" ".join(text.split())] += math.exp(-float(weight))
        assert probabilities(Network.from_fst(machine), 20) == pytest.approx(expected, rel=1e-5), seed


def test_loops_between_words():
    digit = pynini.union("one", pynini.accep("two", 1))
    found = paths(Network.from_fst(digit + (" " + digit).star), 2)
    assert found == {"one": [0], "two": [1], "one one": [0], "one two": [1], "two one": [1], "two two": [2]}
    optional = Network.from_fst("go" + pynini.accep(" on").ques.star)
    assert list(fstlm.enumerate(optional, max_words=3)) == ["go", "go on", "go on on"]


def test_lists_in_a_row_are_not_multiplied_out():
    words = [f"w{number}" for number in range(300)]
    for before, after in ((" ", ""), ("", " ")):
        machine = pynini.union(*(word + before for word in words)) + pynini.union(*(after + w for w in words))
        assert Network.from_fst(machine).arc_count < 10 * len(words)


@pytest.mark.parametrize(
    ("machine", "message"),
    [
        ("dial " + pynini.union(*"0123456789").plus, "infinitely many words"),
        (pynini.union(*"0123456789").optimize() ** 9, "over 1,000,000 words"),
        (pynini.accep("fly to [city]"), "pynini.escape"),
        (pynini.cross("two", "2"), "--side input or --side output"),
        (pynini.Fst(), "empty"),
    ],
)
def test_what_is_no_grammar_is_refused(machine, message):
    with pytest.raises(FstlmError, match=message):
        Network.from_fst(machine)


def test_either_side_can_be_asked_for():
    machine = "set " + pynini.cross("two", "2")
    assert set(paths(Network.from_fst(machine, side="input"))) == {"set two"}
    assert set(paths(Network.from_fst(machine, side="output"))) == {"set 2"}


def test_a_lexicon_beside_words_txt_is_not_read_by_its_phones(write):
    write("words.txt", "<eps> 0\ngo 1\nhome 2\nstop 3\n")
    path = write("L.fst.txt", "0 1 2 1\n1 2 3 0\n2\n")
    with pytest.raises(FstlmError, match="--side"):
        fst_text.read(path, PLAIN)
    assert set(paths(fst_text.read(path, PLAIN, side="output"))) == {"go"}


def test_a_file_of_characters_is_told_from_one_of_ids(write, tmp_path):
    path = saved(LIGHTS, tmp_path / "g.fst")
    write("words.txt", "<eps> 0\ngo 1\n")
    assert set(paths(fst.read(path, PLAIN))) == {"lights on", "lights off"}
    words = write("words.txt", "<eps> 0\n" + "".join(f"w{label} {label}\n" for label in range(1, 200)))
    with pytest.raises(FstlmError, match="could be characters, or ids"):
        fst.read(path, PLAIN)
    assert "lights on" in paths(fst.read(path, PLAIN, token_type="byte"))
    assert set(paths(fst.read(saved(pynini.accep("a"), path), PLAIN, words))) == {"w97"}
    words.unlink()
    with pytest.raises(FstlmError, match="--token-type"):
        fst.read(saved(pynini.accep("是", token_type="utf8"), path), PLAIN)
    assert set(paths(fst.read(path, PLAIN, token_type="utf8"))) == {"是"}


def test_rules_of_an_archive(tmp_path):
    path = archive(tmp_path / "g.far", LIGHTS=LIGHTS, YES=pynini.accep("yes"))
    assert set(paths(far.read(path, PLAIN, rules=["YES"]))) == {"yes"}
    assert set(paths(far.read(path, PLAIN, rules=["YES", "LIGHTS"]))) == {"yes", "lights on", "lights off"}
    with pytest.raises(FstlmError, match="--rule among LIGHTS, YES"):
        far.read(path, PLAIN)
    with pytest.raises(FstlmError, match="did you mean LIGHTS"):
        far.read(path, PLAIN, rules=["light"])


def test_thrax_tables_of_characters_and_of_generated_symbols_are_passed_over(tmp_path):
    table, rule = pynini.SymbolTable("**Byte symbols"), LIGHTS.copy()
    for label in range(128):
        table.add_symbol(chr(label) if label > 32 else f"<{label}>", label)
    rule.set_input_symbols(table).set_output_symbols(table)
    path = archive(tmp_path / "g.far", **{"*StringFstSymbolTable": pynini.Fst(), "LIGHTS": rule})
    assert set(paths(far.read(path, PLAIN))) == {"lights on", "lights off"}


def test_a_damaged_archive_gets_a_message(write, tmp_path):
    data = archive(tmp_path / "g.far", A=pynini.accep("a"), B=pynini.accep("b")).read_bytes()
    for size in range(len(data)):
        with pytest.raises(FstlmError):
            far.read(write("cut.far", data[:size]), PLAIN, rules=["B"])


def test_the_table_for_an_output_does_not_turn_characters_into_ids(cli, write, tmp_path):
    listed = ["<eps>", "lights", "on", "off", *(f"w{number}" for number in range(200))]
    words = write("lang/words.txt", "".join(f"{word} {label}\n" for label, word in enumerate(listed)))
    cli("compile", saved(LIGHTS, tmp_path / "g.fst"), "--words", words, "-o", tmp_path / "lang" / "G.fst")
    assert set(paths(fstlm.load(tmp_path / "lang" / "G.fst"))) == {"lights on", "lights off"}
