"""Bringing together the references and the results of several systems, from turns or from transcripts."""

import os
import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from fstlm.base.errors import FstlmError, Place
from fstlm.rescoring.formats import format_of, read_lists
from fstlm.text import files, store
from fstlm.text.corpus import Corpus, Text
from fstlm.text.files import FilePath
from fstlm.text.reading import PLAIN, Reading, split_words
from fstlm.text.turns import Hypothesis, Turn
from fstlm.verbs.loading import as_turns, load, wrong_kind

TRANSCRIPTS = ("text", "kaldi-text", "trn")

_TRN = re.compile(r"(?P<text>.*)\((?P<id>[^()\s]+)(?:\s+[-+.\deE]+)?\)\s*")  # PocketSphinx adds a score
_KALDI = re.compile(r"\s*(?P<id>\S+)(?P<text>.*)")
_LOOKS_LIKE_ID = re.compile(r"_|\D\d|\d\D|^0\d")


@dataclass(frozen=True)
class Results:
    """One input's turns. Each line of a transcript is a turn's only hypothesis, even among references."""

    name: str
    turns: list[Turn]
    is_transcript: bool = False
    has_ids: bool = True


def read_results(source: Any, format: str | None = None, reading: Reading = PLAIN) -> Results:
    """From turns, sentences, or a file of lists, of lattices or of one of the `TRANSCRIPTS`."""
    if isinstance(source, Results):
        return source
    if isinstance(source, Text):
        source, reading = source.source, source.reading
    if not isinstance(source, files.PATH_TYPES):
        given = list(getattr(source, "turns", source))
        if given and isinstance(given[0], str):
            turns = [Turn(number, hyps=[Hypothesis(text)]) for number, text in enumerate(Corpus.of(given), 1)]
            return Results("<sentences>", turns, is_transcript=True, has_ids=False)
        return Results("<turns>", as_turns(given))
    if not os.path.isdir(source) and files.head_of(source).startswith(store.MAGIC):
        raise wrong_kind(load(source), "a recognizer's results")
    # Kaldi's and SRILM's lists can pass for transcripts, so a single file of them needs its format named.
    is_lists = os.path.isdir(source) or format_of(source, reading) in ("turns", "slf")
    if format in TRANSCRIPTS or not (format or is_lists):
        return _read_transcript(source, format, reading)
    if not (turns := read_lists(source, format, reading)):
        raise FstlmError("it is empty", Place(files.name_of(source)))
    return Results(files.name_of(source), turns)


def _read_transcript(path: FilePath, format: str | None, reading: Reading) -> Results:
    name, lines = files.name_of(path), reading.text(path).removesuffix("\n").split("\n")
    filled = [(Place(name, number), line) for number, line in enumerate(lines, 1) if line.strip()]
    format = format or _transcript_format(path, [line for _, line in filled])
    if format == "text":
        texts = enumerate(map(reading.spoken, lines), 1)
        return Results(
            name,
            [Turn(number, hyps=[Hypothesis(text)]) for number, text in texts],
            is_transcript=True,
            has_ids=False,
        )
    turns = []
    for place, line in filled:
        if not (fields := (_TRN if format == "trn" else _KALDI).fullmatch(line)):
            raise FstlmError("the line does not end in an id", place, "write it as: the words (id)")
        turns.append(Turn(fields["id"], hyps=[Hypothesis(reading.spoken(fields["text"]))], place=place))
    return Results(name, turns, is_transcript=True)


def _transcript_format(path: FilePath, lines: list[str]) -> str:
    if files.extension(path) == ".trn" or 2 * sum(bool(_TRN.fullmatch(line)) for line in lines) > len(lines):
        return "trn"
    firsts = [words[0] for line in lines if (words := split_words(line))]
    counted = len(firsts) > 2 and any(
        firsts == [str(row + start) for row in range(len(firsts))] for start in (0, 1)
    )
    return "kaldi-text" if counted or (all(map(_LOOKS_LIKE_ID.search, firsts)) and firsts) else "text"


def with_references(results: Results, references: Results) -> Results:
    """A turn for each reference, which has no hypotheses if the results lack it."""
    turns = []
    for given, turn in paired(references, results):
        ref = first_text(given) if references.is_transcript else given.ref
        if turn is None:
            turns.append(replace(given, ref=ref, hyps=None))
        else:
            state, speaker = turn.state or given.state, turn.speaker or given.speaker
            moves = turn.moves or given.moves
            name = turn.id if results.has_ids else given.id
            turns.append(replace(turn, id=name, ref=ref, state=state, speaker=speaker, moves=moves))
    return Results(results.name, turns, has_ids=results.has_ids and references.has_ids)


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
    """Blank lines are empty sentences. If the lengths then differ, those at the end go, or else all do."""
    both = [first.turns, second.turns]
    filled = [
        [turn for turn in one.turns if one.has_ids or first_text(turn).strip()] for one in (first, second)
    ]
    length = min(map(len, both))
    surplus = {id(turn) for turns in both for turn in turns[length:]}
    if not any(id(turn) in surplus for turns in filled for turn in turns):
        return [turns[:length] for turns in both]
    if len(filled[0]) == len(filled[1]):
        return filled
    cause = f"it has {len(second.turns):,} sentences, and {first.name} has {len(first.turns):,}"
    remedy = "give one line for each, or ids in both; --from kaldi-text reads each first word as an id"
    raise FstlmError(cause, Place(second.name), remedy)


def first_text(turn: Turn) -> str:
    """What the system heard, which is nothing if it has no hypothesis."""
    return turn.hyps[0].text if turn.hyps else ""
