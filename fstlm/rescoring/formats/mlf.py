"""HTK's master label files: transcripts, and the results of HVite with its N-best alternatives."""

import posixpath
import re

from fstlm.base.errors import FstlmError, Place
from fstlm.rescoring.formats.fillers import Speller
from fstlm.text.turns import Hypothesis, Turn
from fstlm.wfst.formats.htk_strings import unescaped

HEADER = "#!MLF!#"

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_NAME = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|(?:[^\s\\]|\\.)+)"""
_LABEL = re.compile(rf"(?:-?\d+\s+){{0,2}}(?P<name>{_NAME})(?:\s+(?P<score>{_NUMBER}))?")
_PATTERN = re.compile(r'"[^"]+"|[^\s"]+\.\w+')
_NEXT_FILE = re.compile(r'"\*/.*"|"\S+\.(?:lab|rec)"')


def parse(lines: list[str], name: str, speller: Speller) -> list[Turn]:
    """A turn for each label file, with a hypothesis for each alternative, whose score is its labels' sum."""
    turns = []
    opened: Turn | None = None
    alternatives: list[list[tuple[str, float]]] = []
    for number, line in enumerate(map(str.strip, lines), 1):
        place = Place(name, number)
        if not line or line == HEADER:
            continue
        if opened is None:
            opened, alternatives = Turn(_path(line, place), place=place), [[]]
        elif line == ".":
            opened.hyps = [_hypothesis(labels, speller) for labels in alternatives]
            turns.append(opened)
            opened = None
        elif line == "///":
            alternatives.append([])
        elif _NEXT_FILE.fullmatch(line):
            break
        else:
            alternatives[-1].append(_label(line, place, speller))
    if opened is not None:
        raise FstlmError("these labels are never ended", opened.place, "put a period on a line after them")
    _shorten_ids(turns)
    return turns


def _path(line: str, place: Place) -> str:
    if not _PATTERN.fullmatch(line):
        remedy = 'write it as "*/utt1.lab", with the labels below it; a search in a folder is not followed'
        raise FstlmError("expected the name of a label file", place, remedy)
    return posixpath.splitext(line.strip('"').replace("\\", "/"))[0].removeprefix("*/")


def _label(line: str, place: Place, speller: Speller) -> tuple[str, float]:
    if not (fields := _LABEL.fullmatch(line)):
        remedy = "write one word a line, as [START END] WORD [SCORE]; HVite does so without -m and -f"
        raise FstlmError("this is not one label", place, remedy)
    name = fields["name"]
    is_quoted = len(name) > 1 and name[0] == name[-1] and name[0] in "\"'"
    if (word := unescaped(name[1:-1] if is_quoted else name, speller.reading)) is None:
        raise FstlmError("its octal bytes are not text", place, "name their encoding with --encoding")
    return word, float(fields["score"] or 0)


def _hypothesis(labels: list[tuple[str, float]], speller: Speller) -> Hypothesis:
    return Hypothesis(speller.text([word for word, _ in labels]), sum(score for _, score in labels))


def _shorten_ids(turns: list[Turn]) -> None:
    """An id is the file's name alone, unless it takes the folders to tell two files apart."""
    names = [posixpath.basename(str(turn.id)) for turn in turns]
    if len(set(names)) == len(names):
        for turn, short in zip(turns, names):
            turn.id = short
