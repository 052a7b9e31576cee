import logging
import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from fstlm.cli.main import main

ROOT = Path(__file__).parent.parent


def _missing(reason):
    """CI installs every peer, so there a missing one is a failure."""
    if os.environ.get("FSTLM_REQUIRE_PEERS"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's data and format samples, which is not part of the project."""
    folder = Path(os.environ.get("FSTLM_SHARED", ROOT.parent / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip("no evaluation data; set FSTLM_SHARED to its folder")
    return folder


@pytest.fixture(scope="session")
def grammars():
    return ROOT / "grammars"


@pytest.fixture(scope="session")
def program():
    """program("lmplz") is the path of a peer's program."""

    def find(name):
        folders = [*map(str, sorted(ROOT.glob(".peers/*/bin"))), os.environ["PATH"]]
        return shutil.which(name, path=os.pathsep.join(folders)) or _missing(
            f"{name} is not installed; scripts/install-peers installs it"
        )

    return find


@pytest.fixture(scope="session")
def library():
    """library("kenlm") is a peer's or an extra's Python module."""

    def find(name):
        try:
            return __import__(name)
        except ImportError:
            return _missing(f"{name} is not installed; scripts/install-peers installs it")

    return find


@pytest.fixture
def write(tmp_path):
    """write("g.jsgf", text) saves a file and returns its path."""

    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def cli():
    """cli("score", model, text) runs a command and checks its exit status."""

    def run(*arguments, status=0, stdin=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture(autouse=True)
def notes_reach_caplog():
    """A command that an earlier test ran in this process has cut the logger off from the root."""
    logging.getLogger("fstlm").propagate = True
