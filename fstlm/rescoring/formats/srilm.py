"""SRILM's three N-best formats, each with one utterance a file."""

import math
import re

from fstlm.base.errors import FstlmError, Place
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import Reading, split_words
from fstlm.text.turns import Hypothesis, Turn
from fstlm.wfst.lattice import spoken_word

_BYTELOG = 1024 * math.log(1.0001)
_SCORED = re.compile(r"\s*\(\s*(\S+?)\s*\)(.*)")
_TIMED = re.compile(r"(\S+)\s+\(\s*st:\s*(\S+)\s+et:\s*(\S+)\s+g:\s*(\S+)\s+a:\s*([^\s)]+)\s*\)")
_ENDINGS = re.compile(r"(?:\.(?:nbest|score|txt))?(?:\.(?:gz|bz2|xz))?$")


def read(path: FilePath, reading: Reading, acoustic_scale: float = 1.0) -> Turn:
    """The id is the file's name without its ending. Markers, pauses and noises are not words."""
    name = files.name_of(path)
    lines = [(number, line) for number, line in enumerate(reading.text(path).split("\n"), 1) if line.strip()]
    parse, form = _FORMS.get(lines[0][1].strip() if lines else "", _FORMS[""])
    hyps = []
    for number, line in lines[parse is not _columns :]:
        try:
            words, score, am, lm = parse(line)
            if not score < math.inf:
                raise ValueError(score)
        except ValueError as error:
            raise FstlmError("this is not a hypothesis", Place(name, number), f"write {form}") from error
        if am is not None:
            score, am = (
                (score if acoustic_scale == 1 else acoustic_scale * am + (lm or 0)),
                acoustic_scale * am,
            )
        hyps.append(
            Hypothesis(reading.spoken(" ".join(filter(None, map(spoken_word, words)))), score, am, lm)
        )
    hyps.sort(key=lambda hyp: -hyp.score)
    return Turn(_ENDINGS.sub("", re.split(r"[/\\]", name)[-1]), hyps=hyps, place=Place(name))


Parsed = tuple[list[str], float, float | None, float | None]


def _columns(line: str) -> Parsed:
    am, lm, count, *words = split_words(line)
    if not count.isdecimal():
        raise ValueError(count)
    acoustic, language = float(am) * math.log(10), float(lm) * math.log(10)
    return words, acoustic + language, acoustic, language


def _decipher_1(line: str) -> Parsed:
    if not (fields := _SCORED.fullmatch(line)):
        raise ValueError(line)
    return split_words(fields[2]), float(fields[1]) * _BYTELOG, None, None


def _decipher_2(line: str) -> Parsed:
    rest, score, _, _ = _decipher_1(line)
    units = " ".join(rest)
    if _TIMED.sub("", units).strip():
        raise ValueError(line)
    words, am, lm, reached = [], 0.0, 0.0, -math.inf
    for word, _, end, language, acoustic in _TIMED.findall(units):
        if float(end) > reached:  # phones and their states end within the word before them
            words.append(word)
            am, lm, reached = am + float(acoustic), lm + float(language), float(end)
    return words, score, am * _BYTELOG, lm * _BYTELOG


_FORMS = {
    "": (_columns, "the acoustic score, the model's score, the number of words, and the words"),
    "NBestList1.0": (_decipher_1, "(SCORE) and the words"),
    "NBestList2.0": (_decipher_2, "(SCORE), and each word as WORD ( st: 0.1 et: 0.4 g: -9 a: -80 )"),
}
