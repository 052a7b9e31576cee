"""Running each side of a job, and checking what it gave."""

import math
import reprlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from scripts.benchmarks.job import SIZES, Between, Case, Job, Target
from scripts.benchmarks.measuring import Failed, Missing, Usage, measure, python, shell

Row = dict[str, Any]
_RUNS = 3


@dataclass(frozen=True)
class Settings:
    repeat: int | None  # None is up to _RUNS, until `enough_seconds` are spent
    peers: bool
    spare_peers: bool
    python_sizes: list[str]
    enough_seconds: float = 0.7


def rows_of(job: Job, size: str, settings: Settings) -> Iterator[Row]:
    """The row of the command, and that of its Python call. A row's `status` is ok, skipped or failed."""
    target = asdict(job.targets.get(size, Target()))
    row: Row = {
        "job": job.name,
        "size": size,
        "date": datetime.now().isoformat(timespec="seconds"),
        "target": {name: limit for name, limit in target.items() if limit},
    }
    if row["target"]:
        settings = replace(settings, enough_seconds=3)
    try:
        case = job.case(job.sizes[SIZES.index(size)])
        row["input"] = case.input
        usage, answer = _run(case.command, case.answer, settings, case.setup)
        row |= usage._asdict()
        reference = answer
        if case.expected:
            reference = case.expected()
            compare("fstlm", answer, reference, case.tolerance)
        row |= _beside_peers(case, reference, settings)
        yield row
        if case.python and job.with_python and size in settings.python_sizes:
            row = row | {"job": f"{job.name} (Python)", "target": {}}
            usage, answer = _run(python(case.python), case.answer, settings, case.setup)
            compare("the Python call", answer, reference, case.tolerance)
            yield row | usage._asdict()
    except Missing as missing:
        yield row | {"status": "skipped", "notes": [str(missing)]}
    except Failed as failure:
        yield row | {"status": "failed", "notes": [str(failure)]}


def prepare(job: Job, size: str) -> str:
    """Make the inputs, and say how it went."""
    try:
        for peer in job.case(job.sizes[SIZES.index(size)]).peers:
            with suppress(Missing):
                peer.command_line()
    except (Missing, Failed) as cause:
        return str(cause)
    return "ready"


def compare(side: str, found: Any, wanted: Any, tolerance: float) -> None:
    """Raise Failed at the first difference between two answers."""
    if isinstance(wanted, dict) and wanted and found.keys() == wanted.keys():
        for key in wanted:
            compare(f"{side}, for {key!r},", found[key], wanted[key], tolerance)
    elif isinstance(wanted, list | tuple) and wanted and len(found) == len(wanted):
        for one, other in zip(found, wanted):
            compare(side, one, other, tolerance)
    elif not _agrees(found, wanted, tolerance):
        raise Failed(f"wrong answer: {side} gave {reprlib.repr(found)}, and not {reprlib.repr(wanted)}")


def _agrees(found: Any, wanted: Any, tolerance: float) -> bool:
    if isinstance(wanted, Between):
        return wanted.low <= found <= wanted.high
    if isinstance(wanted, float):
        return math.isclose(found, wanted, rel_tol=tolerance, abs_tol=tolerance)
    return found == wanted and wanted not in ("", [], (), {}, set())  # two empty answers prove nothing


def _beside_peers(case: Case, reference: Any, settings: Settings) -> Row:
    """The peers' figures, the fastest first. One that fails or disagrees fails the row."""
    peers, failures, skipped = [], [], []
    for peer in case.peers if settings.peers else ():
        if peer.spare and not settings.spare_peers:
            continue
        try:
            usage, answer = _run(peer.command_line(), peer.answer or case.answer, settings)
            name = peer.name if peer.share == 1 else f"{peer.name}, by rate"
            peers.append(usage._asdict() | {"name": name, "seconds": usage.seconds / peer.share})
            compare(peer.name, answer, reference, peer.tolerance or case.tolerance)
        except Missing as missing:
            skipped.append(f"{peer.name} is skipped: {missing}")
        except Failed as failure:
            failures.append(str(failure))
    return {
        "status": "failed" if failures else "ok",
        "checked": bool(case.expected or peers),
        "peers": sorted(peers, key=lambda figures: figures["seconds"]),
        "notes": failures + skipped,
    }


def _run(command: str, answer: Callable[[], Any], settings: Settings, setup: str = "") -> tuple[Usage, Any]:
    """The best time with the worst memory, and the last run's answer."""
    runs: list[Usage] = []
    while len(runs) < (settings.repeat or _RUNS):
        for path in Path().iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        shell(setup)
        _warm(command)
        runs.append(measure(command))
        if not settings.repeat and sum(run.seconds for run in runs) >= settings.enough_seconds:
            break
    try:
        return min(runs)._replace(gigabytes=max(run.gigabytes for run in runs)), answer()
    except (OSError, LookupError, ValueError, ZeroDivisionError) as error:
        raise Failed(f"wrong answer: the output cannot be read ({error!r}) after\n{command}") from error


def _warm(command: str) -> None:
    """Bring the command's inputs into the page cache."""
    for path in Path("../inputs").iterdir():
        if str(path) in command:
            shell(f"find -L {path} -type f -exec cat {{}} + > /dev/null")
