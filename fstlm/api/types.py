"""What the public functions take and give, for editors and type checkers."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, Union, runtime_checkable

from fstlm.grammar.tree import Grammar
from fstlm.ngram.counts import Counts
from fstlm.ngram.protocol import LanguageModel
from fstlm.text.corpus import Text
from fstlm.text.files import FilePath
from fstlm.text.vocabulary import Vocabulary
from fstlm.wfst.network import Network

if TYPE_CHECKING:
    from fstlm.rescoring.rescorer import Rescorer
    from fstlm.text.turns import Turn


@runtime_checkable
class PyniniFst(Protocol):
    """A `pynini.Fst`, told without importing pynini, which would slow every command."""

    def arc_type(self) -> str: ...

    def write_to_string(self) -> bytes: ...


Loaded: TypeAlias = Union[Grammar, Network, LanguageModel, Counts, Text, list["Turn"], "Rescorer"]
"""What a file can hold."""

Source: TypeAlias = (
    FilePath | Loaded | PyniniFst | Iterable[Union[str, Sequence[str], "Turn", Mapping[str, Any]]]
)
"""A file; what was loaded or made; a pynini FST; or sentences, as strings, lists of words, or turns."""


def kind_of(thing: Loaded | Vocabulary) -> str:
    """What `info` and messages call it."""
    match thing:
        case Grammar():
            return "grammar"
        case Network():
            return "network"
        case Counts():
            return "counts"
        case Text():
            return "text"
        case Vocabulary():
            return "vocabulary"
        case list():
            return "turns"
    return thing.kind


def kind_in_words(thing: Loaded | Vocabulary) -> str:
    """For messages: "a grammar", or "counts"."""
    kind = kind_of(thing)
    return kind if kind.endswith("s") else f"a {kind}"
