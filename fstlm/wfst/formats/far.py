"""OpenFst's archives of named FSTs, as pynini's exporter and Thrax's compiler write them.

The layout is OpenFst's STTable: a header, then each name and its FST, then their offsets and their count.
"""

import struct
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from fstlm.base.errors import FstlmError, Place, did_you_mean, listed
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import Reading
from fstlm.wfst.formats import fst
from fstlm.wfst.network import Network
from fstlm.wfst.openfst import binary
from fstlm.wfst.openfst.binary import Machine
from fstlm.wfst.openfst.characters import TokenType
from fstlm.wfst.openfst.labels import Interpretation, Side

MAGIC = struct.pack("<i", 2125656924)
LIST_MAGIC = struct.pack("<i", 5656924)  # the variant for pipes, which has no offsets
_HEADER_BYTES = 8
_THRAX_SYMBOLS = "*StringFstSymbolTable"  # an entry that only carries the names of generated symbols


def read(
    path: FilePath,
    reading: Reading,
    words: FilePath | None = None,
    *,
    rules: Sequence[str] = (),
    side: Side | None = None,
    token_type: TokenType | None = None,
) -> Network:
    """The FST that `rules` names, which a sole one needs not. Several are joined as by pynini's `union`."""
    how = Interpretation(files.name_of(path), reading, side, token_type)
    first, *others = machines(path, rules, reading.encoding)
    return fst.network_of(_union(first, others, how.name) if others else first, how, path, words)


def machines(path: FilePath, rules: Sequence[str], encoding: str | None = None) -> list[Machine]:
    """The named FSTs of an archive, in the order asked for. A plain FST is an archive of one."""
    name, data = files.name_of(path), files.read_bytes(path)
    if data.startswith(binary.MAGIC) and not rules:
        return [binary.decode(data, name, encoding)]
    entries = _entries(data, name)
    if not entries:
        raise FstlmError("the archive is empty", Place(name))
    choices = f"choose with --rule among {listed(list(entries), 20)}"
    if not rules and len(entries) > 1:
        raise FstlmError(f"the archive holds {len(entries):,} FSTs", Place(name), choices)
    for rule in rules:
        if rule not in entries:
            raise FstlmError(f"there is no rule {rule}", Place(name), did_you_mean(rule, entries, choices))
    return [binary.decode(data[entries[rule]], name, encoding) for rule in rules or entries]


def _entries(data: bytes, name: str) -> dict[str, slice]:
    """Where each FST lies."""
    if data.startswith(LIST_MAGIC):
        raise FstlmError(
            "is an archive of type stlist", Place(name), "run farconvert --far_type=sttable on it"
        )
    if not data.startswith(MAGIC):
        cause = (
            "is one FST, so it has no rules" if data.startswith(binary.MAGIC) else "is not an FST or archive"
        )
        raise FstlmError(cause, Place(name))
    entries = {}
    try:
        (count,) = struct.unpack("<q", data[-8:])
        index = len(data) - 8 * (count + 2)  # the count, the offsets, and the count again
        if not _HEADER_BYTES <= index < len(data) or data[index : index + 8] != data[-8:]:
            raise ValueError("no index")
        for start, stop in pairwise([*struct.unpack_from(f"<{count}Q", data, index + 8), index]):
            key_end = start + 4 + struct.unpack_from("<I", data, start)[0]
            entries[data[start + 4 : key_end].decode()] = slice(key_end, stop)
    except (ValueError, OverflowError, struct.error) as error:
        raise FstlmError("the archive is cut short or damaged", Place(name), "get a whole copy") from error
    entries.pop(_THRAX_SYMBOLS, None)
    return entries


def _union(first: Machine, others: Sequence[Machine], name: str) -> Machine:
    tables = {"input_symbols": first.input_symbols, "output_symbols": first.output_symbols}
    if any(getattr(other, side) != table for other in others for side, table in tables.items()):
        raise FstlmError("these rules have different symbol tables", Place(name), "give one --rule")
    first_fst, *other_fsts = (
        binary.to_pynini(replace(machine, input_symbols=None, output_symbols=None), "log64")
        for machine in (first, *others)
    )
    union = binary.from_pynini(first_fst.union(*other_fsts))
    return replace(union, input_symbols=first.input_symbols, output_symbols=first.output_symbols)
