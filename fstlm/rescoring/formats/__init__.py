"""The files that hold a recognizer's results: turns, Kaldi's and SRILM's N-best lists, and lattices."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fstlm.base.errors import FstlmError, Place, did_you_mean
from fstlm.rescoring.formats import kaldi, srilm
from fstlm.rescoring.lattices import NBEST, are_lattices, best_turns
from fstlm.text import files, turns
from fstlm.text.files import FilePath
from fstlm.text.reading import PLAIN, Reading, split_words
from fstlm.text.turns import Turn
from fstlm.wfst.formats import kaldi_lattice, slf
from fstlm.wfst.lattice import Lattice

# How each format starts. They are tried in this order.
_LOOKS = {
    "turns": r"\A\s*\{",
    "srilm": r"\A\s*(?:NBestList[12]\.0\s|-?[\d.]\S*[ \t]+-[\d.i]\S*[ \t]+\d+\s)",
    "slf": r"(?m)^\s*N(?:ODES)?=\d+\s+L(?:INKS)?=\d",
    "kaldi-lattice": r"\A\s*(?:\S+[ \t]*\n\s*)+\d+[ \t]+(?:\d+[ \t]+\S|\S+,)|\A\S+ \S*\x7e",
    "kaldi": r"(?ms)\A\s*(?=\S+-[1-9]\d*\s).*?^\S+-1\s",
}
_EXTENSIONS = {".jsonl": "turns", ".csv": "turns", ".tsv": "turns", ".slf": "slf"}
FORMATS = tuple(_LOOKS)
OUTPUTS = ("turns", "kaldi-text", "trn", "kaldi-lattice")


def format_of(path: FilePath, reading: Reading = PLAIN) -> str | None:
    """One of the FORMATS, going by the extension or the content. A folder goes by its files."""
    if os.path.isdir(path):
        return "kaldi" if kaldi.text_in(path) else format_of(_files_of(path)[0], reading)
    head = reading.head(path)
    by_content = (name for name, look in _LOOKS.items() if re.search(look, head))
    return _EXTENSIONS.get(files.extension(path)) or next(by_content, None if head.strip() else "turns")


def read(
    path: FilePath,
    format: str | None = None,
    reading: Reading = PLAIN,
    *,
    words: FilePath | None = None,
    acoustic_scale: float = 1.0,
    ac_cost: FilePath | None = None,
    lm_cost: FilePath | None = None,
) -> list[Turn] | list[Lattice]:
    """A file, or a folder of files. `words` names Kaldi's word ids, and the costs are those of its lists.

    `acoustic_scale` multiplies the acoustic scores of every format but turns.
    """
    format = format or format_of(path, reading)
    if format not in FORMATS:
        choices = f"give --from with one of {', '.join(FORMATS)}"
        if format is None:
            raise FstlmError("these are not N-best lists or lattices", Place(files.name_of(path)), choices)
        raise FstlmError(f"there is no format {format}", remedy=did_you_mean(format, FORMATS, choices))
    if format == "kaldi":
        return kaldi.read(path, reading, words, acoustic_scale, ac_cost, lm_cost)
    paths = _files_of(path)
    if format == "turns":
        return [turn for one in paths for turn in turns.read(one, reading)]
    if format == "srilm":
        return [srilm.read(one, reading, acoustic_scale) for one in paths]
    if format == "slf":
        lattices = [slf.read_lattice(one, reading) for one in paths]
    else:
        lattices = [lattice for one in paths for lattice in kaldi_lattice.read(one, reading, words)]
    return [replace(one, acoustic_costs=acoustic_scale * one.acoustic_costs) for one in lattices]


def read_lists(
    path: FilePath,
    format: str | None = None,
    reading: Reading = PLAIN,
    *,
    nbest: int = NBEST,
    **settings: Any,
) -> list[Turn]:
    """As `read`, with each lattice as a turn of its `nbest` best sentences."""
    found: list[Any] = read(path, format, reading, **settings)
    return best_turns(found, nbest) if are_lattices(found) else found


def output_format(path: FilePath, to: str | None = None) -> str:
    """One of the OUTPUTS: the one asked for, or the one that the extension names, or else turns."""
    return to or {".trn": "trn", ".lat": "kaldi-lattice", ".ark": "kaldi-lattice"}.get(
        files.extension(path), "turns"
    )


def write(
    results: Sequence[Any], path: FilePath, to: str | None = None, words: FilePath | None = None
) -> None:
    """Turns whole, or the best hypothesis of each as Kaldi text or NIST trn; or lattices."""
    to = output_format(path, to)
    if to == "turns":
        turns.write(results, path)
    elif to == "kaldi-lattice":
        kaldi_lattice.write(results, path, words)
    else:
        files.write(path, (_transcript(turn, to).encode(errors="replace") for turn in results))


def _transcript(turn: Turn, to: str) -> str:
    name = re.sub(r"[\s()]" if to == "trn" else r"\s", "_", str(turn.id))
    words = split_words(turn.hyps[0].text) if turn.hyps else []
    return " ".join([*words, f"({name})"] if to == "trn" else [name, *words]) + "\n"


def _files_of(path: FilePath) -> Sequence[FilePath]:
    if not os.path.isdir(path):
        return [path]
    shown = (one for one in Path(path).iterdir() if one.is_file() and not one.name.startswith("."))
    if not (found := sorted(one for one in shown if one.name != "words.txt")):
        raise FstlmError("the folder has no lists or lattices", Place(files.name_of(path)))
    return found
