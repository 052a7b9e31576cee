"""Shard tasks on a Dask cluster. They are the tasks that otherwise run on local threads."""

from collections.abc import Callable, Iterable, Iterator
from typing import Generic

from fstlm.base import parallel
from fstlm.base.errors import FstlmError, Place, import_extra
from fstlm.base.parallel import Item, Result

_PATIENCE = 30  # seconds to wait for the scheduler, and for its first worker
_MOST_AHEAD = 64


def stream(work: Callable[[Item], Result], items: Iterable[Item], scheduler: str) -> Iterator[Result]:
    """`parallel.stream` on the scheduler's workers, which need fstlm but no access to the files.

    Each task holds its own input, so the scheduler can run it again if its worker dies.
    """
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(scheduler, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise FstlmError("no Dask scheduler answers here", Place(scheduler), "check the address") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError as error:
            raise FstlmError("the scheduler has no workers", Place(scheduler), "start dask worker") from error
        # Sent once, since it may hold models. Wrapping keeps Dask from looking for tasks inside the data.
        shared = client.submit(_unwrapped, _Wrapped(work), pure=False)
        ahead = min(2 * sum(client.nthreads().values()), _MOST_AHEAD)
        try:
            futures = (client.submit(_call, shared, _Wrapped(item), pure=False) for item in items)
            yield from parallel.in_order(futures, ahead)
        except (distributed.KilledWorker, distributed.CancelledError, ImportError) as error:
            remedy = "see that the workers are up, with enough memory and the same fstlm"
            raise FstlmError(f"the cluster failed: {error}", Place(scheduler), remedy) from error


class _Wrapped(Generic[Item]):
    def __init__(self, value: Item) -> None:
        self.value = value


def _unwrapped(wrapped: _Wrapped[Item]) -> Item:
    return wrapped.value


def _call(work: Callable[[Item], Result], item: _Wrapped[Item]) -> Result:
    return work(item.value)
