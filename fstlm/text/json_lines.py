"""JSON Lines: one record on each line, in UTF-8."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice

from fstlm.text import files
from fstlm.text.files import FilePath

_RECORDS_IN_ONE_WRITE = 1000


def write(path: FilePath, records: Iterable[object]) -> None:
    """Write the records as they come. Every string is read back as it was, a lone surrogate included."""
    files.write(path, _blocks(records))


def _blocks(records: Iterable[object]) -> Iterator[bytes]:
    lines = map(json.JSONEncoder(ensure_ascii=False).encode, records)
    while block := list(islice(lines, _RECORDS_IN_ONE_WRITE)):
        # UTF-8 has no bytes for a lone surrogate, and Python's escape for one is also JSON's.
        yield "\n".join([*block, ""]).encode(errors="backslashreplace")
