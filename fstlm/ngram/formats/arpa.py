"""Reads any toolkit's ARPA file, and repairs what can be repaired without changing a score."""

from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import groupby
from weakref import WeakKeyDictionary

import numpy as np

from fstlm.base import limits, parallel, progress
from fstlm.base.arrays import Array
from fstlm.base.errors import Finding, FstlmError, Place
from fstlm.ngram.formats.arpa_sections import Piece, Sections, parse
from fstlm.ngram.formats.arpa_writing import write
from fstlm.ngram.model import CLOSED, NEVER, Model
from fstlm.ngram.trie import ROOT, Trie, unigram
from fstlm.text.files import FilePath
from fstlm.text.reading import Reading
from fstlm.text.strings import Strings
from fstlm.text.vocabulary import BEGIN, END, MARKERS, UNKNOWN, Vocabulary

__all__ = ["read", "repairs", "write"]

repairs: "WeakKeyDictionary[Model, list[Finding]]" = WeakKeyDictionary()  # of each model read, for `check`

_ALIASES = {
    BEGIN: ("<S>", "!ENTER", "!enter"),
    END: ("</S>", "!EXIT", "!exit"),
    UNKNOWN: ("<UNK>", "!!UNK", "!!unk"),
}
_ROUNDING = 1e-4  # a log10 probability this far above zero is a writer's rounding


@dataclass(frozen=True)
class _Section:
    lines: Array
    log10_probs: Array
    log10_backoffs: Array
    ngrams: Array

    @classmethod
    def concatenate(cls, parts: list["_Section"]) -> "_Section":
        return cls(
            *parallel.each(
                np.concatenate, ([getattr(part, one.name) for part in parts] for one in fields(cls))
            )
        )

    def without(self, dropped: Array) -> "_Section":
        return _Section(*(getattr(self, one.name)[~dropped] for one in fields(self)))


def read(path: FilePath, reading: Reading) -> Model:
    with progress.task("reading"):
        reader = _Reader(path, reading)
        model = reader.model()
    model = replace(model, name=reader.source.name, repairs=tuple(reader.findings))
    repairs[model] = reader.findings
    return model


