"""Parsing Chinese, Japanese or Thai by characters, wherever grammar and text have their spaces."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from fstlm.base.arrays import offsets_of
from fstlm.grammar.tree import Expression, Grammar
from fstlm.text import scripts
from fstlm.wfst.matching.derivations import Derivations


@lru_cache(16)
def in_characters(grammar: Grammar) -> Grammar:
    """The same sentences, with each character of an unspaced script as a word."""

    def split(part: Expression) -> Expression:
        return " ".join(scripts.split_unspaced(part).split()) if isinstance(part, str) else part

    return grammar.rewrite(split)


def with_retried(first: Derivations, retried: list[int], second: Derivations) -> Derivations:
    """The derivations of some sentences as written, with those at `retried` taken from a parse by characters.

    Their positions are made to count the written words, and their slots to hold the written text.
    """
    names = {name: number for number, name in enumerate(first.names or ("",))}
    rows = [
        list(zip(first.outputs[start:stop].tolist(), first.positions[start:stop].tolist()))
        for start, stop in zip(first.offsets, first.offsets[1:])
    ]
    sentences = list(first.corpus)
    for number, parsed, start, stop in zip(retried, second.corpus, second.offsets, second.offsets[1:]):
        outputs = [second.names[output] for output in second.outputs[start:stop]]
        units_read = offsets_of(np.array([len(scripts.units_of(word)) for word in parsed.split(" ")]))
        written = _as_written(sentences[number], outputs, units_read[second.positions[start:stop]].tolist())
        rows[number] = [(names.setdefault(name, len(names)), position) for name, position in written]
    events = np.array([event for row in rows for event in row], int).reshape(-1, 2)
    offsets = offsets_of(np.array(list(map(len, rows)), int))
    return replace(first, offsets=offsets, outputs=events[:, 0], positions=events[:, 1], names=list(names))


def _as_written(sentence: str, outputs: list[str], positions: list[int]) -> list[tuple[str, int]]:
    units = [
        (number, unit) for number, word in enumerate(sentence.split(" ")) for unit in scripts.units_of(word)
    ]
    written, starts = [], []
    for name, position in zip(outputs, positions):
        words_read = units[position - 1][0] + 1 if position else 0
        if name.startswith("open:"):
            starts.append(position)
            words_read = units[position][0] if position < len(units) else words_read
        elif name.startswith("close:") and starts:
            said = units[starts.pop() : position]
            if "=" not in name:
                spaced = (
                    " " * (at > 0 and said[at - 1][0] != word) + unit for at, (word, unit) in enumerate(said)
                )
                name += "=" + scripts.join_unspaced("".join(spaced))
        written.append((name, words_read))
    return written
