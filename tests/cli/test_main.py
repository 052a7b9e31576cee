import ast
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import click
import pytest

import fstlm
from fstlm.cli.main import main

COMMANDS = main.list_commands(click.Context(main))
FSTLM = [sys.executable, "-m", "fstlm"]


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_a_verb_and_an_example(cli, name):
    assert callable(getattr(fstlm, name))
    assert f"  fstlm {name} " in cli(name, "--help").stdout.split("Example:")[1]


def test_type_checkers_see_the_names_that_are_imported_lazily():
    stub = ast.parse(Path(fstlm.__file__).with_suffix(".pyi").read_text())
    imports = [node for node in stub.body if isinstance(node, ast.ImportFrom)]
    exported = {name.asname: node.module for node in imports for name in node.names}
    assert exported == {name: f"fstlm.{module}" for name, module in fstlm._MODULES.items()}


@pytest.mark.parametrize(("typed", "meant"), [("trian", "train"), ("WER", "wer"), ("ppl", "score")])
def test_a_mistyped_command_gets_a_suggestion(cli, typed, meant):
    assert f"there is no command {typed}; did you mean {meant}?" in cli(typed, "x", status=2).stderr


def test_an_unforeseen_exception_is_one_line_unless_the_traceback_is_asked_for():
    broken = "import fstlm, fstlm.cli.main as cli; fstlm.init = lambda _: int('x\\ny' * 500); cli.run()"

    def run(traceback):
        environment = os.environ | {"FSTLM_TRACEBACK": traceback}
        return subprocess.run([sys.executable, "-c", broken, "init"], env=environment, capture_output=True)

    quiet = run("")
    (line,) = quiet.stderr.splitlines()
    assert quiet.returncode == 70 and b"ValueError" in line and b"please report it" in line
    assert b"Traceback" in run("1").stderr


def test_help_imports_nothing_heavy():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *FSTLM[1:], "--help"], capture_output=True, text=True
    )
    assert "Make n-gram models:" in result.stdout
    assert not {"numpy", "pyarrow", "pynini", "rich"} & set(result.stderr.split())


def test_bad_usage_and_bad_input_have_their_own_status(cli, tmp_path):
    cli("train", status=2)
    assert (
        "absent.txt: cannot be read: no such file" in cli("train", tmp_path / "absent.txt", status=1).stderr
    )


def test_an_output_does_not_replace_an_input(cli, write):
    imported = write("b.jsgf", "#JSGF V1.0;\ngrammar b;\npublic <b> = go;")
    grammar = write("a.jsgf", "#JSGF V1.0;\ngrammar a;\nimport <b.*>;\npublic <a> = <b> home;")
    before = grammar.read_text(), imported.read_text()
    assert "also an input" in cli("compile", grammar, "-o", grammar, status=2).stderr
    assert "both read and written" in cli("compile", grammar, "-o", imported, status=1).stderr
    assert (grammar.read_text(), imported.read_text()) == before


def test_inputs_that_disagree_in_case_stop(cli, write):
    grammar, text = write("g.ebnf", "( GO HOME | STOP )"), write("t.txt", "go home\nstop\n")
    assert "upper case" in cli("train", grammar, text, status=1).stderr
    assert "GO" not in cli("train", grammar, text, "--lower").stdout


def test_a_pipe_is_recognized_by_its_content(cli):
    model = cli("train", "-", stdin="public <g> = go home;").stdout
    assert "\tgo home" in model
    assert cli("compile", "-", "--to", "arpa", stdin=model).stdout == model


def test_a_closed_pipe_is_quiet(write):
    grammar = write("g.jsgf", "public <g> = go home;")
    command = [*FSTLM, "sample", grammar, "-n", "10000000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"go home\n"
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_gets_a_message(cli, write):
    assert "no space left" in cli("train", write("t.txt", "go home"), "-o", "/dev/full", status=1).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_command_leaves_no_file(write, tmp_path, number):
    grammar, folder = write("g.jsgf", "public <g> = go home;"), tmp_path / "out"
    command = [*FSTLM, "sample", grammar, "-n", "1000000000", "-o", folder / "corpus.txt"]
    restore = lambda: signal.signal(number, signal.SIG_DFL)  # noqa: E731  (a background shell ignores it)
    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=restore) as process:
        while process.poll() is None and not any(file.stat().st_size for file in folder.glob("*")):
            time.sleep(0.01)
        process.send_signal(number)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode != 0
    assert not list(folder.iterdir())
