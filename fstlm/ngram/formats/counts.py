"""Count files, as SRILM has them: the words, a tab and the count.

A count with a decimal point or an exponent is an expected count, and one without is whole.
"""

from collections.abc import Iterator

import numpy as np

from fstlm.base import limits, parallel
from fstlm.base.arrays import Array, offsets_of
from fstlm.base.errors import FstlmError, Place
from fstlm.base.workspace import release
from fstlm.ngram.counts import Counts
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import Reading
from fstlm.text.strings import Spans, Strings, to_arrow
from fstlm.text.vocabulary import BEGIN, END, Vocabulary


def write(counts: Counts, path: FilePath) -> None:
    files.write(path, _text(counts))


def _text(counts: Counts) -> Iterator[memoryview]:
    import pyarrow as pa
    import pyarrow.compute as pc

    trie, words = counts.trie, counts.vocabulary.printed
    size = len(trie.vocabulary)

    def lines(values: Array, order: int, block: slice) -> memoryview:
        nodes = block.start + np.flatnonzero(values[block])
        numbers = to_arrow(values.take(nodes)).cast(pa.large_string())
        if values.dtype.kind == "f":
            numbers = pc.replace_substring_regex(numbers, r"^(\d+)$", r"\1.0")
        rows = trie.ngrams(nodes, order)
        rows[:, 1:] += size
        spelled = words.take(rows.reshape(-1))
        pieces = [Strings(spelled.codes, spelled.offsets[::order]), Strings.from_arrow(numbers)]
        pieces[1] = pieces[1].preceded_by("\t").followed_by("\n")
        return Strings.concatenate(pieces).join(np.arange(2 * len(nodes)).reshape(2, -1).T)

    parts = [values for values in (counts.whole, counts.expected) if values is not None]
    jobs = [
        (part, order, block)
        for order in range(1, trie.order + 1)
        for part in parts
        for block in trie.blocks(order)
    ]
    for text in parallel.stream(lambda job: lines(*job), jobs):
        yield text
        release()


def read(path: FilePath, reading: Reading) -> Counts:
    name = files.name_of(path)
    blocks = parallel.each(lambda block: _parse(*block, name, reading), reading.blocks(path))
    if not any(len(lengths) for _, _, lengths, _, _ in blocks):
        raise FstlmError("there are no counts in the file", Place(name))
    vocabularies, tokens, *columns = zip(*blocks)
    vocabulary, ids = Vocabulary.merge(vocabularies)
    words = np.concatenate([new.take(old) for new, old in zip(ids, tokens)])
    lengths, values, is_whole = map(np.concatenate, columns)
    starts = offsets_of(lengths)[:-1]
    ngrams, chosen = [], []
    for order in range(1, lengths.max() + 1):
        lines = np.flatnonzero(lengths == order)
        rows = words[starts[lines, None] + np.arange(order)]
        possible = ~((rows[:, 1:] == BEGIN).any(axis=1) | (rows[:, :-1] == END).any(axis=1))
        ngrams.append(rows[possible])
        chosen.append(lines[possible])
    whole, expected = (
        [(values * kind)[lines] for lines in chosen] if kind.any() else None for kind in (is_whole, ~is_whole)
    )
    return Counts.from_ngrams(vocabulary, ngrams, whole, expected)


def _parse(
    first_line: int, text: str, name: str, reading: Reading
) -> tuple[Vocabulary, Array, Array, Array, Array]:
    """The words, the length of each n-gram, its count, and whether that is whole."""
    import pyarrow.compute as pc

    fields, sizes = Spans.split((text.lower() if reading.lower else text).encode())
    lines = np.flatnonzero(sizes)
    lengths, lasts = sizes[lines] - 1, np.cumsum(sizes[lines]) - 1
    numbers = fields.take(lasts)
    values = numbers.numbers()
    if len(
        wrong := np.flatnonzero((lengths < 1) | (lengths > limits.ORDER) | ~((values >= 0) & (values < 1e15)))
    ):
        cause = f"expected 1 to {limits.ORDER} words and then a count that is not negative"
        raise FstlmError(
            cause, Place(name, first_line + int(lines[wrong[0]])), "for a corpus, use --from text"
        )
    is_word = np.ones(len(fields), bool)
    is_word[lasts] = False
    is_whole = np.array(pc.ascii_is_decimal(numbers.strings().to_arrow()), bool)
    return *Vocabulary.encode(fields.take(np.flatnonzero(is_word))), lengths, values, is_whole
