"""Kaldi's lexicon: an acoustic model's phones, lexicon.txt, and L with its disambiguation symbols."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from fstlm.base.errors import FstlmError, Place, listed
from fstlm.lexicon.dictionary import phone_spellings
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.wfst.formats.symbol_tables import read_table
from fstlm.wfst.openfst.binary import Machine, Table
from fstlm.wfst.openfst.labels import BACKOFF, PART_MARKS
from fstlm.wfst.openfst.spelling import only_final

Entry = tuple[str, tuple[str, ...]]  # a word's symbol, and its phones

NO_LEFT_CONTEXT = "#nonterm_bos"
NONTERMINAL_PHONES = (NO_LEFT_CONTEXT, *PART_MARKS, "#nonterm_reenter")  # Kaldi needs them in a row
_EVEN_ODDS = math.log(2)  # the cost of a pause between words, and of none, as in prepare_lang.sh


@dataclass(frozen=True)
class PhoneSet:
    """An acoustic model's phones.txt."""

    table: Table
    name: str

    @classmethod
    def read(cls, folder: FilePath) -> "PhoneSet":
        path = Path(folder, "phones.txt")
        if not files.is_file(path):
            remedy = "name the model's folder, or the lang folder that it was trained with"
            raise FstlmError("has no phones.txt", Place(files.name_of(folder)), remedy)
        return cls(read_table(path), str(path))

    @property
    def phones(self) -> list[str]:
        return [phone for label, phone in self.table.items() if label and not phone.startswith("#")]

    @property
    def silence(self) -> str:
        own = Path(self.name).parent / "phones" / "optional_silence.txt"
        names = (
            files.read_bytes(own).decode(errors="replace").split() if files.is_file(own) else ["SIL", "sil"]
        )
        for name in filter(self.phones.__contains__, names):
            return name
        raise FstlmError("has no phone SIL for pauses", Place(self.name), f"name the phone in {own}")

    def in_positions(self, entries: Sequence[Entry]) -> list[Entry]:
        """With the model's names for the phones, which may say where in a word each is: `AH_B`, `AH_I`."""
        known = set(self.phones)
        has_positions = any(phone.endswith("_B") for phone in known)
        placed = [
            (word, tuple(_with_positions(phones)) if has_positions else phones) for word, phones in entries
        ]
        names = {}
        for phone in {phone for _, phones in placed for phone in phones}:
            bare, position = (phone[:-2], phone[-2:]) if has_positions else (phone, "")
            spellings = (*phone_spellings(bare), *map(str.lower, phone_spellings(bare)))
            names[phone] = next((one + position for one in spellings if one + position in known), "")
        if lacking := sorted(phone for phone, name in names.items() if not name):
            word = next(word for word, phones in placed if lacking[0] in phones)
            remedy = "give the lexicon that the model was trained with as --dictionary"
            raise FstlmError(f"lacks the phones {listed(lacking)}, as in {word}", Place(self.name), remedy)
        return [(word, tuple(map(names.__getitem__, phones))) for word, phones in placed]


def _with_positions(phones: Sequence[str]) -> Iterator[str]:
    positions = "S" if len(phones) == 1 else f"B{'I' * (len(phones) - 2)}E"
    return map("{}_{}".format, phones, positions)


def lexicon_lines(entries: Sequence[Entry]) -> Iterator[str]:
    return (f"{word} {' '.join(phones)}\n" for word, phones in entries)


def disambiguated(entries: Sequence[Entry], silence: str) -> list[Entry]:
    """With #1, #2 and so on after phones that are also a pause's or another word's, or start another's."""
    counts = Counter([(silence,), *(phones for _, phones in entries)])
    prefixes = {one for one, following in pairwise(sorted(counts)) if following[: len(one)] == one}
    numbers: Counter[tuple[str, ...]] = Counter()
    marked = []
    for word, phones in entries:
        numbers[phones] += 1
        is_ambiguous = counts[phones] > 1 or phones in prefixes
        marked.append((word, (*phones, f"#{numbers[phones]}") if is_ambiguous else phones))
    return marked


def lexicon_machine(
    entries: Sequence[Entry],
    phone_set: PhoneSet,
    nonterminals: Sequence[str],
    phone_ids: Mapping[str, int],
    word_ids: Mapping[str, int],
) -> Machine:
    """L, from phones to words, with optional pauses. #0 passes through it, and so do the nonterminals.

    After a nonterminal, and at the start of a part, it reads the phone that came before, so that
    make-grammar-fst can join parts in context.
    """
    start, between_words, after_word, before_context, part_end, first_free = range(6)
    arcs = [(between_words, between_words, phone_ids[BACKOFF], word_ids[BACKOFF], 0.0)]
    for source in (start, after_word):
        arcs += [(source, between_words, phone, 0, _EVEN_ODDS) for phone in (0, phone_ids[phone_set.silence])]
    if nonterminals:
        marks = [(start, before_context, PART_MARKS[0]), (between_words, part_end, PART_MARKS[1])]
        marks += [(between_words, before_context, nonterminal) for nonterminal in nonterminals]
        arcs += [(source, target, phone_ids[mark], word_ids[mark], 0.0) for source, target, mark in marks]
        # Kaldi takes this cost off again where it joins two parts.
        contexts = [*(one for one in phone_set.phones if not one.endswith(("_B", "_I"))), NO_LEFT_CONTEXT]
        arcs += [
            (before_context, between_words, phone_ids[one], 0, math.log(len(contexts))) for one in contexts
        ]
    for word, phones in entries:
        states = [between_words, *range(first_free, first_free + len(phones) - 1), after_word]
        outputs = [word_ids[word], *[0] * (len(phones) - 1)]
        arcs += zip(states, states[1:], map(phone_ids.__getitem__, phones), outputs, [0.0] * len(phones))
        first_free += len(phones) - 1
    sources, targets, inputs, words, costs = map(np.array, zip(*sorted(arcs)))
    final_costs = only_final(first_free, np.array([between_words, part_end]))
    return Machine(start, sources, targets, inputs, words, costs, final_costs)
