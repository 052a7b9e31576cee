"""How a class's token is spelled: `$city` by us, and `<city>`, `[city]` or `@city` by others."""

import re

from fstlm.text.reading import PLAIN
from fstlm.text.vocabulary import MARKERS, Vocabulary

_FORMS = ("${}", "[{}]", "@{}", "<{}>", "@{}@", "{{{}}}")
_PLACEHOLDER = re.compile(r"\$[^\W\d]\S*|<[^\W\d]\S*>|\{[^\W\d]\S*\}")
_NOISE = re.compile(r"noise|sil|laugh|cough|breath|lipsmack|unk|unintelligible|foreign|eps", re.IGNORECASE)


def token_for(name: str) -> str:
    """The token of a class that is named after a file or a rule: `$day_of_week` for `day of week`."""
    return "$" + "_".join(PLAIN.words(name)).removeprefix("$")


def bare(token: str) -> str:
    """A class's name without the marks that toolkits put around it."""
    return token.strip("$@[]<>") or token


def is_token(name: str) -> bool:
    """Whether an n-gram can have this as a token."""
    return name.split() == [name] and name not in MARKERS


def marked_spellings(token: str) -> list[str]:
    """The class's name in any case, with the marks of any toolkit. No spoken word is among them."""
    name = bare(token)
    cases = dict.fromkeys([name, name.upper(), name.lower(), name.title()])
    return list(filter(is_token, (form.format(case) for case in cases for form in _FORMS)))


def placeholders_in(vocabulary: Vocabulary) -> list[str]:
    """The words that look like a slot's name, such as `<ENTITY>`, and not like a transcriber's `<noise>`."""
    words = vocabulary.words[len(MARKERS) :]
    return [word for word in words if _PLACEHOLDER.fullmatch(word) and not _NOISE.search(word)]
