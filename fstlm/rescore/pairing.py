"""Bringing together the references and the results of several systems, from turns or from transcripts."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from fstlm.base.errors import FstlmError, Place
from fstlm.text import files
from fstlm.text.corpus import Corpus, Text
from fstlm.text.files import FilePath
from fstlm.text.reading import PLAIN, Reading, split_words
from fstlm.text.turns import Hypothesis, Turn
from fstlm.verbs.formats import format_to_read
from fstlm.verbs.loading import as_turns

TRANSCRIPTS = ("text", "kaldi-text", "trn")

_TRN = re.compile(r"(?P<text>.*)\((?P<id>[^()\s]+)(?:\s+[-+.\deE]+)?\)\s*")  # PocketSphinx adds a score
_KALDI = re.compile(r"\s*(?P<id>\S+)(?P<text>.*)")
_LOOKS_LIKE_ID = re.compile(r"_|\D\d|\d\D|^0\d")


@dataclass(frozen=True)
class Results:
    """One input's turns. The lines of a transcript are their only hypotheses."""

    name: str
    turns: list[Turn]
    has_ids: bool = True


def read_results(source: Any, format: str | None = None, reading: Reading = PLAIN) -> Results:
    """From turns, sentences, or a file of turns or of one of the `TRANSCRIPTS`."""
    if isinstance(source, Results):
        return source
    if isinstance(source, Text):
        source, reading = source.source, source.reading
    if not isinstance(source, files.PATH_TYPES):
        given = list(getattr(source, "turns", source))
        if given and isinstance(given[0], str):
            turns = [Turn(number, hyps=[Hypothesis(text)]) for number, text in enumerate(Corpus.of(given), 1)]
            return Results("<sentences>", turns, has_ids=False)
        return Results("<turns>", as_turns(given))
    if (format is None and format_to_read(source, reading).holds != "turns") or format in TRANSCRIPTS:
        return _read_transcript(source, format, reading)
    return Results(files.name_of(source), as_turns(Text(source, reading)))


def _read_transcript(path: FilePath, format: str | None, reading: Reading) -> Results:
    name, lines = files.name_of(path), reading.text(path).removesuffix("\n").split("\n")
    filled = [(Place(name, number), line) for number, line in enumerate(lines, 1) if line.strip()]
    format = format or _format_of(path, [line for _, line in filled])
    if format == "text":
        texts = enumerate(map(reading.spoken, lines), 1)
        return Results(name, [Turn(number, hyps=[Hypothesis(text)]) for number, text in texts], has_ids=False)
    turns = []
    for place, line in filled:
        if not (fields := (_TRN if format == "trn" else _KALDI).fullmatch(line)):
            raise FstlmError("the line does not end in an id", place, "write it as: the words (id)")
        turns.append(Turn(fields["id"], hyps=[Hypothesis(reading.spoken(fields["text"]))], place=place))
    return Results(name, turns)


def _format_of(path: FilePath, lines: list[str]) -> str:
    if files.extension(path) == ".trn" or 2 * sum(bool(_TRN.fullmatch(line)) for line in lines) > len(lines):
        return "trn"
    firsts = [words[0] for line in lines if (words := split_words(line))]
    counted = len(firsts) > 2 and all(map(str.isdigit, firsts)) and len(set(firsts)) == len(firsts)
    return "kaldi-text" if counted or (all(map(_LOOKS_LIKE_ID.search, firsts)) and firsts) else "text"


def with_references(results: Results, references: Results) -> Results:
    """A turn for each reference, which has no hypotheses if the results lack it."""
    said = {id(turn): turn.ref for turn in references.turns}
    if all(ref is None for ref in said.values()) and all(len(t.hyps or ()) == 1 for t in references.turns):
        said = {id(turn): (turn.hyps or [])[0].text for turn in references.turns}
    turns = [
        replace(reference, ref=said[id(reference)], hyps=None)
        if turn is None
        else replace(
            turn,
            id=turn.id if results.has_ids else reference.id,
            ref=said[id(reference)],
            **{
                name: getattr(turn, name) or getattr(reference, name)
                for name in ("state", "speaker", "moves")
            },
        )
        for reference, turn in paired(references, results)
    ]
    return Results(results.name, turns, results.has_ids or references.has_ids)


def paired(first: Results, second: Results) -> list[tuple[Turn, Turn | None]]:
    """Each turn of the first with the second's of the same id, or on the same line if either has no ids."""
    if not (first.has_ids and second.has_ids):
        return list(zip(*_of_one_length(first, second)))
    ids, other_ids = ([str(turn.id) for turn in one.turns] for one in (first, second))
    if ids == other_ids:
        return list(zip(first.turns, second.turns))
    for results, names in ((first, ids), (second, other_ids)):
        if len(set(names)) < len(names):
            repeated = Counter(names).most_common(1)[0][0]
            place = [turn for turn, name in zip(results.turns, names) if name == repeated][1].place
            raise FstlmError(f"the id {repeated} is used twice", place, "give each turn an id of its own")
    by_id = dict(zip(other_ids, second.turns))
    if by_id.keys().isdisjoint(ids):
        cause = f"it shares no id with {first.name}"
        raise FstlmError(cause, Place(second.name), "if the lines have no ids, give --from text")
    return list(zip(first.turns, map(by_id.get, ids)))


def _of_one_length(first: Results, second: Results) -> list[list[Turn]]:
    """Blank lines are empty sentences. If the lengths then differ, those at the end go, and then all do."""
    both = [first.turns, second.turns]
    filled = [
        [turn for turn in one.turns if one.has_ids or first_text(turn).strip()] for one in (first, second)
    ]
    length = max((int(kept[-1].id) if kept and not one.has_ids else len(kept))
                 for one, kept in zip((first, second), filled))  # fmt: skip
    if len(first.turns) == len(second.turns):
        return both
    if length <= min(map(len, both)):
        return [turns[:length] for turns in both]
    if len(filled[0]) == len(filled[1]):
        return filled
    cause = f"it has {len(second.turns):,} sentences, and {first.name} has {len(first.turns):,}"
    remedy = "give one line for each, or ids in both; --from kaldi-text reads each first word as an id"
    raise FstlmError(cause, Place(second.name), remedy)


def first_text(turn: Turn) -> str:
    """What the system heard, which is nothing if it has no hypothesis."""
    return turn.hyps[0].text if turn.hyps else ""
