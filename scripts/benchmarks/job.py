"""What a job is: a command at several sizes, its peers, its right answer and its targets."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

SIZES = ("small", "usual", "large")


@dataclass(frozen=True)
class Between:
    """An expected answer that is known only within bounds."""

    low: float
    high: float


@dataclass(frozen=True)
class Peer:
    name: str
    command: str | Callable[[], str]  # a function, if it needs a module or inputs of its own
    answer: Callable[[], Any] | None = None  # if its files differ from ours
    tolerance: float | None = None  # if its method differs from ours
    share: float = 1  # of the work; a very slow peer does a part and is compared by rate
    spare: bool = False  # a setting that is tried only on request

    def command_line(self) -> str:
        return self.command if isinstance(self.command, str) else self.command()


@dataclass(frozen=True)
class Case:
    """A job at one size. Each side starts in an empty folder, from which `answer` reads its result.

    All sides must give the `expected` answer, which is found without the command that is timed. Where there
    is none, the peers must give ours.
    """

    input: str
    command: str
    answer: Callable[[], Any]
    expected: Callable[[], Any] | None = None
    python: str = ""  # the same work as a call, with the same files as its result
    peers: Sequence[Peer] = ()
    tolerance: float = 1e-4  # relative, and absolute for numbers below 1
    setup: str = ""  # run before each run of ours, and not timed


@dataclass(frozen=True)
class Target:
    ratio: float | None = None  # at least
    seconds: float | None = None  # at most
    gigabytes: float | None = None  # at most
    cores: float | None = None  # at least


@dataclass(frozen=True)
class Job:
    name: str
    case: Callable[[Any], Case]
    sizes: Sequence[Any]  # the argument of `case` for each of SIZES, or None
    targets: Mapping[str, Target] = field(default_factory=dict)
    with_python: bool = True  # off where another job times the same call
    only_by_name: bool = False


def usual(argument: Any) -> tuple[None, Any, None]:
    """The sizes of a job that has only one."""
    return None, argument, None
