"""What people get wrong on a first day, and what they are told."""

import json
import sys
from pathlib import Path

import pytest

import fstlm

GRAMMAR = "public <main> = pay <payee> {pay} | yes {confirm};\n"


@pytest.fixture(autouse=True)
def bank(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("open.jsgf", GRAMMAR)
    write("bank.jsgf", GRAMMAR + "<payee> = alice | bob;\n")
    write("classes/payee.csv", "name;weight\r\nalice;1,5\r\nbob;0,5\r\n")
    write("calls.txt", "pay alice\nyes\npay bob please\n")
    fstlm.save(fstlm.train("calls.txt"), "m.arpa")


@pytest.mark.parametrize(
    "command",
    [
        "compile {} -o out.fst",
        "sample {}",
        "score {} calls.txt",
        "compose bank.jsgf {} -o out.fst",
        "combine bank.jsgf {} -o out.fst",
    ],
)
def test_a_state_that_is_asked_for_must_exist(cli, command):
    cli("adapt", "bank.jsgf", "-o", "s.fstlm")

    def refusal(model, state):
        return cli(*command.format(model).split(), "--state", state, status=1).stderr

    assert refusal("s.fstlm", "Confrim") == "s.fstlm: there is no state Confrim; did you mean confirm?\n"
    assert "the states are confirm, pay" in refusal("s.fstlm", "zzz")
    assert "m.arpa: expected a model for each state" in refusal("m.arpa", "confirm")
    assert not Path("out.fst").exists()
    cli(*command.format("s.fstlm").split(), "--state", "confirm")


def test_a_turn_in_a_new_state_still_gets_the_general_model():
    model = fstlm.adapt("bank.jsgf")
    in_new_state = fstlm.score(model, [{"state": "new", "ref": "yes"}])
    assert in_new_state.log10_prob == fstlm.score(model.for_state(None), ["yes"]).log10_prob


def test_a_state_is_scored_with_new_members(cli, write):
    cli("adapt", "bank.jsgf", "--classes", "classes", "-o", "s.fstlm")
    write("new/payee.txt", "carol\n")
    scored = cli("score", "s.fstlm", "--state", "pay", "--classes", "new", "--json", stdin="pay carol")
    assert json.loads(scored.stdout)["oov"] == 0


def test_tune_takes_several_models_after_one_flag(cli, write):
    hyps = [{"text": "pay please", "score": -1}, {"text": "pay alice", "score": -1.2}]
    write("dev.jsonl", "".join(json.dumps({"id": n, "ref": "pay alice", "hyps": hyps}) + "\n" for n in "abc"))
    cli("train", "bank.jsgf", "-o", "g.arpa")
    cli("tune", "dev.jsonl", "--lm", "m.arpa", "g.arpa", "-o", "one.fstlm")
    cli("tune", "dev.jsonl", "--lm", "m.arpa", "--lm", "g.arpa", "-o", "two.fstlm")
    assert Path("one.fstlm").read_bytes() == Path("two.fstlm").read_bytes()
    assert "rescore --with" in cli("rescore", "dev.jsonl", "--lm", "one.fstlm", status=1).stderr


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("compile bnak.jsgf -o g.fsg", 1, "did you mean bank.jsgf?"),
        ("compile bank.gram -o g.fsg", 1, "did you mean bank.jsgf?"),
        ("compile x.jsgf -o g.fsg", 1, "no such file or directory\n"),
        ("parse bank.jsgf yes", 1, "to give sentences, pipe them in"),
        ("compile bank.jsgf", 1, "give -o FILE, or --to FORMAT"),
        ("compile open.jsgf --classes classes -o g.fsg", 1, "--list NAME=FILE"),
        ("train calls.txt -o m.jsgf", 1, "m.jsgf: the jsgf format cannot hold a model"),
        ("train calls.txt -o m.bin", 0, "m.bin: the extension names no format, so this is arpa"),
        ("count calls.txt -o c.arpa", 2, "fstlm train makes a model"),
        ("tune calls.txt --lm m.arpa -o r.arpa", 2, "a rescorer goes in a .fstlm file"),
        ("tune calls.txt m.arpa -o r.fstlm", 2, "put --lm before it"),
        ("tune calls.txt --lm m.arpa --state pay -o r.fstlm", 2, "--state is for --export-confusions"),
        ("sample m.arpa --rule payee", 0, "--rule had no effect"),
        ("train calls.txt --list payee=classes/payee.csv", 0, "--list had no effect"),
    ],
)
def test_a_mistake_is_named(cli, command, status, message):
    assert message in cli(*command.split(), status=status).stderr


def test_options_that_one_input_uses_pass_in_silence(cli):
    assert not cli("train", "calls.txt", "open.jsgf", "--list", "payee=classes/payee.csv").stderr


def test_every_command_reads_a_numbered_fst_with_its_table(cli, write):
    write("kaldi/table.txt", "<eps> 0\nyes 1\npay 2\nalice 3\nbob 4\n")
    write("other.txt", "<eps> 0\nbob 1\nalice 2\npay 3\nyes 4\n")
    cli("compile", "bank.jsgf", "-o", "lang/G.fst", "--words", "kaldi/table.txt")
    sentences = {"yes", "pay alice", "pay bob"}
    assert "--words" in cli("enumerate", "lang/G.fst", status=1).stderr
    assert set(cli("enumerate", "lang/G.fst", "--words", "kaldi/table.txt").stdout.splitlines()) == sentences
    cli("compose", "lang/G.fst", "m.arpa", "--words", "kaldi/table.txt", "-o", "same.fst")
    assert set(fstlm.enumerate(fstlm.load("same.fst", words="kaldi/table.txt"))) == sentences
    Path("kaldi/table.txt").rename("lang/words.txt")
    cli("compose", "lang/G.fst", "m.arpa", "--words", "other.txt", "-o", "renumbered.fst")
    assert set(fstlm.enumerate(fstlm.load("renumbered.fst", words="other.txt"))) == sentences


def test_audio_is_named(cli, write):
    write("a.wav", b"RIFF\xa4\x90\0\0WAVEfmt ")
    assert "a.wav: this is audio; fstlm decode" in cli("train", "a.wav", status=1).stderr


def test_a_terminal_gets_no_binary_file(monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    with pytest.raises(fstlm.FstlmError, match="the output is a terminal"):
        fstlm.save(fstlm.train("calls.txt", classes="classes"), "-")


def test_a_list_of_files_is_not_taken_for_sentences():
    for sources in (["calls.txt", "bank.jsgf"], [Path("calls.txt")], [fstlm.load("m.arpa")] * 2):
        with pytest.raises(fstlm.FstlmError, match="an argument of its own"):
            fstlm.mix(sources)
    assert "calls.txt" in fstlm.train(["calls.txt", "open the file"]).vocabulary


def test_a_recipes_classes_fill_the_rules_that_its_grammar_lacks(write):
    recipe = write("recipe.toml", 'grammar = "open.jsgf"\nclasses = "classes"\noutputs = ["grammar.fsg"]\n')
    fstlm.build(recipe)
    (parsed,) = fstlm.parse("build/grammar.fsg", ["pay alice"])
    assert 10 ** parsed["log10_prob"] == pytest.approx(1 / 2 * 3 / 4, rel=1e-3)
    write("classes/payee.csv", "carol\n")
    fstlm.build(recipe)
    assert set(fstlm.enumerate("build/grammar.fsg")) == {"yes", "pay carol"}
