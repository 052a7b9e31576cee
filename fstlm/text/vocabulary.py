"""Words and their numbers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place
from fstlm.base.hashing import MISSING, KeyIndex, distinct
from fstlm.text.strings import Spans, Strings

BEGIN, END, UNKNOWN = 0, 1, 2
MARKERS = ("<s>", "</s>", "<unk>")


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The three markers, then the words in byte order.

    Equal sets of words thus get equal ids, and ids keep their order from one vocabulary to another.
    No arc ever carries `<s>`, so a word's id is also its label in a network, where 0 is epsilon.
    Words are told apart by a 64-bit hash.
    """

    strings: Strings
    stored_index: KeyIndex | None = None

    @classmethod
    def of(cls, words: Iterable[str]) -> "Vocabulary":
        return cls.encode(Strings.of(words).spans())[0]

    @classmethod
    def encode(cls, words: Spans) -> tuple["Vocabulary", Array]:
        """The vocabulary of these words, and the id of each. An empty span is `</s>`."""
        hashes = words.hashes()
        examples, types = distinct(hashes)
        markers = Strings.of([*MARKERS, ""])
        marker_ids = KeyIndex.build(markers.spans().hashes()).find(hashes.take(examples))
        ordinary = np.flatnonzero(marker_ids < 0)
        strings = words.take(examples.take(ordinary)).strings()
        order = strings.sort_order()
        ids = np.where(marker_ids == len(MARKERS), np.int32(END), marker_ids)
        ids[ordinary.take(order)] = np.arange(len(MARKERS), len(MARKERS) + len(order))
        return cls(Strings.concatenate([Strings.of(MARKERS), strings.take(order)])), ids.take(types)

    @classmethod
    def merge(cls, parts: Sequence["Vocabulary"]) -> tuple["Vocabulary", list[Array]]:
        """The union, and for each part the new id of each of its words."""
        if all(part is parts[0] for part in parts):
            return parts[0], [np.arange(len(part), dtype=np.int32) for part in parts]
        union, ids = cls.encode(Strings.concatenate([part.strings for part in parts]).spans())
        return union, np.split(ids, np.cumsum([len(part) for part in parts[:-1]]))

    @classmethod
    def from_record(cls, record: Mapping[str, Array]) -> "Vocabulary":
        return cls(Strings(record["codes"], record["offsets"]), KeyIndex(record["hashes"], record["table"]))

    def to_record(self) -> dict[str, Array]:
        strings, index = self.strings, self.index
        return {
            "codes": strings.codes,
            "offsets": strings.offsets,
            "hashes": index.keys,
            "table": index.table,
        }

    def __len__(self) -> int:
        return len(self.strings)

    def __getitem__(self, word_id: int) -> str:
        return self.strings[word_id]

    def __contains__(self, word: str) -> bool:
        return bool(self.ids([word], missing=-1)[0] >= 0)

    @cached_property
    def words(self) -> list[str]:
        """Every word by id, the markers included."""
        return self.strings.tolist()

    @cached_property
    def printed(self) -> Strings:
        """What lines are joined from: each word, then each word after a space, then a line break."""
        return Strings.concatenate([self.strings, self.strings.preceded_by(" "), Strings.of(["\n"])])

    @cached_property
    def index(self) -> KeyIndex:
        return self.stored_index or KeyIndex.build(self.strings.spans().hashes())

    def ids(self, words: "Iterable[str] | Spans | Vocabulary", missing: int = UNKNOWN) -> Array:
        """The id of each word. Given a vocabulary, this is the map from its ids to ours."""
        if isinstance(words, Vocabulary):
            hashes = words.index.keys
        else:
            hashes = (words if isinstance(words, Spans) else Strings.of(words).spans()).hashes()
        return self.ids_of_hashes(hashes, missing)

    def ids_of_hashes(self, hashes: Array, missing: int = UNKNOWN) -> Array:
        found = self.index.find(hashes)
        if missing != MISSING:
            found[found < 0] = missing
        return found

    def subset(self, keep: Array) -> tuple["Vocabulary", Array]:
        """The words that a mask keeps, and each old id's new one. Dropped words become `<unk>`."""
        keep = keep | (np.arange(len(self)) < len(MARKERS))
        ids = np.where(keep, np.cumsum(keep) - 1, UNKNOWN).astype(np.int32)
        return Vocabulary(self.strings.take(np.flatnonzero(keep))), ids


def require_same_case(inputs: Mapping[str, Vocabulary]) -> None:
    """Stop if one of the named inputs is in capitals and another is not, so that they share few words."""
    cases = {name: _share_in_capitals(vocabulary) for name, vocabulary in inputs.items()}
    for one, other in combinations([name for name, share in cases.items() if share is not None], 2):
        lower, upper = sorted((one, other), key=lambda name: cases[name] or 0)
        if (cases[upper] or 0) > 0.9 and (cases[lower] or 0) < 0.1:
            # Acronyms alone, as in a list of airport codes, are no disagreement.
            capitals = _some_words(inputs[upper])
            as_given = np.count_nonzero(inputs[lower].ids(capitals) != UNKNOWN)
            lowered = np.count_nonzero(inputs[lower].ids(map(str.lower, capitals)) != UNKNOWN)
            if lowered > as_given and lowered >= 0.1 * min(len(capitals), len(inputs[lower]) - len(MARKERS)):
                cause = f"its words are in upper case, and those of {lower} are in lower case"
                raise FstlmError(cause, Place(upper), "add --lower to read both in lower case")


def _some_words(vocabulary: Vocabulary) -> list[str]:
    sample = range(len(MARKERS), len(vocabulary), len(vocabulary) // 200 + 1)
    return [word for word in map(vocabulary.__getitem__, sample) if word.lower() != word.upper()]


def _share_in_capitals(vocabulary: Vocabulary) -> float | None:
    words = _some_words(vocabulary)
    return sum(map(str.isupper, words)) / len(words) if words else None
