"""Notes and progress for the person who is waiting. Silent unless the command line turns it on."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

log = logging.getLogger("fstlm")
bars = logging.getLogger("fstlm.progress")  # enabled for INFO when standard error is a terminal
bars.setLevel(logging.WARNING)

_QUIET_SECONDS = 0.7
_display = threading.Lock()


def note(message: str) -> None:
    """Tell the user something about the result, such as a tuned value or what was left out."""
    log.info(message)


@contextmanager
def task(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances the task. A bar appears once the work has proved long."""
    done = 0.0
    finished = threading.Event()

    def advance(amount: float) -> None:
        nonlocal done
        done += amount

    def show() -> None:
        # Of nested tasks, the one that has waited longest is shown.
        if finished.wait(_QUIET_SECONDS) or not _display.acquire(blocking=False):
            return
        try:
            with _bar() as bar:
                row = bar.add_task(description, total=total)
                while not finished.wait(0.1):
                    bar.update(row, completed=done, refresh=True)
        finally:
            _display.release()

    if not bars.isEnabledFor(logging.INFO):
        yield advance
        return
    painter = threading.Thread(target=show, daemon=True)
    painter.start()
    try:
        yield advance
    finally:
        finished.set()
        painter.join()


def _bar() -> "Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
    )
