"""Writes the one strict form of ARPA that KenLM, Kaldi, SRILM, IRSTLM, HTK and Sphinx all load."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from fstlm.base import parallel, progress
from fstlm.base.arrays import Array, offsets_of, pair
from fstlm.base.workspace import release, released_blocks
from fstlm.ngram.model import NEVER, Model
from fstlm.ngram.trie import ROOT, Trie, unigram
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.strings import Strings
from fstlm.text.vocabulary import BEGIN, END, UNKNOWN

_HIGH, _LOW = 9901, 10_000  # a number is printed as its first two decimals, up to 99.00, and four more


def write(model: Model, path: FilePath) -> None:
    if model.order == 1:
        model = _as_bigram(model)
    elif _lacks_many_suffixes(model.trie):
        model = with_all_suffixes(model)
    files.write(path, _text(model))


def _lacks_many_suffixes(trie: Trie) -> bool:
    """KenLM fills in the suffixes that pruning took, and fails if they outgrow the slack in its tables."""
    bounds = np.array(trie.bounds[2:-2])
    lacking = np.zeros(len(bounds), np.int64)
    for order in range(3, trie.order + 1):
        for suffixes in released_blocks(trie.suffixes[trie.level(order)]):
            lacking[: order - 2] += [np.count_nonzero(suffixes < bound) for bound in bounds[: order - 2]]
    return bool(np.any(lacking >= np.array(trie.sizes[1:-1]) // 2 + (lacking == 0)))


def with_all_suffixes(model: Model) -> Model:
    """The same probabilities, with the suffixes that pruning took put back."""
    levels = map(model.trie.level, range(1, model.order + 1))
    ngrams = [model.trie.ngrams(level, order) for order, level in enumerate(levels, 1)]
    trie, nodes = Trie.closed_over(model.vocabulary, ngrams)
    log10_probs, backoffs = np.full(len(trie), np.nan, np.float32), np.zeros(trie.history_count, np.float32)
    moved = np.concatenate([[ROOT], *nodes])
    log10_probs[moved], backoffs[moved[: len(model.log10_backoffs)]] = (
        model.ngram_log10_probs,
        model.log10_backoffs,
    )
    closed = Model(trie, log10_probs, backoffs)
    closed.fill_by_backoff()
    return closed


def _as_bigram(model: Model) -> Model:
    """KenLM refuses unigram models, so they get one bigram that changes nothing."""
    trie = Trie.from_levels(model.vocabulary, [pair(unigram(np.array([BEGIN])), np.array([END]))])
    log10_probs = np.append(model.ngram_log10_probs, model.ngram_log10_probs[unigram(END)])
    return Model(trie, log10_probs, np.zeros(trie.history_count, np.float32))


def _text(model: Model) -> Iterator[str | memoryview]:
    trie = model.trie
    omits_unknown = (
        not model.is_open
        and not trie.containing(np.arange(len(trie.vocabulary)) == UNKNOWN)[trie.bounds[2] :].any()
    )
    sizes = [trie.sizes[0] - omits_unknown, *trie.sizes[1:]]
    yield "\\data\\\n" + "".join(f"ngram {order}={size}\n" for order, size in enumerate(sizes, 1))
    lines = _Lines(model, omits_unknown)
    with progress.task("writing", len(trie)) as advance:
        for order in range(1, trie.order + 1):
            yield f"\n\\{order}-grams:"
            blocks = parallel.blocks(trie.bounds[order], trie.bounds[order + 1], parallel.BLOCK // 4)
            for block, text in zip(blocks, parallel.stream(partial(lines.of, order), blocks)):
                yield text
                advance(block.stop - block.start)
                release()
            yield "\n"
    yield "\n\\end\\\n"


class _Lines:
    """Joins lines from a table of pieces. A piece starts with the separator that comes before it."""

    def __init__(self, model: Model, omits_unknown: bool) -> None:
        self.model, self.omits_unknown = model, omits_unknown
        words, high = model.vocabulary.strings, _digits(np.arange(_HIGH), 4, point_after=2)
        negative = high.preceded_by("-")
        tables = {
            "word": words.preceded_by(" "),
            "first word": words.preceded_by("\t"),
            "probability": Strings.concatenate([negative, high]).preceded_by("\n"),
            "backoff": Strings.concatenate([negative, high]).preceded_by("\t"),
            "decimals": _digits(np.arange(_LOW), 4),
            "zero backoff": Strings.of(["\t0"]),
            "nothing": Strings.of([""]),
        }
        self.pieces = Strings.concatenate(list(tables.values()))
        self.first = dict(zip(tables, np.cumsum([0, *map(len, tables.values())]).tolist()))

    def of(self, order: int, block: slice) -> memoryview:
        model, has_backoff = self.model, order < self.model.order
        rows = np.empty((block.stop - block.start, order + 2 + 2 * has_backoff), np.int32)
        self._number(rows[:, :2], np.minimum(model.ngram_log10_probs[block], 0), "probability")
        rows[:, 2 : order + 2] = model.trie.ngrams(block, order)
        rows[:, 2] += self.first["first word"]
        if has_backoff:
            backoffs = model.log10_backoffs[block]
            self._number(rows[:, -2:], backoffs, "backoff")
            # ARPA lets a zero be left out, but pyctcdecode and HBuild need the column.
            rows[backoffs == 0, -2:] = self.first["zero backoff"], self.first["nothing"]
        if self.omits_unknown and block.start == 1:
            rows[UNKNOWN] = self.first["nothing"]
        return self.pieces.join(rows)

    def _number(self, columns: Array, values: Array, kind: str) -> None:
        millionths = np.rint(np.multiply(np.clip(values, NEVER, -NEVER), 1e6, dtype=np.float64)).astype(
            np.int32
        )
        size = np.abs(millionths)
        high = size // _LOW
        columns[:, 1] = size - high * _LOW + self.first["decimals"]
        columns[:, 0] = high + (millionths >= 0) * np.int32(_HIGH) + self.first[kind]


def _digits(numbers: Array, width: int, point_after: int = 0) -> Strings:
    """Zero-padded numbers. With a decimal point among the digits, a leading zero is dropped."""
    codes = (numbers[:, None] // 10 ** np.arange(width)[::-1] % 10 + ord("0")).astype(np.uint8)
    shown = np.ones((len(numbers), width + bool(point_after)), bool)
    if point_after:
        codes = np.insert(codes, point_after, ord("."), axis=1)
        shown[:, 0] = codes[:, 0] != ord("0")
    return Strings(codes[shown], offsets_of(shown.sum(axis=1)))
