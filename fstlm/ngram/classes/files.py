"""Class files: SRILM's `CLASS [p] word...` lines, and PocketSphinx's probdef."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator

from fstlm.base.errors import FstlmError, Place
from fstlm.ngram.classes.classes import Classes
from fstlm.ngram.classes.networks import of_phrases
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import PLAIN, Reading, split_words
from fstlm.text.vocabulary import Vocabulary

_NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?")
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
    for place, token, weight, words in (_probdef if lines[0][1][0] == "LMCLASS" else _srilm)(lines):
        if not (phrase := reading.spoken(" ".join(words)).strip()):
            remedy = "write CLASS [probability] words, or give a folder with one list for each class"
            raise FstlmError(f"a member of {token} has no words", place, remedy)
        token = token.lower() if reading.lower and token.startswith("$") else token
        phrases[token].append(phrase)
        weights[token].append(_weight(weight, place))
    try:
        networks = {token: of_phrases(token, phrases[token], weights[token]) for token in phrases}
    except FstlmError as error:
        raise FstlmError(error.cause, Place(name), error.remedy) from error
    weighted = frozenset(token for token, given in weights.items() if len(set(given)) > 1)
    spoken = Vocabulary.merge([network.vocabulary for network in networks.values()])[0]
    clashes = [
        token for token, word in zip(networks, spoken.ids(networks, -1)) if word >= 0 and token[0] != "$"
    ]
    return Classes.of(networks, weighted, name).renamed({token: f"${token}" for token in clashes})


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
            word = fields[0].rpartition(":")[0] or fields[0]
            yield place, token, fields[1] if fields[1:] else None, word.split("_")
    if token is not None:
        raise FstlmError(f"the file ends before END {token}", lines[-1][0])
