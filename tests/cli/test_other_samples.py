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
