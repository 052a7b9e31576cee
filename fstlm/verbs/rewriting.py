"""`rewrite`: pynini's and Thrax's rewrite rules, applied to a grammar or a text."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from fstlm.api.coercion import as_network, as_source
from fstlm.api.types import PyniniFst, Source
from fstlm.base.errors import FstlmError, Place
from fstlm.text import files
from fstlm.text.corpus import Text
from fstlm.text.files import FilePath
from fstlm.wfst.formats import far
from fstlm.wfst.network import Network
from fstlm.wfst.openfst import binary
from fstlm.wfst.openfst.characters import TokenType
from fstlm.wfst.openfst.rewrite_rules import Cascade

_REMEMBERED = 1 << 16  # sentences; those of a dialogue system repeat


def rewrite(
    source: Source,
    rules: FilePath | PyniniFst | Sequence[PyniniFst],
    *,
    rule: str | Sequence[str] = (),
    token_type: TokenType | None = None,
) -> Network | list[str]:
    """Apply a rewrite rule over characters, such as one from `pynini.cdrewrite`.

    Args:
        source: A grammar or a network, or else a text.
        rules: A pynini FST, several to apply in turn, or an `.fst` or `.far` file.
        rule: The name of a rule in the archive, or several to apply in turn.
        token_type: "byte" or "utf8", where the rule's labels do not show which.

    Returns:
        For a grammar, the network of all the outputs of its sentences, without tags. Each has its
        sentence's probability times the rule's weight. For a text, the best output of each line.

    Example:
        >>> import pynini
        >>> from pynini.lib import byte
        >>> spell_out = pynini.cdrewrite(pynini.cross("tv", "t v"), "", "", byte.BYTE.star)
        >>> fstlm.rewrite(["turn on the tv"], spell_out)
        ['turn on the t v']
    """
    cascade = _as_cascade(rules, [rule] if isinstance(rule, str) else rule, token_type)
    loaded = as_source(source)
    if isinstance(loaded, Text):
        return list(_rewritten_lines(loaded, cascade))
    return cascade.rewritten(as_network(loaded))


def _as_cascade(
    rules: FilePath | PyniniFst | Sequence[PyniniFst], names: Sequence[str], token_type: TokenType | None
) -> Cascade:
    if isinstance(rules, files.PATH_TYPES):
        return Cascade.of(far.machines(rules, names), token_type, files.name_of(rules))
    given = rules if isinstance(rules, Sequence) else [rules]
    fsts = [fst for fst in given if isinstance(fst, PyniniFst)]
    if len(fsts) < len(given):
        raise FstlmError("a rewrite rule is a pynini FST, or an .fst or .far file")
    if names:
        raise FstlmError("only an archive has rules with names", remedy="leave out rule=")
    return Cascade.of([binary.decode(fst.write_to_string(), "<rule>") for fst in fsts], token_type, "<rule>")


def _rewritten_lines(text: Text, cascade: Cascade) -> Iterator[str]:
    """One for each line, so blank ones stay."""
    best_rewrite = lru_cache(_REMEMBERED)(lambda sentence: cascade.best_rewrite(sentence, Place(text.name)))
    lines = (line for block in text.blocks() for line in block.removesuffix("\n").split("\n"))
    for number, line in enumerate(lines, 1):
        sentence = " ".join(text.reading.words(line))
        try:
            yield best_rewrite(sentence) if sentence else ""
        except FstlmError as error:
            raise FstlmError(error.cause, Place(text.name, number), error.remedy) from error
