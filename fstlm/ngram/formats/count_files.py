"""Count files, as SRILM has them: the words, a tab and the count.

Smoothing must know whether counts are whole or expected, and pooling whether they are a grammar's. Other
programs drop comments and write 1.0 as 1, so the file says both through its n-grams and their values:

- A count with a fraction makes all the counts expected ones. So does a decimal point in every count.
- A file that holds both kinds lists n-grams twice: as whole numbers, and with a decimal point.
- Expected counts that total one sentence are a grammar's. Where that would mislead, the count 0 of an
  n-gram that no text can hold says what they are.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fstlm.base import limits, parallel, progress
from fstlm.base.arrays import Array, offsets_of
from fstlm.base.errors import FstlmError, Place
from fstlm.base.workspace import release
from fstlm.ngram.counts import Counts
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import Reading
from fstlm.text.strings import Spans, Strings, to_arrow
from fstlm.text.vocabulary import BEGIN, END, MARKERS, Vocabulary

_FLAGS = {False: (END, BEGIN), True: (END, END)}  # the impossible bigram for each value of `per_sentence`


def write(counts: Counts, path: FilePath) -> None:
    """By order, and within an order the whole counts before the expected ones. Zeros are left out."""
    files.write(path, _text(counts))


def _text(counts: Counts) -> Iterator[memoryview | str]:
    trie, printed = counts.trie, counts.vocabulary.printed
    jobs = [
        (values, order, block)
        for order in range(1, trie.order + 1)
        for values in (counts.whole, counts.expected)
        if values is not None
        for block in trie.blocks(order)
    ]
    for text in parallel.stream(lambda job: _lines(counts, printed, *job), jobs):
        yield text
        release()
    if counts.per_sentence != _totals_one_sentence(counts):
        yield " ".join(MARKERS[word] for word in _FLAGS[counts.per_sentence]) + "\t0\n"


def _lines(counts: Counts, printed: Strings, values: Array, order: int, block: slice) -> memoryview:
    """The lines for a block of nodes of one order. `printed` has each word, then each after a space."""
    import pyarrow as pa
    import pyarrow.compute as pc

    nodes = block.start + np.flatnonzero(values[block])
    numbers = to_arrow(values.take(nodes)).cast(pa.large_string())
    if values.dtype.kind == "f":
        numbers = pc.replace_substring_regex(numbers, r"^(\d+)$", r"\1.0")
    rows = counts.trie.ngrams(nodes, order)
    rows[:, 1:] += len(counts.vocabulary)
    words = printed.take(rows.reshape(-1))
    ngrams = Strings(words.codes, words.offsets[::order])
    endings = Strings.from_arrow(numbers).preceded_by("\t").followed_by("\n")
    in_turn = np.arange(2 * len(nodes)).reshape(2, -1).T
    return Strings.concatenate([ngrams, endings]).join(in_turn)


def _totals_one_sentence(counts: Counts) -> bool:
    return counts.whole is None and math.isclose(counts.sentences, 1, rel_tol=1e-4)


class _Lines(NamedTuple):
    """Some lines of a file. `words` has their n-grams end to end; the other arrays have one entry a line."""

    vocabulary: Vocabulary
    words: Array
    orders: Array
    values: Array
    is_digits: Array  # whether the count is written with no point and no exponent

    @classmethod
    def concatenate(cls, parts: list["_Lines"]) -> "_Lines":
        vocabulary, new_ids = Vocabulary.merge([part.vocabulary for part in parts])
        return cls(
            vocabulary,
            np.concatenate([ids.take(part.words) for ids, part in zip(new_ids, parts)]),
            np.concatenate([part.orders for part in parts]),
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.is_digits for part in parts]),
        )


def read(path: FilePath, reading: Reading) -> Counts:
    """The whole file, in memory. Repeated n-grams add up, and missing lower orders are derived."""
    name = files.name_of(path)
    blocks = parallel.each(lambda block: _parse(*block, name, reading), reading.blocks(path))
    if not any(len(block.orders) for block in blocks):
        raise FstlmError("there are no counts in the file", Place(name))
    lines = _Lines.concatenate(list(blocks))
    starts = offsets_of(lines.orders)[:-1]
    ngrams, positions = _possible_ngrams(lines, starts, name)
    flag = _flag(lines, starts)
    is_whole = _which_are_whole(lines, starts, is_flagged=flag is not None)

    def by_order(is_of_kind: Array) -> list[Array] | None:
        values = lines.values * is_of_kind
        return [values[chosen] for chosen in positions] if is_of_kind.any() else None

    counts = Counts.from_ngrams(lines.vocabulary, ngrams, by_order(is_whole), by_order(~is_whole))
    return replace(counts, per_sentence=_totals_one_sentence(counts) if flag is None else flag, name=name)


def _parse(first_line: int, text: str, name: str, reading: Reading) -> _Lines:
    import pyarrow.compute as pc

    fields, fields_by_line = Spans.split((text.lower() if reading.lower else text).encode())
    filled = np.flatnonzero(fields_by_line)
    orders, last_fields = fields_by_line[filled] - 1, np.cumsum(fields_by_line[filled]) - 1
    numbers = fields.take(last_fields)
    values = numbers.numbers()
    is_valid = (orders >= 1) & (orders <= limits.ORDER) & (values >= 0) & (values < 1e15)
    if not is_valid.all():
        cause = f"expected 1 to {limits.ORDER} words and then a count that is not negative"
        place = Place(name, first_line + int(filled[np.argmin(is_valid)]))
        raise FstlmError(cause, place, "for a corpus, use --from text")
    is_word = np.ones(len(fields), bool)
    is_word[last_fields] = False
    vocabulary, words = Vocabulary.encode(fields.take(np.flatnonzero(is_word)))
    is_digits = np.array(pc.ascii_is_decimal(numbers.strings().to_arrow()), bool)
    return _Lines(vocabulary, words, orders, values, is_digits)


def _possible_ngrams(lines: _Lines, starts: Array, name: str) -> tuple[list[Array], list[Array]]:
    """For each order, the n-grams that lie within a sentence as rows of word ids, and their lines."""
    ngrams, positions, left_out = [], [], 0
    for order in range(1, lines.orders.max() + 1):
        chosen = np.flatnonzero(lines.orders == order)
        rows = lines.words[starts[chosen, None] + np.arange(order)]
        crosses = (rows[:, 1:] == BEGIN).any(axis=1) | (rows[:, :-1] == END).any(axis=1)
        left_out += int(np.count_nonzero(lines.values[chosen[crosses]]))
        ngrams.append(rows[~crosses])
        positions.append(chosen[~crosses])
    if left_out:
        progress.note(f"{name}: n-grams that cross the end of a sentence are left out: {left_out:,}")
    while len(ngrams) > 1 and not len(ngrams[-1]):
        del ngrams[-1], positions[-1]
    return ngrams, positions


def _flag(lines: _Lines, starts: Array) -> bool | None:
    """The value of `per_sentence`, if the file gives one."""
    zeros = starts[(lines.orders == 2) & (lines.values == 0)]
    for per_sentence, (first, second) in _FLAGS.items():
        if np.any((lines.words[zeros] == first) & (lines.words[zeros + 1] == second)):
            return per_sentence
    return None


def _which_are_whole(lines: _Lines, starts: Array, is_flagged: bool) -> Array:
    """For each line, whether its count was seen, and not just expected."""
    unigrams = np.flatnonzero(lines.orders == 1)
    words, is_digits = lines.words[starts[unigrams]], lines.is_digits[unigrams]
    holds_both_kinds = np.isin(words[~is_digits], words[is_digits]).any()
    if holds_both_kinds:
        return lines.is_digits
    has_fractions = np.any(lines.values[~lines.is_digits] % 1)
    all_are_whole = lines.is_digits.any() and not has_fractions and not is_flagged
    return np.full(len(lines.values), all_are_whole)
