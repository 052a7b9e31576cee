"""Inputs and options that could be passed over, or taken for something else, without a word."""

from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def folder(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("calls.txt", "call mom\nstop\n")


@pytest.mark.parametrize(
    ("command", "option"),
    [
        ("train calls.txt --vocab a.txt --vocab=b.txt -o m.arpa", "--vocab"),
        ("train calls.txt --classes a --classes b -o m.arpa", "--classes"),
        ("train calls.txt -o m.arpa --output m.fst", "--output"),
        ("wer calls.txt --ref a.txt --ref b.txt", "--ref"),
    ],
)
def test_a_second_file_for_one_option_is_refused(cli, command, option):
    assert f"{option} is given more than once" in cli(*command.split(), status=2).stderr


def test_the_name_of_a_folder_does_not_become_a_file(cli):
    assert "it names a folder" in cli("train", "calls.txt", "--to", "arpa", "-o", "lm/", status=1).stderr
    assert not Path("lm").exists()


def test_timed_words_are_not_scored_as_sentences(cli, write):
    write("heard.ctm", "u1 1 0.0 0.3 call\nu2 1 0.0 0.4 stop\n")
    assert "this is a CTM file" in cli("wer", "heard.ctm", "--ref", "calls.txt", status=1).stderr


@pytest.mark.parametrize("name", ["cities.json", "cities.txt"])
def test_a_slot_list_may_be_a_json_array(cli, write, name):
    write("trip.jsgf", "public <trip> = to <city>;\n")
    write(name, '[\n  "new york",\n  "k\\u00f6ln"\n]\n')
    assert cli("enumerate", "trip.jsgf", "--list", f"city={name}").stdout == "to köln\nto new york\n"


@pytest.mark.parametrize(("content", "cause"), [('{"rome": 3}', "not a list of"), ('["rome",', "not JSON")])
def test_other_json_is_no_slot_list(cli, write, content, cause):
    write("trip.jsgf", "public <trip> = to <city>;\n")
    write("cities.json", content)
    assert cause in cli("enumerate", "trip.jsgf", "--list", "city=cities.json", status=1).stderr


def test_two_labeled_sentences_are_not_weighted(cli, write):
    write("labeled.tsv", "go home\t0\nstop\t1\n")
    assert "could be weights or labels" in cli("count", "labeled.tsv", status=1).stderr


@pytest.mark.parametrize("flags", [[], ["--lower"]])
@pytest.mark.parametrize(
    "dictionary",
    [
        ";;; two words\ncall K AO1 L\nmom M AA1 M\nmom(2) M AH1 M\n",
        "<unk> SPN\ncall 1.0 K AO L\nmom M AA M\n",
    ],
)
def test_the_phones_of_a_dictionary_are_not_words(cli, write, dictionary, flags):
    cli("train", "calls.txt", "--vocab", write("lexicon.txt", dictionary), *flags, "-o", "m.arpa")
    assert cli("vocab", "m.arpa").stdout == "call\nmom\n"


def test_sentences_under_another_name_than_ref(cli, write):
    write("said.jsonl", '{"text": "stop"}\n')
    assert cli("count", "said.jsonl", status=1).stderr.startswith("said.jsonl:1: no turn has a ref; put")


@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("said.trn", "call mom (u1)\nstop (u2)\n", []),
        ("said.transcription", "<s> call mom </s> (u1)\n<s> stop </s> (u2)\n", []),
        ("labels", '#!MLF!#\n"*/u1.lab"\ncall\nmom\n.\n"*/u2.lab"\nstop\n.\n', []),
        ("text", "u1 call mom\nu2 stop\n", ["--from", "kaldi-text"]),
    ],
)
def test_a_transcript_is_counted_without_its_ids(cli, write, name, content, flags):
    assert cli("count", write(name, content), *flags).stdout == cli("count", "calls.txt").stdout


def test_wer_and_choose_take_the_table_of_a_lattice(cli, write):
    write("lat.txt", "u1\n0 1 2 1,1,\n1 2 1 1,1,\n2\n")
    write("lang/table.txt", "<eps> 0\nmom 1\ncall 2\n")
    write("said.trn", "call mom (u1)\n")
    assert (
        '"errors": 0'
        in cli("wer", "lat.txt", "--ref", "said.trn", "--words", "lang/table.txt", "--json").stdout
    )
    assert "call mom" in cli("choose", "lat.txt", "lat.txt", "--words", "lang/table.txt").stdout


@pytest.mark.parametrize("ids", [("utt1", "utt2"), ("ann_07", "bob_12"), ("84-121-0003", "84-121-0004")])
def test_ids_do_not_become_words_unasked(cli, write, ids):
    write("text", "{} call mom\n{} stop\n".format(*ids))
    assert "--from kaldi-text" in cli("count", "text", status=1).stderr
    assert ids[0] in cli("count", "text", "--from", "text").stdout


def test_the_members_of_a_class_may_look_like_ids(cli, write):
    write("classes/flight.txt", "ba2490 outbound\nba2491 inbound\n")
    assert "$flight" in cli("count", "-", "--classes", "classes", stdin="book ba2490 outbound\n").stdout


def test_confusions_are_not_exported_as_a_model(cli):
    command = "tune dev.jsonl --confusions dev.jsonl -o r.fstlm --export-confusions c.fstlm"
    assert "a table (.tsv) or a transducer" in cli(*command.split(), status=2).stderr
