"""From written words to phones: the dictionaries first, then the word's spoken forms, and last a guess."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice, product

from fstlm.base import progress
from fstlm.lexicon.dictionary import Dictionary, Lookup, Pronunciations

MOST_VARIANTS = 8  # of a word that is put together from spoken forms, unless more guesses are asked for
_MOST_LISTED = 100
_RESERVED = re.compile(r"<.*>|\[.*\]|\+\+.*\+\+|.+\(.*\)|(##|;;).*")  # as fillers, variants and comments


@dataclass
class Pronounced:
    """What became of a vocabulary, in its order. Each word is either in `entries` or in `missing`."""

    entries: Pronunciations = field(default_factory=dict)  # likeliest first
    guessed: list[str] = field(default_factory=list)  # those whose likeliest pronunciation has a guess in it
    missing: list[str] = field(default_factory=list)

    def report(self, all_listed_by: str = "") -> None:
        """Note the words that a user should look at. `all_listed_by` is an option that lists every one."""
        total = len(self.entries) + len(self.missing)
        for words, fate in (
            (self.guessed, "have a guessed pronunciation, which --dictionary can replace"),
            (self.missing, "cannot be recognized until --dictionary gives their pronunciation"),
        ):
            if words:
                rest = f" ... ({all_listed_by} lists them all)" if all_listed_by else " ..."
                shown = " ".join(words[:_MOST_LISTED]) + rest * (len(words) > _MOST_LISTED)
                progress.note(f"{len(words):,} of {total:,} words {fate}: {shown}")


def pronounce(
    words: Iterable[str],
    dictionaries: Sequence[Dictionary],
    language: str | None = None,
    *,
    guesses: int = 1,
    silence: str | None = None,
    learn_from: Dictionary | None = None,
) -> Pronounced:
    """The pronunciations of a vocabulary. A model for guessing is learned only if some word needs it.

    Args:
        words: As the user spells them. Markers such as `<unk>` and `[noise]` are missing.
        dictionaries: A word's entries in an earlier one replace those in a later one. All but the first
            must be in lower case.
        language: Of numbers and signs, as for `spoken_forms`.
        guesses: How many for each spoken word that the dictionaries lack.
        silence: The phone of a word that need not be said, such as `-`. Without one that word is missing.
        learn_from: The dictionary that guesses imitate; by default the largest.
    """
    words = list(dict.fromkeys(words))
    own, *others = (one.entries for one in dictionaries)
    general: Pronunciations = {}
    for entries in reversed(others):
        general |= entries
    lookup = Lookup(own, general, words)

    found = {word: lookup.find(word) for word in words if not _RESERVED.fullmatch(word)}
    forms = {word: _spoken_words(word, language) for word, variants in found.items() if not variants}
    parts = {part: lookup.find(part) for spoken in forms.values() for form in spoken for part in form}
    unknown = [part for part, variants in parts.items() if not variants]
    teacher = learn_from or max(dictionaries, key=lambda one: len(one.entries))
    guessed = dict(zip(unknown, _guess(unknown, teacher, guesses)))
    parts |= guessed

    pronounced = Pronounced()
    for word in words:
        sayable = [form for form in forms.get(word, ()) if (all(map(parts.get, form)) if form else silence)]
        options = [[parts[part] for part in form] or [[silence or ""]] for form in sayable]
        if variants := found.get(word) or _combined(options, max(MOST_VARIANTS, guesses)):
            pronounced.entries[word] = variants
        else:
            pronounced.missing.append(word)
        if sayable and not guessed.keys().isdisjoint(sayable[0]):
            pronounced.guessed.append(word)
    return pronounced


def _spoken_words(word: str, language: str | None) -> list[list[str]]:
    """A capital that is said by itself is a letter's name, which CMU lists as `a.`, unlike the word `a`."""
    from fstlm.lexicon.spoken_forms import spoken_forms

    names = {letter.lower(): f"{letter.lower()}." for letter in word if letter.isupper()}
    return [[names.get(part, part) for part in form.split()] for form in spoken_forms(word, language)]


def _guess(words: list[str], teacher: Dictionary, count: int) -> list[list[str]]:
    if not (words and teacher.entries):
        return [[] for _ in words]
    from fstlm.lexicon.pronouncing_cache import model_of
    from fstlm.lexicon.pronouncing_model import Guesser

    entries = [(word.lower(), phones) for word, variants in teacher.entries.items() for phones in variants]
    return Guesser(model_of(entries)).guess(words, count)


def _combined(forms: list[list[list[str]]], most: int) -> list[str]:
    """Each form is the variants of its words. A rank is that of the form plus that within it."""
    ranked = [
        (form_rank + rank, " ".join(phones))
        for form_rank, variants in enumerate(forms)
        for rank, phones in enumerate(islice(product(*variants), most))
    ]
    return list(dict.fromkeys(phones for _, phones in sorted(ranked, key=lambda pair: pair[0])))[:most]
