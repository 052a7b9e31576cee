"""Parsing Chinese, Japanese or Thai by characters, wherever grammar and text have their spaces."""

from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from fstlm.base.arrays import offsets_of
from fstlm.grammar.parsing.retrying import overlaid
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
    rows = []
    sentences = zip(first.corpus.take(np.array(retried)), second.corpus)
    for (sentence, parsed), (start, stop) in zip(sentences, pairwise(second.offsets)):
        outputs = [second.names[output] for output in second.outputs[start:stop]]
        units_read = offsets_of(np.array([len(scripts.units_of(word)) for word in parsed.split(" ")]))
        rows += _as_written(sentence, outputs, units_read[second.positions[start:stop]].tolist())
    names, positions = [name for name, _ in rows], np.array([position for _, position in rows], int)
    return overlaid(
        first, retried, replace(second, outputs=np.arange(len(rows)), positions=positions, names=names)
    )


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