class _Reader:
    def __init__(self, path: FilePath, reading: Reading) -> None:
        self.source, self.lower = Sections(path, reading), reading.lower
        self.findings: list[Finding] = []
        self.spelled = self.vocabulary = Vocabulary.of([])
        self.ids = np.zeros(0, np.int32)  # from words as they are spelled, then -1 for any other

    def model(self) -> Model:
        sections = []
        for order, pieces in groupby(self.source, key=lambda piece: piece.order):
            pieces_as_read = (
                piece._replace(text=piece.text.lower()) if self.lower else piece for piece in pieces
            )
            if order == 1:
                sections.append(self._unigrams(list(pieces_as_read)))
            else:
                sections.append(_Section.concatenate(parallel.each(self._ngrams, pieces_as_read)))
        for order, (declared, place) in self.source.declared.items():
            found = len(sections[order - 1].lines) if order <= len(sections) else 0
            if found != declared:
                remedy = "get a whole copy, or correct the count if the file was edited"
                raise FstlmError(f"{order}-grams: {declared} declared, {found} found", place, remedy)
        if not sections or not len(sections[0].lines):
            raise FstlmError("the model has no words", Place(self.source.name))
        return self._assemble(list(map(self._repaired, sections)))

    def _unigrams(self, pieces: list[Piece]) -> _Section:
        entries = parallel.each(partial(parse, name=self.source.name), pieces)
        self.spelled, words = Vocabulary.encode(
            Strings.concatenate([one.words.strings() for one in entries]).spans()
        )
        stands_for = np.full(len(self.spelled), -1)
        for marker, aliases in _ALIASES.items():
            present = self.spelled.ids(aliases, missing=-1)
            if marker not in words:
                stands_for[present[present >= 0][:1]] = marker
        self.vocabulary, ids = self.spelled.subset(stands_for < 0)
        self.ids = np.append(np.where(stands_for < 0, ids, stands_for), -1).astype(np.int32)
        values = (
            np.concatenate([getattr(one, name) for one in entries])
            for name in ("lines", "log10_probs", "log10_backoffs")
        )
        return _Section(*values, self.ids.take(words)[:, None])  # type: ignore[call-arg]

    def _ngrams(self, piece: Piece) -> _Section:
        entries = parse(piece, self.source.name)
        ngrams = self.ids.take(self.spelled.ids(entries.words, missing=-1)).reshape(piece.order, -1).T
        return _Section(entries.lines, entries.log10_probs, entries.log10_backoffs, ngrams)

    def _report(self, section: _Section, rows: Array, what: str, repair: str) -> bool:
        if count := int(np.count_nonzero(rows)):
            place = Place(self.source.name, int(section.lines[rows][0]))
            cause = what + (f" (and so on {count - 1:,} more lines)" if count > 1 else "")
            self.findings.append(Finding("warning", FstlmError(cause, place, repair)))
        return count > 0

    def _repaired(self, section: _Section) -> _Section:
        ngrams, log10_probs = section.ngrams, section.log10_probs
        if len(wrong := np.flatnonzero(log10_probs > _ROUNDING)):
            cause = f"the log10 probability {log10_probs[wrong[0]]:g} is above zero"
            raise FstlmError(
                cause, Place(self.source.name, int(section.lines[wrong[0]])), "estimate it again"
            )
        if len(wrong := np.flatnonzero(section.log10_backoffs > limits.LOG10_BACKOFF)):
            cause = f"the log10 backoff weight is over {limits.LOG10_BACKOFF}"
            raise FstlmError(
                cause, Place(self.source.name, int(section.lines[wrong[0]])), "estimate it again"
            )
        if self._report(section, log10_probs > 0, "a log10 probability just above zero", "it is read as 0"):
            np.minimum(log10_probs, 0, out=log10_probs)
        unlisted, misplaced = np.zeros((2, len(ngrams)), bool)
        for column in range(1, ngrams.shape[1]):
            unlisted |= (ngrams[:, column - 1] | ngrams[:, column]) < 0
            misplaced |= (ngrams[:, column - 1] == END) | (ngrams[:, column] == BEGIN)
        dropped = self._report(
            section, unlisted, "a word that is not among the unigrams", "the line is dropped"
        )
        dropped |= self._report(
            section, misplaced, "a sentence marker inside an n-gram", "the line is dropped"
        )
        return section.without(unlisted | misplaced) if dropped else section

    def _assemble(self, sections: list[_Section]) -> Model:
        trie, nodes = Trie.from_ngrams(self.vocabulary, [section.ngrams for section in sections])
        log10_probs = np.full(len(trie), np.nan, np.float32)
        backoffs = np.zeros(trie.history_count, np.float32)
        for order, (section, found) in enumerate(zip(sections, nodes), 1):
            log10_probs[found] = section.log10_probs
            if order < trie.order:
                backoffs[found] = section.log10_backoffs * (section.ngrams[:, -1] != END)
            if len(found) > np.count_nonzero(~np.isnan(log10_probs[trie.level(order)])):
                self._check_repeats(trie, section, found, log10_probs)
        for marker in (BEGIN, END):
            if np.isnan(log10_probs[unigram(marker)]):
                problem = FstlmError(f"there is no {MARKERS[marker]}", Place(self.source.name), "it is added")
                self.findings.append(Finding("warning", problem))
                log10_probs[unigram(marker)] = NEVER
        log10_probs[ROOT], log10_probs[unigram(BEGIN)] = 0, NEVER
        np.maximum(log10_probs, NEVER, out=log10_probs)
        if not log10_probs[unigram(UNKNOWN)] > NEVER:
            log10_probs[unigram(UNKNOWN)] = CLOSED
        model = Model(trie, log10_probs, backoffs)
        if len(added := model.fill_by_backoff()):
            cause = f"the history {trie.spell(added[0])!r} has no entry ({len(added):,} in all)"
            problem = FstlmError(cause, Place(self.source.name), "it is added at its backed-off value")
            self.findings.append(Finding("warning", problem))
        return model

    def _check_repeats(self, trie: Trie, section: _Section, nodes: Array, log10_probs: Array) -> None:
        if len(differing := np.flatnonzero(log10_probs[nodes] != section.log10_probs)):
            cause = f"{trie.spell(nodes[differing[0]])!r} is listed twice, with different probabilities"
            remedy = (
                "this model tells cases apart, so drop --lower" if self.lower else "remove one of the lines"
            )
            raise FstlmError(cause, Place(self.source.name, int(section.lines[differing[0]])), remedy)
        self._report(
            section, np.bincount(nodes)[nodes] > 1, "an n-gram that is listed twice", "one is dropped"
        )
