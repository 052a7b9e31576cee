"""Class files: SRILM's `CLASS [p] word...` lines, and PocketSphinx's probdef."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from fstlm.base.errors import FstlmError, Place
from fstlm.ngram.classes.definitions import Classes
from fstlm.ngram.classes.member_networks import of_phrases
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import PLAIN, Reading, split_words
from fstlm.text.vocabulary import Vocabulary

_NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?")
_CLASS_SUFFIX = re.compile(r"(?<=.):[^\W\d][^:]*$")  # of `new_york:city`, but not of `10:30`
_Lines = list[tuple[Place, list[str]]]
_Member = tuple[Place, str, str | None, list[str]]  # the class, the weight as written, and the words


def read(path: FilePath, reading: Reading = PLAIN) -> Classes:
    """A name is its class's token, unless a member has that word too: then it gains a `$`."""
    name = files.name_of(path)
    numbered = enumerate(map(split_words, reading.text(path).split("\n")), 1)
    lines = [
        (Place(name, line), fields) for line, fields in numbered if fields and fields[0] not in ("#", "##")
    ]
    if not lines:
        raise FstlmError("there are no classes", Place(name), "write lines such as CITY 0.5 new york")
    phrases: dict[str, list[str]] = defaultdict(list)
    weights: dict[str, list[float]] = defaultdict(list)
    members = list((_probdef if lines[0][1][0] == "LMCLASS" else _srilm)(lines))
    for place, token, weight, words in members:
        if not (phrase := reading.spoken(" ".join(words)).strip()):
            remedy = "write CLASS [probability] words, or give a folder with one list for each class"
            raise FstlmError(f"a member of {token} has no words", place, remedy)
        phrases[token].append(phrase)
        weights[token].append(_weight(weight, place))
    weighted = frozenset(token for _, token, weight, _ in members if weight is not None)
    if not weighted:
        _require_classes(phrases, Place(name))
    try:
        networks = {token: of_phrases(token, phrases[token], weights[token]) for token in phrases}
    except FstlmError as error:
        raise FstlmError(error.cause, Place(name), error.remedy) from error
    classes = Classes.of(networks, weighted, name)
    member_words = Vocabulary.merge([network.vocabulary for network in networks.values()])[0]
    is_member_word = member_words.ids(networks, missing=-1) >= 0
    tokens = {token: f"${token}" for token, clashes in zip(networks, is_member_word) if clashes}
    tokens |= {token: token.lower() if reading.lower else token for token in networks if token[0] == "$"}
    return classes.renamed(tokens)


def _require_classes(phrases: Mapping[str, list[str]], place: Place) -> None:
    """A list of phrases reads as classes too: `new york` as the class `new`, with the one member `york`."""
    lone = [
        token for token, own in phrases.items() if len(own) == 1 and token.isalpha() and not token.isupper()
    ]
    if len(phrases) > 1 and 2 * len(lone) > len(phrases):
        remedy = "put a list in a folder, and give the folder; in a class file, start the names with $"
        raise FstlmError("this could be one list of phrases, or classes with one member each", place, remedy)


def _weight(written: str | None, place: Place) -> float:
    weight = float(written.replace(",", ".")) if written else 1.0
    if not 0 <= weight < math.inf:
        remedy = "use counts or probabilities, not their logarithms"
        raise FstlmError(f"the weight {written} is negative or too large", place, remedy)
    return weight


def _srilm(lines: _Lines) -> Iterator[_Member]:
    # A number that is a member's only word is no weight, unless it is written as a fraction.
    for place, (token, *words) in lines:
        if words and _NUMBER.fullmatch(words[0]) and (len(words) > 1 or not words[0].isdigit()):
            yield place, token, words[0], words[1:]
        else:
            yield place, token, None, words


def _probdef(lines: _Lines) -> Iterator[_Member]:
    token, size = None, 0
    for place, fields in lines:
        if token is None:
            if len(fields) != 2 or fields[0] != "LMCLASS":
                raise FstlmError("expected LMCLASS and a name", place)
            token, size = fields[1], 0
        elif fields == ["END", token]:
            if not size:
                raise FstlmError(f"the class {token} is empty", place, "give it a member")
            token = None
        elif len(fields) > 2 or not all(map(_NUMBER.fullmatch, fields[1:])):
            raise FstlmError(f"expected a word and its probability, or END {token}", place)
        else:
            size += 1
            word = _CLASS_SUFFIX.sub("", fields[0])
            yield place, token, fields[1] if fields[1:] else None, word.split("_")
    if token is not None:
        raise FstlmError(f"the file ends before END {token}", lines[-1][0])
