"""What is rescored: turns, Kaldi's and SRILM's N-best lists, and lattices."""

import os
import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fstlm.base import progress
from fstlm.base.errors import FstlmError, Place, did_you_mean, listed
from fstlm.rescoring.formats import kaldi, srilm, trn
from fstlm.rescoring.formats.fillers import FillerLog, Speller
from fstlm.rescoring.lists import NBEST
from fstlm.text import files, turns
from fstlm.text.files import FilePath
from fstlm.text.reading import PLAIN, Reading, split_words
from fstlm.text.turns import Turn
from fstlm.wfst.lattice import Lattice

JSON = r'\s*(?:\[\s*)?\{\s*(?:"[^"\n]*"\s*:|\})'

# How each format starts. They are tried in this order.
_LOOKS = {
    "turns": rf"\A{JSON}|\A\s*\{{(?![^\n]*/)",  # or broken JSON, but not trn's { a / b }
    "srilm": srilm.LOOK,
    "slf": r"(?m)^\s*(?:N(?:ODES)?=\d+\s+L(?:INKS)?|L(?:INKS)?=\d+\s+N(?:ODES)?)=\d",
    "kaldi-lattice": r"\A\s*(?:\S+[ \t]*\n\s*)+\d+[ \t]+(?:\d+[ \t]+\S|\S+,)|\A\S+ \S*\x7e",
    "kaldi": r"(?ms)\A\s*(?=\S+-[1-9]\d*\s).*?^\s*\S+-1(?!\S)",
}
_EXTENSIONS = {".jsonl": "turns", ".csv": "turns", ".tsv": "turns", ".slf": "slf"}
_OUTPUT_EXTENSIONS = {".trn": "trn", ".lat": "kaldi-lattice", ".ark": "kaldi-lattice"}
FORMATS = tuple(_LOOKS)
_LATTICES = ("slf", "kaldi-lattice")


def format_of(path: FilePath, reading: Reading = PLAIN) -> str | None:
    """One of the FORMATS, going by the extension or the content. A folder goes by its files."""
    if os.path.isdir(path):
        if kaldi.text_in(path):
            return "kaldi"
        paths = _files_in(path)
        return format_of(next((one for one in paths if reading.head(one).strip()), paths[0]), reading)
    head = reading.head(path)
    by_content = (name for name, look in _LOOKS.items() if re.search(look, head))
    return _EXTENSIONS.get(files.extension(path)) or next(by_content, None if head.strip() else "turns")


def require_format(path: FilePath, named: str | None, reading: Reading) -> str:
    """The named format, or else the file's own."""
    format = named or format_of(path, reading)
    choices = f"give --from with one of {', '.join(FORMATS)}"
    if format is None:
        raise FstlmError("these are not N-best lists or lattices", Place(files.name_of(path)), choices)
    if format not in FORMATS:
        raise FstlmError(f"there is no format {format}", remedy=did_you_mean(format, FORMATS, choices))
    return format


@dataclass(frozen=True)
class ListsFile:
    """A file of lists or lattices, or a folder of such files, with how it is to be read.

    It is read only once the models are known, because none of their words is a filler.
    """

    path: FilePath
    format: str | None = None  # one of FORMATS
    reading: Reading = PLAIN
    words: FilePath | None = None  # the table of Kaldi's word ids
    acoustic_scale: float = 1.0  # multiplies the acoustic scores of every format but turns
    ac_cost: FilePath | None = None  # the costs of Kaldi's lists
    lm_cost: FilePath | None = None

    def read(self, known: Container[str] = ()) -> list[Turn] | list[Lattice]:
        """A symbol in `known` is never taken for a filler."""
        format = self._format()
        return self._lattices(format, known) if format in _LATTICES else self._lists(format, known)

    def turns(self, known: Container[str] = (), count: int = NBEST) -> list[Turn]:
        """As `read`, with each lattice as a turn of its `count` best sentences."""
        if (format := self._format()) in _LATTICES:
            from fstlm.rescoring.lattices import best_turns

            return best_turns(self._lattices(format, known), count)
        return self._lists(format, known)

    def _format(self) -> str:
        format = require_format(self.path, self.format, self.reading)
        if format != "kaldi" and (self.ac_cost or self.lm_cost):
            cause = f"--ac-cost and --lm-cost are for Kaldi's N-best text, and this is read as {format}"
            raise FstlmError(cause, Place(files.name_of(self.path)), "leave them out, or give --from kaldi")
        return format

    def _lists(self, format: str, known: Container[str]) -> list[Turn]:
        speller, name, scale = Speller(self.reading, known), files.name_of(self.path), self.acoustic_scale
        if format == "kaldi":
            found = kaldi.read(self.path, speller, self.words, scale, self.ac_cost, self.lm_cost)
        elif format == "srilm":
            found = [srilm.read(path, speller, scale) for path in _inputs(self.path)]
        else:
            found = [turn for path in _inputs(self.path) for turn in turns.read(path, self.reading)]
        speller.report(name)
        has_acoustic_scores = (hyp.am is not None for turn in found for hyp in turn.hyps or ())
        if scale != 1 and (format == "turns" or not any(has_acoustic_scores)):
            progress.note(f"{name}: its scores are taken as they are, so --acoustic-scale had no effect")
        return found

    def _lattices(self, format: str, known: Container[str]) -> list[Lattice]:
        from fstlm.wfst.formats import kaldi_lattice, slf

        found: list[Lattice] = []
        log = FillerLog(known)
        for path in _inputs(self.path):
            if format == "slf":
                found.append(slf.read_lattice(path, self.reading, log))
            else:
                found += kaldi_lattice.read(path, self.reading, self.words, log)
        log.report(files.name_of(self.path))
        return [replace(one, acoustic_costs=self.acoustic_scale * one.acoustic_costs) for one in found]


def output_format(path: FilePath, to: str | None = None) -> str:
    """The format asked for, or the one that the extension names, or else turns."""
    return to or _OUTPUT_EXTENSIONS.get(files.extension(path), "turns")


def write_turns(results: Sequence[Turn], path: FilePath, to: str) -> None:
    """Whole as `turns`, or the best hypothesis of each as `kaldi-text` or `trn`."""
    if to == "turns":
        turns.write(results, path)
    else:
        files.write(path, (_transcript(turn, to).encode(errors="replace") for turn in results))


def _transcript(turn: Turn, to: str) -> str:
    name = re.sub(r"[\s()]" if to == "trn" else r"\s", "_", str(turn.id))
    words = split_words(turn.hyps[0].text) if turn.hyps else []
    if to != "trn":
        return " ".join([name, *words]) + "\n"
    if trn.has_syntax(words):
        cause = f"sclite would take part of the best hypothesis of {turn.id} for markup or a comment"
        raise FstlmError(cause, turn.place, "write it with --to kaldi-text")
    return " ".join([*words, f"({name})"]) + "\n"


def _inputs(path: FilePath) -> Sequence[FilePath]:
    if not os.path.isdir(path):
        return [path]
    if inner := sorted(one.name for one in _visible(path) if one.is_dir()):
        progress.note(f"{files.name_of(path)}: {len(inner):,} folders in it are not read ({listed(inner)})")
    return _files_in(path)


def _files_in(folder: FilePath) -> list[Path]:
    if not (found := sorted(one for one in _visible(folder) if one.is_file() and one.name != "words.txt")):
        raise FstlmError("the folder has no lists or lattices", Place(files.name_of(folder)))
    return found


def _visible(folder: FilePath) -> list[Path]:
    return [one for one in Path(folder).iterdir() if not one.name.startswith(".")]
