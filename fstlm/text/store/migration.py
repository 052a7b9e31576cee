"""The format's version, and the steps that bring an older file's record up to it.

Every `from_record` knows only the current version. To change what a record holds, raise VERSION, add a step
here that leaves an old file's answers as they were, and add a file of each kind to tests/verbs/stored/.
"""

from collections.abc import Callable

from fstlm.text.store.kinds import Record

VERSION = 2


def upgrade(record: Record, version: int) -> None:
    """Change in place a whole file's record, written by this version, to the current one."""
    for older in range(version, VERSION):
        _STEPS[older](record)


def _from_version_1(record: Record) -> None:
    """In version 2, words of a vocabulary may share a hash. A version-1 vocabulary is valid as it stands."""


_STEPS: dict[int, Callable[[Record], None]] = {1: _from_version_1}
