"""SRILM's three N-best formats, each with one utterance a file. See its nbest-format(5)."""

import math
import re
from typing import NamedTuple

from fstlm.base.errors import FstlmError, Place
from fstlm.rescoring.formats.fillers import Speller
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import split_words
from fstlm.text.turns import Hypothesis, Turn

_SCORE = r"[-+]?(?:[\d.]+(?:[eE][-+]?\d+)?|(?i:inf(?:inity)?))"
_ONLY_DIGITS = r"[\d \t]+(?:\n|\Z)"  # a line of spoken digits, or of an FST
LOOK = (
    rf"\A\s*(?:NBestList[12]\.0(?!\S)|\(\s*{_SCORE}\s*\)"
    rf"|(?:(?=0[ \t]+0[ \t])|(?!{_ONLY_DIGITS})){_SCORE}[ \t]+{_SCORE}[ \t]+\d+(?!\S))"
)

_BYTELOG = 1024 * math.log(1.0001)  # Decipher's unit, as a natural logarithm
_SCORED = re.compile(r"\s*\(\s*(\S+?)\s*\)(.*)")
_TIMED = re.compile(r"(\S+)\s+\(\s*st:\s*(\S+)\s+et:\s*(\S+)\s+g:\s*(\S+)\s+a:\s*([^\s)]+)\s*\)")
_ENDINGS = re.compile(r"(?:\.(?:nbest|score|txt))?(?:\.(?:gz|bz2|xz))?$", re.IGNORECASE)


class _Line(NamedTuple):
    """Scores are natural logarithms."""

    symbols: list[str]
    score: float
    am: float | None = None
    lm: float | None = None


def read(path: FilePath, speller: Speller, acoustic_scale: float = 1.0) -> Turn:
    """The hypotheses, best first. The id is the file's name without its ending."""
    name, text = files.name_of(path), speller.reading.text(path)
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    has_header = bool(lines) and lines[0][1].strip() in _FORMS
    parse, form = _FORMS[lines.pop(0)[1].strip() if has_header else _version_of(text)]
    hyps = []
    for number, line in lines:
        try:
            symbols, score, am, lm = parse(line)
            if not score < math.inf:
                raise ValueError(score)
        except ValueError as error:
            raise FstlmError("this is not a hypothesis", Place(name, number), f"write {form}") from error
        if am is not None and acoustic_scale != 1:
            am *= acoustic_scale
            score = am + (lm or 0)
        hyps.append(Hypothesis(speller.text(symbols), score, am, lm))
    hyps.sort(key=lambda hyp: -hyp.score)
    return Turn(_ENDINGS.sub("", re.split(r"[/\\]", name)[-1]), hyps=hyps, place=Place(name))


def _version_of(headless: str) -> str:
    if not headless.lstrip().startswith("("):
        return ""
    return "NBestList2.0" if re.search(r"\(\s*st:", headless) else "NBestList1.0"


def _columns(line: str) -> _Line:
    am, lm, count, *symbols = split_words(line)
    if not count.isdecimal():
        raise ValueError(count)
    acoustic, language = float(am) * math.log(10), float(lm) * math.log(10)
    return _Line(symbols, acoustic + language, acoustic, language)


def _decipher_1(line: str) -> _Line:
    if not (fields := _SCORED.fullmatch(line)):
        raise ValueError(line)
    return _Line(split_words(fields[2]), float(fields[1]) * _BYTELOG)


def _decipher_2(line: str) -> _Line:
    whole = _decipher_1(line)
    units = " ".join(whole.symbols)
    if _TIMED.sub("", units).strip():
        raise ValueError(line)
    words, am, lm, reached = [], 0.0, 0.0, -math.inf
    for word, _, end, language, acoustic in _TIMED.findall(units):
        if float(end) > reached:  # phones and their states end within the word before them
            words.append(word)
            am, lm, reached = am + float(acoustic), lm + float(language), float(end)
    return _Line(words, whole.score, am * _BYTELOG, lm * _BYTELOG)


_FORMS = {
    "": (_columns, "the acoustic score, the model's score, the number of words, and the words"),
    "NBestList1.0": (_decipher_1, "(SCORE) and the words"),
    "NBestList2.0": (_decipher_2, "(SCORE), and each word as WORD ( st: 0.1 et: 0.4 g: -9 a: -80 )"),
}
