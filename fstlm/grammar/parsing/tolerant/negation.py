"""Words that a reading may not skip, because the sentence without them can mean the opposite."""

import re
from collections.abc import Iterable

from fstlm.grammar.parsing.tolerant.evidence import folded

# All apply, whatever the grammar's language: a false alarm costs a repeated question, not a wrong action.
_NEGATIONS = {
    "English": r"no|not|never|cannot|dont|\w+n't|without|except",
    "German": r"nicht|nie|niemals|kein(e[mnrs]?)?|ohne",
    "Dutch": r"niet|nooit|geen|zonder",
    "Scandinavian": r"inte|ikke|aldrig?|ingen|inget|inga|utan|uden|uten",
    "Romance": r"pas|jamais|sans|nunca|sin|non|senza|não",
    "Slavic": r"ne|bez|не|без",
    "Chinese": r"[不别別没沒勿]",
}
_NEGATION = re.compile("|".join(_NEGATIONS.values()))


def has_negation(words: Iterable[str]) -> bool:
    """Whether one of the words negates. `No,` with its comma only answers what came before."""
    return any(_NEGATION.fullmatch(folded(word)) and word.casefold() != "no," for word in words)
