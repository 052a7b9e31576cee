"""Kaldi's N-best lists, as `nbest-to-linear` writes them: a line of words for each `utterance-rank`."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

from fstlm.base import progress
from fstlm.base.errors import FstlmError, Place
from fstlm.rescoring.formats.fillers import Speller
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import Reading, split_words
from fstlm.text.turns import Hypothesis, Turn
from fstlm.wfst.formats import symbol_tables


def text_in(folder: FilePath) -> Path | None:
    """The file of words in a folder of N-best files."""
    return _first_of(Path(folder), "words_text", "text", "words")


def read(
    path: FilePath,
    speller: Speller,
    words: FilePath | None = None,
    acoustic_scale: float = 1.0,
    ac_cost: FilePath | None = None,
    lm_cost: FilePath | None = None,
) -> list[Turn]:
    """The costs are in the given files, or else in `ac_cost` and `lm_cost` beside the words."""
    reading = speller.reading
    if os.path.isdir(path):
        path = text_in(path) or Path(path, "text")
    if not files.is_pipe(path):
        folder = Path(path).parent
        ac_cost, lm_cost = ac_cost or _first_of(folder, "ac_cost"), lm_cost or _first_of(folder, "lm_cost")
    if ac_cost is None and lm_cost is None:
        progress.note(f"{files.name_of(path)} has no ac_cost or lm_cost beside it, so every score is 0")
    acoustic, language = _Costs(ac_cost, reading), _Costs(lm_cost, reading)
    entries = list(_entries(path, reading))
    symbol_of = _symbols(list({label for _, _, labels in entries for label in labels}), path, words, reading)
    ranked: dict[str, dict[int, Hypothesis]] = {}
    places: dict[str, Place] = {}
    for place, key, labels in entries:
        utterance, _, rank = key.rpartition("-")
        if not (utterance and rank.isdecimal() and len(rank) < 10):
            raise FstlmError(f"the key {key} does not end in a rank", place, f"write it as {key}-1")
        if int(rank) in (hyps := ranked.setdefault(utterance, {})):
            raise FstlmError(f"the key {key} is used twice", place, "give each hypothesis its own rank")
        am, lm = acoustic.score(key, place, acoustic_scale), language.score(key, place)
        text = speller.text([symbol_of[label] for label in labels])
        hyps[int(rank)] = Hypothesis(text, (am or 0.0) + (lm or 0.0), am, lm)
        places.setdefault(utterance, place)
    return [
        Turn(utterance, hyps=[hyps[rank] for rank in sorted(hyps)], place=places[utterance])
        for utterance, hyps in ranked.items()
    ]


def _symbols(labels: list[str], path: FilePath, words: FilePath | None, reading: Reading) -> dict[str, str]:
    """What each label stands for: itself, or if the labels are ids, its entry in the symbol table."""
    table = symbol_tables.table_of_ids(labels, path, words, reading)
    return dict(
        zip(labels, labels if table is None else symbol_tables.by_id(labels, table, files.name_of(path)))
    )


class _Costs:
    """A file of `key cost` lines, or none."""

    def __init__(self, path: FilePath | None, reading: Reading) -> None:
        self.path = path
        self.costs: dict[str, float] = {}
        for place, key, fields in _entries(path, reading) if path else ():
            try:
                (cost,) = map(float, fields)
                if not cost > -math.inf:
                    raise ValueError(cost)
            except ValueError as error:
                raise FstlmError("expected a key and its cost", place, "write it as utt-1 12.5") from error
            if self.costs.setdefault(key, cost) != cost:
                raise FstlmError(f"the key {key} has two costs", place, "keep one")

    def score(self, key: str, place: Place, scale: float = 1.0) -> float | None:
        if self.path is None:
            return None
        if key not in self.costs:
            raise FstlmError(f"{key} has no cost in {files.name_of(self.path)}", place)
        return 0.0 - scale * self.costs[key]


def _entries(path: FilePath, reading: Reading) -> Iterator[tuple[Place, str, list[str]]]:
    name = files.name_of(path)
    for first, block in reading.blocks(path):
        for number, fields in enumerate(map(split_words, block.split("\n")), first):
            if fields:
                yield Place(name, number), fields[0], fields[1:]


def _first_of(folder: Path, *names: str) -> Path | None:
    paths = (folder / (name + ending) for name in names for ending in ("", ".txt", ".gz"))
    return next((path for path in paths if path.is_file() and path.name != "words.txt"), None)
