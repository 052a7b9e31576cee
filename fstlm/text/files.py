"""Opening files, compressed or not, and writing them whole or not at all."""

import bz2
import gzip
import io
import lzma
import os
import shutil
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import IO, Any, BinaryIO, cast

from fstlm.base import limits
from fstlm.base.errors import FstlmError, Place

FilePath = str | os.PathLike[str]
PATH_TYPES = (str, os.PathLike)
STANDARD = "-"
HEAD_BYTES = 1 << 16

_outputs: ContextVar[tuple[FilePath, ...]] = ContextVar("outputs", default=())

_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\0": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}
_COMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": lambda stream: gzip.GzipFile("", "wb", 4, stream, mtime=0),
    ".bz2": partial(bz2.open, mode="wb"),
    ".xz": partial(lzma.open, mode="wb", preset=1),
}


def name_of(path: FilePath) -> str:
    """The path as messages show it."""
    return "<stdin>" if path == STANDARD else os.fspath(path)


def extension(path: FilePath) -> str:
    """The extension that tells the format: `.arpa` for `Model.ARPA.gz`."""
    name = Path(os.fspath(path).lower())
    name = name.with_suffix("") if name.suffix in _COMPRESSORS else name
    return ".fst.txt" if name.name.endswith(".fst.txt") else name.suffix


class _Pipe(io.RawIOBase):
    """Input that cannot be reopened. Its head is kept, so that the format can be told before reading."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.head = stream.read(HEAD_BYTES)
        self.used = False
        self._replay, self._rest = io.BytesIO(self.head), cast(io.BufferedReader, stream)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._replay.readinto(buffer) or self._rest.readinto(buffer)


_open_pipes: dict[object, _Pipe] = {}


def _pipe(path: FilePath) -> _Pipe:
    key = sys.stdin if path == STANDARD else (os.fspath(path), os.stat(path).st_ino)
    if key not in _open_pipes:
        pipe = _Pipe(sys.stdin.buffer if path == STANDARD else open(path, "rb"))  # noqa: SIM115
        if pipe.head.startswith(tuple(_DECOMPRESSORS)):
            pipe = _Pipe(_decompressed(pipe.head, io.BufferedReader(pipe)))
        _open_pipes[key] = pipe
    return _open_pipes[key]


def is_pipe(path: FilePath) -> bool:
    """Whether the input can be read only once."""
    return path == STANDARD or (os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path))


@contextmanager
def refusing_to_read(outputs: Iterable[FilePath]) -> Iterator[None]:
    """Keep an input from being replaced, even one that only an import or a class folder leads to."""
    before = _outputs.set(tuple(filter(os.path.isfile, outputs)))
    try:
        yield
    finally:
        _outputs.reset(before)


def _decompressed(head: bytes, stream: IO[bytes]) -> IO[bytes]:
    for magic, decompressor in _DECOMPRESSORS.items():
        if head.startswith(magic):
            return cast(IO[bytes], decompressor(stream))
    return stream


@contextmanager
def open_input(path: FilePath) -> Iterator[IO[bytes]]:
    """The bytes of a file, a pipe or `-`, decompressed."""
    place = Place(name_of(path))
    if os.path.isfile(path) and any(os.path.samefile(path, output) for output in _outputs.get()):
        raise FstlmError("is both read and written", place, "write the result to another file")
    with _reporting_faults(place):
        if is_pipe(path):
            pipe = _pipe(path)
            if pipe.used:
                raise FstlmError("is a pipe, and is needed twice", place, "save it to a file first")
            pipe.used = True
            yield io.BufferedReader(pipe)
        else:
            with open(path, "rb") as stream:
                yield _decompressed(stream.peek(), stream)


@contextmanager
def _reporting_faults(place: Place) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile) as error:
        raise FstlmError("the compressed data is cut short or damaged", place, "get a whole copy") from error
    except OSError as error:
        raise FstlmError(f"cannot be read: {(error.strerror or str(error)).lower()}", place) from error


def head_of(path: FilePath) -> bytes:
    """The first bytes, decompressed, without using up a pipe."""
    if is_pipe(path):
        with _reporting_faults(Place(name_of(path))):
            return _pipe(path).head
    with open_input(path) as stream:
        return stream.read(HEAD_BYTES)


def read_bytes(path: FilePath) -> bytes:
    """A whole file, decompressed."""
    pieces = []
    with open_input(path) as stream:
        while piece := stream.read(1 << 24):
            pieces.append(piece)
            if len(pieces) > limits.GRAMMAR_BYTES >> 24:
                cause = f"is over {limits.GRAMMAR_BYTES >> 30} GB, the limit for this kind of file"
                raise FstlmError(cause, Place(name_of(path)))
    return b"".join(pieces)


@contextmanager
def open_output(path: FilePath) -> Iterator[BinaryIO]:
    """Write to `-`, or to a file that appears only if the block ends well. Compresses by extension."""
    if path == STANDARD:
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    compressor = _COMPRESSORS.get(Path(path).suffix.lower())
    try:
        with open(path, "wb") if is_pipe(path) else _replacing(Path(path).resolve()) as stream:
            if compressor:
                with compressor(stream) as compressed:
                    yield compressed
            else:
                yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = f"cannot be written: {(error.strerror or str(error)).lower()}"
        raise FstlmError(cause, Place(name_of(path))) from error


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".fstlm-{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb") as stream:
            if path.exists():
                shutil.copymode(path, draft)
            yield stream
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write(path: FilePath, pieces: Iterable[str | bytes | memoryview]) -> None:
    """Write these pieces as they come, text as UTF-8."""
    with open_output(path) as stream:
        for piece in pieces:
            stream.write(piece.encode() if isinstance(piece, str) else piece)
