"""Running tags in QuickJS, which has no files, network, timers or modules, in a process of its own.

The engine stops a script that passes its limits, but not while it is inside a native function, such as a
search in a huge string. Only a process can be ended there, and the caller also survives a crash.
"""

import json
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

Step = dict[str, str | int | bool | None]  # interpreter.js describes the three kinds


class TagLimits(NamedTuple):
    """For all the tags of one sentence. Real ones take under a millisecond and a megabyte."""

    seconds: float = 1.0  # of processor time
    memory_bytes: int = 64 << 20
    stack_bytes: int = 512 << 10
    value_characters: int = 1_000_000  # of the meaning, as JSON
    value_depth: int = 200


LIMITS = TagLimits()


class ScriptError(Exception):
    """A step failed. The `cause` is a predicate, such as "ran for more than 1 s"."""

    def __init__(self, step: int, cause: str, remedy: str = "") -> None:
        super().__init__(step, cause, remedy)
        self.step, self.cause, self.remedy = step, cause, remedy


class Sandbox:
    """A context manager. Each sentence gets a new engine, so that none leaves anything to the next."""

    def __init__(self, headers: list[str]) -> None:
        """`headers` has the script of each scope's header tags."""
        command = [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        self._send({"headers": headers, **LIMITS._asdict()})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()

    def run(self, text: str, steps: list[Step]) -> object:
        """The value of the outermost rule. Raises ScriptError."""
        self._send({"text": text, "steps": steps})
        assert self._process.stdout
        if not (line := self._process.stdout.readline()):
            is_timeout = self._process.wait() == -signal.SIGPROF
            raise _explained(
                -1, "InternalError: interrupted" if is_timeout else "the loss of the engine's process"
            )
        reply = json.loads(line)
        if "error" in reply:
            raise _explained(reply["step"], reply["error"])
        return reply["value"]

    def _send(self, message: object) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # `run` tells why when no reply comes
            self._process.stdin.write(json.dumps(message).encode() + b"\n")
            self._process.stdin.flush()


def _explained(step: int, message: str) -> ScriptError:
    if message.startswith("InternalError: interrupted"):
        cause = f"ran past the time limit of {LIMITS.seconds:g} s"
        return ScriptError(step, cause, "look for a loop that never ends")
    # With no memory left for an error, the engine throws null.
    if (
        message.startswith(("InternalError: out of memory", "InternalError: string too long"))
        or message == "null"
    ):
        cause = f"asked for more than the memory limit of {LIMITS.memory_bytes >> 20} MB"
        return ScriptError(step, cause, "look for a string or an array that grows without end")
    return ScriptError(step, f"failed with {message[:200]}")
