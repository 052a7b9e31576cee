"""Fitting text to the characters that a model has."""

import unicodedata


class Substitutes(dict[int, str]):
    """A table for `str.translate` of what a model writes in place of each character that it lacks.

    Accents and apostrophes are dropped, and Latin letters such as "ø" and "ß" become plain ones. Other
    scripts become `LACKING`, and are not transliterated: a model that cannot write one has not heard it.
    """

    LACKING = "\N{REPLACEMENT CHARACTER}"

    def __init__(self, alphabet: frozenset[str]) -> None:
        super().__init__({0: "\0"})  # which may part texts, to translate many at once
        self.alphabet = alphabet

    def __missing__(self, code: int) -> str:
        character = chr(code)
        parts = unicodedata.normalize("NFKD", character)
        bare = "".join(part for part in parts if not "\u0300" <= part <= "\u036f" and part != "'")
        candidates = [character, parts, bare, bare.replace("ς", "σ")]
        if not self.alphabet.issuperset(bare) and unicodedata.name(character, "").startswith("LATIN"):
            from anyascii import anyascii

            candidates.append(anyascii(character).lower())
        self[code] = next(filter(self.alphabet.issuperset, candidates), self.LACKING)
        return self[code]


def character_class(characters: set[str] | frozenset[str], negated: bool = False) -> str:
    """For RE2, which Arrow's matching uses."""
    codes = set(map(ord, characters))
    firsts, lasts = (sorted(code for code in codes if code + step not in codes) for step in (-1, 1))
    spans = "".join(f"\\x{{{first:x}}}-\\x{{{last:x}}}" for first, last in zip(firsts, lasts))
    return f"[{'^' * negated}{spans}]"
