"""Runs the examples of the README and of each page under docs/, in order, in an empty folder.

A block marked `file=NAME` is saved. In a `console` block each `$` line is run, and the lines below it are its
output, where `...` stands for anything. A `python` block is run.
"""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if re.search(r"^```(console|python)", page.read_text(), re.MULTILINE)
]


def run(command, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    result = subprocess.run(
        command,
        cwd=folder,
        env={**os.environ, "PATH": path},
        text=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    if "is not installed" in result.stdout and not os.environ.get("FSTLM_REQUIRE_PEERS"):
        pytest.skip(result.stdout)
    return result


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_examples_run_as_shown(page, tmp_path):
    shutil.copytree(ROOT / "grammars", tmp_path / "grammars")
    program = ""
    for info, body in BLOCK.findall(page.read_text()):
        if saved := re.search(r"file=(\S+)", info):
            (tmp_path / saved[1]).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / saved[1]).write_text(body)
        elif info == "python":
            program += body
        elif info == "console":
            for command, shown in COMMAND.findall(body):
                result = run(["bash", "-c", command], tmp_path)
                flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
                matches = doctest.OutputChecker().check_output(shown, result.stdout, flags)
                assert matches, f"$ {command}\n{result.stdout}"
                # A failure is shown only together with its message.
                assert result.returncode == 0 or shown.strip(". \n"), f"$ {command}\n{result.stdout}"
    if program:
        result = run([sys.executable, "-c", program], tmp_path)
        assert result.returncode == 0, result.stdout
