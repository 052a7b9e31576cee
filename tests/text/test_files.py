"""Output is whole or is a failure, and it never takes the place of an input."""

import os
import resource
import signal
import subprocess
import sys
import time

import pytest

from fstlm import FstlmError
from fstlm.text import files

FSTLM = [sys.executable, "-m", "fstlm"]
UNBUFFERED = os.environ | {"PYTHONUNBUFFERED": "1"}


@pytest.fixture
def grammar(write):
    return write("g.jsgf", "public <g> = call home;")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_short_write_at_a_size_limit_is_a_failure(grammar, tmp_path):
    with open(tmp_path / "out.txt", "wb") as out:
        ended = subprocess.run(
            [*FSTLM, "sample", grammar, "-n", "10000"],
            stdout=out,
            stderr=subprocess.PIPE,
            env=UNBUFFERED | {"PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_480, 20_480)),
        )
    assert (ended.returncode, ended.stderr) == (1, b"<stdout>: cannot be written: file too large\n")


def test_a_stop_and_resume_on_a_full_pipe_loses_nothing(grammar):
    command = [*FSTLM, "sample", grammar, "-n", "100000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=UNBUFFERED) as process:
        first = process.stdout.read(1)
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        process.send_signal(signal.SIGCONT)
        assert (first + process.stdout.read()).count(b"call home\n") == 100_000


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "link"])
def test_standard_output_by_name_is_appended_to(grammar, write, tmp_path, name):
    (tmp_path / "link").symlink_to("/dev/stdout")
    with open(write("log.txt", "before\n"), "ab") as log:
        subprocess.run([*FSTLM, "sample", grammar, "-n", "1", "-o", tmp_path / name], stdout=log, check=True)
    assert (tmp_path / "log.txt").read_text() == "before\ncall home\n"


def test_a_protected_file_is_not_replaced(cli, grammar, write):
    (kept := write("kept.txt", "mine")).chmod(0o444)
    assert "write-protected" in cli("sample", grammar, "-o", kept, status=1).stderr
    with pytest.raises(FstlmError, match="write-protected"):
        files.write(kept, ["other"])
    assert kept.read_text() == "mine"


def test_a_link_is_written_through_and_the_mode_is_kept(write, tmp_path):
    (target := write("target.txt", "old")).chmod(0o640)
    (tmp_path / "link").symlink_to(target)
    with files.guarded():
        files.write(tmp_path / "link", ["new"])
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o640)


def test_a_hangup_that_nohup_ignores_is_ignored(grammar, tmp_path):
    command = [*FSTLM, "sample", grammar, "-n", "3000000", "-o", tmp_path / "out" / "corpus.txt"]
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)) as run:
        while run.poll() is None and not (tmp_path / "out").exists():
            time.sleep(0.005)
        run.send_signal(signal.SIGHUP)
    assert run.returncode == 0 and (tmp_path / "out" / "corpus.txt").stat().st_size == 30_000_000


@pytest.mark.parametrize(
    "arguments",
    [
        "compile tagged.arpa --classes classes -o old.arpa --write-classes classes/",
        "compile tagged.arpa --classes classes -o old.arpa --write-classes classes/city.txt",
        "compile tagged.arpa --classes classes -o new.arpa --write-classes link",
        "compile tagged.arpa --classes classes -o classes/city.txt",
        "compile tagged.arpa --classes classes -o m.lmctl --dictionary m.lmctl.dict",
        "sample g.jsgf --list city=classes/city.txt -o link",
    ],
)
def test_a_side_output_does_not_replace_an_input(cli, write, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    cli("train", write("t.txt", "to $city\nto $city at $hour\n"), "-o", "tagged.arpa")
    write("g.jsgf", "public <g> = to <city>;")
    write("old.arpa", "an earlier model")
    write("m.lmctl.dict", "".join(f"{word} AH\n" for word in ["to", "oslo", "rome", "at", "noon", "spare"]))
    (tmp_path / "link").symlink_to(write("classes/city.txt", "oslo\nrome\n"))
    cli("compile", write("hour.jsgf", "public <hour> = noon;"), "-o", "classes/hour.fst")
    before = contents(tmp_path)
    ended = subprocess.run([*FSTLM, *arguments.split()], capture_output=True, text=True)
    assert ended.returncode and "write the result to another file" in ended.stderr
    assert contents(tmp_path) == before


def test_a_redirected_stream_is_its_file(write):
    text = write("t.txt", "go home\n")
    with open(text, "rb") as given:
        ended = subprocess.run([*FSTLM, "train", "-", "-o", text], stdin=given, stderr=subprocess.PIPE)
    assert ended.returncode == 1 and b"both read and written" in ended.stderr
    with open(text, "ab") as appended:
        assert subprocess.run([*FSTLM, "vocab", text], stdout=appended).returncode == 1
    assert text.read_text() == "go home\n"


@pytest.mark.parametrize("reads_first", [True, False])
def test_a_clash_in_either_order_leaves_every_file_as_it_was(write, tmp_path, reads_first):
    source, output = write("source", "input"), write("output", "old")
    os.link(source, tmp_path / "alias")
    before = contents(tmp_path)
    steps = [lambda: files.read_bytes(source), lambda: files.write(tmp_path / "alias", ["lost"])]
    with pytest.raises(FstlmError, match="both read and written"), files.guarded():
        files.write(output, ["new"])
        files.write(tmp_path / "fresh", ["new"])
        for step in steps if reads_first else reversed(steps):
            step()
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["old", "new"])
def test_two_outputs_do_not_share_a_file(write, tmp_path, name):
    write("old", "")
    with pytest.raises(FstlmError, match="two outputs"), files.guarded():
        files.write(tmp_path / name, ["one"])
        files.write(tmp_path / name, ["other"])


def test_a_command_reads_back_what_it_made_or_updated(write, tmp_path):
    table = write("words.txt", "a")
    with files.guarded():
        files.write(tmp_path / "fresh", ["b"])
        for _ in range(2):
            files.write(table, [files.read_bytes(table), files.read_bytes(tmp_path / "fresh")], update=True)
        assert table.read_text() == "a"
    assert contents(tmp_path) == {table: b"abb", tmp_path / "fresh": b"b"}


def test_a_symbol_table_does_not_replace_a_named_input(cli, write, tmp_path):
    write("words.txt", "someone's notes\n")
    text = write("G.words.txt", "go home\n")
    assert "both read and written" in cli("train", text, "-o", tmp_path / "G.fst", status=1).stderr
    assert text.read_text() == "go home\n" and not (tmp_path / "G.fst").exists()


def test_findings_are_kept_though_the_status_is_1(cli, write, tmp_path):
    cli("check", write("g.jsgf", "public <g> = <absent>;"), "-o", write("found.txt", "old"), status=1)
    assert "absent" in (tmp_path / "found.txt").read_text()
