"""Running a shell command, and measuring all the processes that it starts."""

import importlib.util
import os
import re
import shlex
import signal
import subprocess
import sys
import textwrap
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_BASH = ["bash", "-e", "-o", "pipefail", "-c"]
# Linux starts a child's peak memory at its parent's, so the command gets a small parent.
_STOPWATCH = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
with open("usage", "w") as file:
    print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, file=file)
sys.exit(status != 0)
"""
_SECONDS_BETWEEN_LOOKS = 0.2


class Missing(Exception):
    """A peer or an extra is not installed."""


class Failed(Exception):
    """A command failed, or gave a wrong answer."""


class Usage(NamedTuple):
    seconds: float
    gigabytes: float
    cores: float  # busy on average


def measure(command: str) -> Usage:
    """Run a command with its output in the file `stdout`.

    Memory is the larger of one process's exact peak and the sampled sum over all of them. A command that
    times only a part of itself leaves the figure in the file `seconds`.
    """
    _require_programs(command)
    arguments = [sys.executable, "-ISc", _STOPWATCH, *_BASH, command]
    with open("stdout", "wb") as stdout, open("stderr", "wb") as stderr:
        process = psutil.Popen(
            arguments, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, process_group=0
        )
    summed = 0
    try:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                summed = max(summed, sum(child.memory_info().rss for child in process.children(True)))
            with suppress(psutil.TimeoutExpired):
                process.wait(_SECONDS_BETWEEN_LOOKS)
    except KeyboardInterrupt:
        os.killpg(process.pid, signal.SIGINT)
        process.wait()
        raise
    if process.returncode:
        raise _failure(command, Path("stderr").read_text(errors="replace"))
    seconds, busy, peak = map(float, Path("usage").read_text().split())
    reported = float(Path("seconds").read_text()) if Path("seconds").exists() else seconds
    return Usage(reported, max(peak, summed) / 2**30, busy / seconds)


def shell(command: str) -> str:
    """The output of a command that is not timed."""
    _require_programs(command)
    done = subprocess.run(
        [*_BASH, command], stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace"
    )
    if done.returncode:
        raise _failure(command, done.stderr)
    return done.stdout


def python(code: str, module: str = "fstlm") -> str:
    """The command that imports a module and runs the code."""
    package_folder(module)
    return "python -c " + shlex.quote(f"import {module}\n{textwrap.dedent(code)}")


def package_folder(module: str) -> Path:
    spec = importlib.util.find_spec(module)
    if spec is None or spec.origin is None:
        raise Missing(f"the module {module} is not installed")
    return Path(spec.origin).parent


def _require_programs(command: str) -> None:
    for program in map(Path, re.findall(r"\.\./peers/[\w/.-]+", command)):
        if not program.exists():
            raise Missing(f"{program.name} is not installed")


def _failure(command: str, stderr: str) -> Failed:
    return Failed("\n".join(["the command failed:", command, *stderr.splitlines()[-12:]]))
