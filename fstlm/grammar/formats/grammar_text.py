"""From the bytes of a textual grammar to its text, by the encoding that its header declares."""

import re
from typing import NamedTuple

from fstlm.base.errors import FstlmError, Place
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import Reading

# How each format starts, for telling the user that a file is in another one.
_SIGNATURES = {
    "JSGF": r"#JSGF",
    "SRGS ABNF": r"#ABNF",
    "XML": r"<\?xml|<!DOCTYPE|<!--|<grammar\s+[\w:]+=",
    "GSL": r";GSL",
    "an ARPA model": r"\\data\\",
    "an SLF network": r"VERSION=",
    "a Sphinx FSG network": r"FSG_BEGIN",
}
_DECLARED_ENCODING = re.compile(
    rb"""\s*(?:\#(?:JSGF|ABNF)[ \t]+[^\s;]+[ \t]+|<\?xml[^>]*?encoding\s*=\s*["'])([\w.:-]+)""", re.IGNORECASE
)
_JAVA_ENCODINGS = {"jis": "iso2022_jp", "windows-31j": "cp932"}  # JSGF takes Java's names
_COMMENT_LINES = re.compile(
    rb"(?m)^[ \t]*(?:(?://|#|;(?!.*=)|meta\s).*|/\*[\s\S]*?(?:\*/|\Z)|<!--[\s\S]*?(?:-->|\Z))"
)


class GrammarText(NamedTuple):
    text: str  # tidied
    name: str  # the file, for messages and for finding the files that it refers to
    unknown_encoding: str | None = None  # what the header has in the place of an encoding

    @property
    def misplaced_language(self) -> str | None:
        """As in `#JSGF V1.0 en;`."""
        is_language = re.fullmatch(r"[a-z]{2}(?:[-_][A-Za-z]{2})?", self.unknown_encoding or "")
        return self.unknown_encoding if is_language else None

    def remarks(self) -> list[FstlmError]:
        if self.unknown_encoding is None:
            return []
        cause = f"the header's encoding, {self.unknown_encoding}, is not a known one"
        return [FstlmError(cause, Place(self.name, 1), "write one such as UTF-8 in its place")]


def read_grammar_text(path: FilePath, reading: Reading, expected: str) -> GrammarText:
    """The text of a grammar in the `expected` format. Comments need not be in the file's encoding."""
    data, name = files.read_bytes(path), files.name_of(path)
    encoding = _codec(_declared_encoding(data))
    try:
        text = reading.decode(data, name, encoding)
    except FstlmError:
        data = _COMMENT_LINES.sub(lambda comment: re.sub(rb"[\x80-\xff]", b"?", comment[0]), data)
        text = reading.decode(data, name, encoding)
    return grammar_text(text, name, expected)


def grammar_text(text: str, name: str, expected: str) -> GrammarText:
    """Tidied text, unless it plainly is in another format than the `expected` one."""
    for found, signature in _SIGNATURES.items():
        if found != expected and re.match(rf"\s*(?:{signature})", text):
            remedy = "give the file the right extension, or name its format with --from"
            raise FstlmError(f"this is {found}, not {expected}", Place(name, 1, 1), remedy)
    declared = _declared_encoding(text[:1000].encode(errors="replace"))
    return GrammarText(text, name, None if _codec(declared) else declared)


def _declared_encoding(data: bytes) -> str | None:
    header = _DECLARED_ENCODING.match(data)
    # A header that can be read a byte at a time is not in UTF-16 or UTF-32, whatever it says.
    if header is None or re.match(rb"(?i)utf.?(?:16|32)|ucs|unicode", header[1]):
        return None
    return header[1].decode()


def _codec(encoding: str | None) -> str | None:
    """Python's name for an encoding of text, if it is one."""
    if encoding is None:
        return None
    encoding = _JAVA_ENCODINGS.get(encoding.lower(), encoding)
    try:
        b" ".decode(encoding, "ignore")
    except (LookupError, ValueError):
        return None
    return encoding
