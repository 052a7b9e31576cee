"""Reads any toolkit's ARPA file, and repairs what can be repaired without changing a score."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Literal, NamedTuple

import numpy as np

from fstlm.base import limits, parallel, progress
from fstlm.base.arrays import Array
from fstlm.base.errors import Finding, FstlmError, Place
from fstlm.ngram.backoff import CLOSED, NEVER
from fstlm.ngram.formats.arpa_sections import Piece, Sections, parse
from fstlm.ngram.formats.arpa_words import read_words
from fstlm.ngram.formats.arpa_writing import write
from fstlm.ngram.model import Model
from fstlm.ngram.trie import ROOT, Trie, unigram
from fstlm.text.files import FilePath
from fstlm.text.reading import Reading
from fstlm.text.strings import Strings
from fstlm.text.vocabulary import BEGIN, END, MARKERS, UNKNOWN, Vocabulary

__all__ = ["read", "write"]

_ROUNDING = 1e-4  # a log10 probability this far above zero is a writer's rounding


class _Section(NamedTuple):
    """The entries of one order, with a row for each."""

    lines: Array
    log10_probs: Array
    log10_backoffs: Array
    ngrams: Array  # (rows, order) word ids, with -1 for a word that is no unigram

    @classmethod
    def concatenate(cls, parts: list["_Section"]) -> "_Section":
        return cls(*parallel.each(np.concatenate, zip(*parts)))

    def without(self, dropped: Array) -> "_Section":
        return _Section(*(column[~dropped] for column in self))


def read(path: FilePath, reading: Reading) -> Model:
    """The model, with what was mended in its `repairs`. If anything was dropped, a note says how much."""
    with progress.task("reading"):
        reader = _Reader(path, reading)
        model = replace(reader.model(), name=reader.name, repairs=tuple(reader.findings))
        if reading.lower or reading.strip_punctuation:
            model = model.respelled(reading.spoken)
    if reader.dropped:
        counts = " and ".join(
            f"{count:,} {what}{'s' * (count > 1)}" for what, count in reader.dropped.items()
        )
        progress.note(f"{reader.name}: dropped {counts}; fstlm check says why")
    return model


class _Reader:
    def __init__(self, path: FilePath, reading: Reading) -> None:
        self.source, self.reading = Sections(path, reading), reading
        self.name = self.source.name
        self.findings: list[Finding] = []
        self.dropped: Counter[str] = Counter()
        self.spelled = self.vocabulary = Vocabulary.of([])  # the words as the file has them, and as we do
        self.ids = np.zeros(0, np.int32)  # from the first to the second, then -1 for any other word

    def model(self) -> Model:
        sections = list(self._sections())
        self._require_declared_sizes(sections)
        if self.source.lines_after_end:
            self._drop(np.array(self.source.lines_after_end), "text after \\end\\")
        for section in sections:
            self._require_values_in_range(section)
        return self._assemble(list(map(self._without_unreachable, sections)))

    def _sections(self) -> Iterator[_Section]:
        for order, pieces in groupby(self.source, key=lambda piece: piece.order):
            if order == 1:
                yield self._unigrams(list(pieces))
            else:
                yield _Section.concatenate(parallel.each(self._ngrams, pieces))

    def _unigrams(self, pieces: list[Piece]) -> _Section:
        entries = parallel.each(partial(parse, name=self.name), pieces)
        spellings = Strings.concatenate([one.words.strings() for one in entries])
        self.spelled, words = Vocabulary.encode(spellings.spans())
        lines = np.concatenate([one.lines for one in entries])
        log10_probs = np.concatenate([one.log10_probs for one in entries])
        log10_backoffs = np.concatenate([one.log10_backoffs for one in entries])
        self.vocabulary, ids = read_words(self.spelled, words, lines, self.name, self.reading)
        self.ids = np.append(ids, -1).astype(np.int32)
        return _Section(lines, log10_probs, log10_backoffs, self.ids.take(words)[:, None])

    def _ngrams(self, piece: Piece) -> _Section:
        entries = parse(piece, self.name)
        ngrams = self.ids.take(self.spelled.ids(entries.words, missing=-1)).reshape(piece.order, -1).T
        return _Section(entries.lines, entries.log10_probs, entries.log10_backoffs, ngrams)

    def _require_declared_sizes(self, sections: list[_Section]) -> None:
        for order, (declared, place) in self.source.declared.items():
            found = len(sections[order - 1].lines) if order <= len(sections) else 0
            if found != declared:
                remedy = "get a whole copy, or correct the count if the file was edited"
                raise FstlmError(f"{order}-grams: {declared} declared, {found} found", place, remedy)
        if not sections or not len(sections[0].lines):
            raise FstlmError("the model has no words", Place(self.name))

    def _require_values_in_range(self, section: _Section) -> None:
        """A probability that is only rounded to above 1 is mended in place."""
        log10_probs = section.log10_probs
        if len(wrong := np.flatnonzero(log10_probs > _ROUNDING)):
            cause = f"the log10 probability {log10_probs[wrong[0]]:g} is above zero"
            raise FstlmError(cause, Place(self.name, int(section.lines[wrong[0]])), "estimate it again")
        if len(wrong := np.flatnonzero(section.log10_backoffs > limits.LOG10_BACKOFF)):
            cause = f"the log10 backoff weight is over {limits.LOG10_BACKOFF}"
            raise FstlmError(cause, Place(self.name, int(section.lines[wrong[0]])), "estimate it again")
        if len(rounded := np.flatnonzero(log10_probs > 0)):
            self._report(section.lines[rounded], "a log10 probability just above zero", "it is read as 0")
            log10_probs[rounded] = 0

    def _without_unreachable(self, section: _Section) -> _Section:
        ngrams = section.ngrams
        unlisted, misplaced = np.zeros((2, len(ngrams)), bool)
        for column in range(1, ngrams.shape[1]):
            unlisted |= (ngrams[:, column - 1] | ngrams[:, column]) < 0
            misplaced |= (ngrams[:, column - 1] == END) | (ngrams[:, column] == BEGIN)
        if not (unreachable := unlisted | misplaced).any():
            return section
        self._drop(section.lines[unlisted], "a word that is not among the unigrams")
        self._drop(section.lines[misplaced & ~unlisted], "a sentence marker inside an n-gram")
        return section.without(unreachable)

    def _assemble(self, sections: list[_Section]) -> Model:
        trie, nodes = Trie.from_ngrams(self.vocabulary, [section.ngrams for section in sections])
        log10_probs = np.full(len(trie), np.nan, np.float32)  # NaN until a line gives a value
        model = Model(trie, log10_probs, np.zeros(trie.history_count, np.float32))
        for order, (section, found) in enumerate(zip(sections, nodes), 1):
            log10_probs[found] = section.log10_probs
            backoffs = self._usable_backoffs(section, is_highest=order >= trie.order)
            if backoffs is not None:
                model.log10_backoffs[found] = backoffs
            if len(found) > np.count_nonzero(~np.isnan(log10_probs[trie.level(order)])):
                self._drop_repeats(model, section, found, backoffs)
        self._complete_markers(log10_probs)
        if len(added := model.fill_by_backoff()):
            cause = f"the history {trie.spell(added[0])!r} has no entry ({len(added):,} in all)"
            self._report_added(cause, "it is added at its backed-off value")
        return model

    def _usable_backoffs(self, section: _Section, is_highest: bool) -> Array | None:
        """No word follows `</s>`, and an n-gram of the highest order is no history."""
        given = section.log10_backoffs
        if is_highest:
            usable, is_unused = None, given != 0
        else:
            usable = given * (section.ngrams[:, -1] != END)
            is_unused = given != usable
        if len(lines := section.lines[is_unused]):  # several toolkits write these, so they are no fault
            self.dropped["unused backoff weight"] += len(lines)
            self._report(lines, "a backoff weight on an n-gram that is no history", "it is dropped", "note")
        return usable

    def _drop_repeats(self, model: Model, section: _Section, nodes: Array, backoffs: Array | None) -> None:
        """The model has one line's values for each node, and the other lines must agree with those."""
        comparisons = {"probabilities": model.ngram_log10_probs[nodes] != section.log10_probs}
        if backoffs is not None:
            comparisons["backoff weights"] = model.log10_backoffs[nodes] != backoffs
        for values, differ in comparisons.items():
            if len(rows := np.flatnonzero(differ)):
                cause = f"{model.trie.spell(nodes[rows[0]])!r} is listed twice, with different {values}"
                place = Place(self.name, int(section.lines[rows[0]]))
                raise FstlmError(cause, place, "remove one of the lines")
        _, firsts = np.unique(nodes, return_index=True)
        self._drop(np.delete(section.lines, firsts), "an n-gram that is listed twice")

    def _complete_markers(self, log10_probs: Array) -> None:
        for marker in (BEGIN, END):
            if np.isnan(log10_probs[unigram(marker)]):
                self._report_added(f"there is no {MARKERS[marker]}", "it is added")
                log10_probs[unigram(marker)] = NEVER
        log10_probs[ROOT], log10_probs[unigram(BEGIN)] = 0, NEVER
        np.maximum(log10_probs, NEVER, out=log10_probs)
        if not log10_probs[unigram(UNKNOWN)] > NEVER:
            log10_probs[unigram(UNKNOWN)] = CLOSED

    def _drop(self, lines: Array, cause: str) -> None:
        if len(lines):
            self.dropped["line"] += len(lines)
            self._report(lines, cause, "the line is dropped")

    def _report(
        self, lines: Array, cause: str, repair: str, severity: Literal["warning", "note"] = "warning"
    ) -> None:
        more = f" (and so on {len(lines) - 1:,} more lines)" if len(lines) > 1 else ""
        problem = FstlmError(cause + more, Place(self.name, int(lines[0])), repair)
        self.findings.append(Finding(severity, problem))

    def _report_added(self, cause: str, repair: str) -> None:
        self.findings.append(Finding("warning", FstlmError(cause, Place(self.name), repair)))
