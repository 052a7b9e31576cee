"""Reading the files that are scored against each other: transcripts, turns, lists and lattices."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from fstlm.base.errors import FstlmError, Place, did_you_mean
from fstlm.rescoring.formats import lines, mlf, nbest_files, trn
from fstlm.rescoring.formats.fillers import KnownWords, Speller
from fstlm.rescoring.formats.lines import Lines
from fstlm.rescoring.pairing import Results, first_text
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import PLAIN, Reading

TRANSCRIPTS = ("text", "kaldi-text", "trn", "mlf")
FORMATS = (*TRANSCRIPTS, *nbest_files.FORMATS)

_WITH_FILLERS = ("mlf", "kaldi", "srilm", "slf", "kaldi-lattice")
_TIMED = {".ctm": "a CTM file of timed words", ".stm": "an STM file of timed segments"}
# Kaldi's lists, and SRILM's without a header, can pass for transcripts. One file of them needs --from.
_NEVER_A_TRANSCRIPT = r"\A\s*NBestList|(?m:^\d+\s+\d+\s+\S+\s+[-+.\de]+,[-+.\de]+,)|\A\S+ \S*\x7e"


@dataclass(frozen=True, eq=False)
class ResultsFile:
    """A file or a folder that is yet to be read, with its format if the user named one."""

    path: FilePath
    format: str | None = None
    reading: Reading = PLAIN
    words: FilePath | None = None  # the table of Kaldi's word ids


def read_together(sources: Sequence[ResultsFile | Results]) -> list[Results]:
    """Inputs that will be paired, in the order given. Each helps to read the others.

    Its ids tell whether another's lines start with ids, and its words are not taken for another's fillers.
    """
    readers = {row: _Reader(one) for row, one in enumerate(sources) if isinstance(one, ResultsFile)}
    done = {row: one for row, one in enumerate(sources) if isinstance(one, Results)}
    doubtful = {row: reader.lines for row, reader in readers.items() if reader.format is None}
    done |= {row: one.read() for row, one in readers.items() if one.format not in (None, *_WITH_FILLERS)}
    if with_fillers := {row: one for row, one in readers.items() if one.format in _WITH_FILLERS}:
        words = _words_of([*done.values(), *(one.as_text() for one in doubtful.values())])
        done |= {row: reader.read(words) for row, reader in with_fillers.items()}
    ids = [{str(turn.id) for turn in one.turns} for one in done.values() if doubtful and one.has_ids]
    for row, one in doubtful.items():
        others = [other for other in doubtful.values() if other is not one]
        done[row] = one.as_text() if lines.format_among(one, others, ids) == "text" else one.as_kaldi_text()
    return [done[row] for row in range(len(sources))]


def _words_of(inputs: Sequence[Results]) -> frozenset[str]:
    texts = (first_text(turn) if one.is_transcript else turn.ref for one in inputs for turn in one.turns)
    return frozenset(" ".join(filter(None, texts)).split())


class _Reader:
    def __init__(self, file: ResultsFile) -> None:
        self.path, self.reading, self.name = file.path, file.reading, files.name_of(file.path)
        self.symbols = file.words
        if file.format not in (None, *FORMATS):
            remedy = did_you_mean(file.format or "", FORMATS, f"give one of {', '.join(FORMATS)}")
            raise FstlmError(f"there is no format {file.format}", remedy=remedy)
        self.format = self._format(file.format)  # None for lines, which may or may not start with ids

    def _format(self, named: str | None) -> str | None:
        if os.path.isdir(self.path):
            return (
                named
                if named in nbest_files.FORMATS
                else nbest_files.require_format(self.path, None, self.reading)
            )
        head = self.reading.head(self.path)
        # One --from serves all the inputs, so it leaves alone those that say what they are.
        if head.lstrip().startswith(mlf.HEADER):
            return "mlf"
        if re.match(nbest_files.JSON, head):
            return "turns"
        if named:
            return named
        if timed := _TIMED.get(files.extension(self.path)):
            remedy = "give a line for each utterance, as trn or Kaldi text, or score it with sclite"
            raise FstlmError(f"this is {timed}, which fstlm does not read", Place(self.name), remedy)
        listed = nbest_files.format_of(self.path, self.reading)
        if listed in ("turns", "slf") or (listed and re.search(_NEVER_A_TRANSCRIPT, head)):
            return listed
        return "trn" if files.extension(self.path) == ".trn" or trn.looks_like(self.lines.lines) else None

    @cached_property
    def lines(self) -> Lines:
        return Lines(self.name, self.reading.text(self.path).removesuffix("\n").split("\n"), self.reading)

    def read(self, words: frozenset[str] = frozenset()) -> Results:
        known = KnownWords((words,), self.reading)
        if self.format == "text":
            return self.lines.as_text()
        if self.format == "kaldi-text":
            return self.lines.as_kaldi_text()
        if self.format == "trn":
            turns = trn.parse(self.lines.lines, self.name, self.reading)
        elif self.format == "mlf":
            turns = mlf.parse(self.lines.lines, self.name, speller := Speller(self.reading, known))
            speller.report(self.name)
        else:
            turns = nbest_files.ListsFile(self.path, self.format, self.reading, self.symbols).turns(known)
        if not turns:
            raise FstlmError("it is empty", Place(self.name))
        return Results(self.name, turns, is_transcript=self.format in TRANSCRIPTS)
