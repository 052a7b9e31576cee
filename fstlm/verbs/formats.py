"""Every file format: where its reader and writer live, and how it is recognized."""

import importlib
import re
from types import ModuleType
from typing import Literal, NamedTuple

from fstlm.base.errors import FstlmError, Place, did_you_mean
from fstlm.text import files, store
from fstlm.text.files import FilePath
from fstlm.text.reading import Reading


class Format(NamedTuple):
    name: str
    holds: Literal["grammar", "network", "model", "counts", "text", "turns", "stored"]
    home: str  # the module with `read`, and `write` if the format can be written
    extensions: tuple[str, ...] = ()
    looks_like: str = ""  # matches near the start of such a file

    @property
    def module(self) -> ModuleType:
        return importlib.import_module(f"fstlm.{self.home}")


_AFTER_COMMENTS = r"\A(?:\s|/\*(?s:.*?)\*/|(?://|#).*)*+"
_WEIGHTED_LINES = r"\A(?:[^\t\n]+\t[\d.,]+ *\n)++\Z"
# Contents are tried in this order.
_FORMATS = (
    Format("fstlm", "stored", "verbs.stored", (".fstlm",)),
    Format("fst", "network", "wfst.formats.fst", (".fst",)),
    Format("pgf", "grammar", "grammar.formats.pgf", (".pgf",)),
    Format("abnf", "grammar", "grammar.formats.abnf", (".abnf",), r"\A\s*#ABNF\b"),
    Format(
        "jsgf",
        "grammar",
        "grammar.formats.jsgf",
        (".jsgf", ".gram"),
        rf"\A\s*#JSGF\b|{_AFTER_COMMENTS}(?:grammar [\w.]+;|(?:public\s*)?<[\w.-]+>\s*=)",
    ),
    Format("grxml", "grammar", "grammar.formats.grxml", (".grxml", ".xml"), r"\A\s*<(?:\?xml|grammar\s)"),
    Format("arpa", "model", "ngram.formats.arpa", (".arpa", ".lm"), r"^[ \t]*\\data\\\s+ngram\s"),
    Format("fsg", "network", "wfst.formats.fsg", (".fsg",), r"^FSG_BEGIN\b"),
    Format("pfsg", "network", "wfst.formats.pfsg", (".pfsg",), r"^name \S+\s+nodes \d"),
    Format("slf", "network", "wfst.formats.slf", (".slf", ".lat"), r"^N(?:ODES)?=\d+\s+L(?:INKS)?=\d"),
    Format("htk", "grammar", "grammar.formats.htk", (".ebnf",), rf"{_AFTER_COMMENTS}\$[^\s=]+\s*="),
    Format("gsl", "grammar", "grammar.formats.gsl", (".gsl", ".grammar"), r"\A\s*;GSL|^\.[A-Z]\w*\s+[\[(]"),
    Format(
        "hassil",
        "grammar",
        "grammar.formats.hassil",
        (".yaml", ".yml", ".json"),
        r'^intents:|"intents":\s*\{',
    ),
    Format("turns", "turns", "text.turns", (".jsonl",), r'\A\s*\{\s*"'),
    Format(
        "fst-text",
        "network",
        "wfst.formats.fst_text",
        (".fst.txt", ".att"),
        r"\A(?:\d+\t\d+\t\S+.*\n(?:\d+(?:\t\S+)?\n)*)+\S*\Z",
    ),
    Format("counts", "counts", "ngram.formats.counts", (".counts", ".count"), r"^<s>(?: [^\t\n]*)?\t\d"),
    Format("list", "grammar", "grammar.formats.lists", (".list", ".csv", ".tsv"), _WEIGHTED_LINES),
    Format("text", "text", "text.corpus", (".txt",)),
)
FORMATS = {one.name: one for one in _FORMATS}
_ALIASES = {"ebnf": "htk", "srgs": "grxml", "lm": "arpa", "kaldi": "fst", "jsonl": "turns", "txt": "text"}
_MAGIC = {store.MAGIC: "fstlm", b"\xd6\xfd\xb2\x7e": "fst", b"\0\2\0\1": "pgf"}
# These extensions are used for several formats, so they count only when the content says nothing.
_VAGUE = (".gram", ".grammar", ".json", ".txt", ".fst", ".lm")
_TURN_HEADER = re.compile(
    r'(?:^|[,;\t])[ "]*(?:ref|audio|prompt)[ "]*(?:[,;\t]|$)', re.MULTILINE | re.IGNORECASE
)


def format_named(name: str) -> Format:
    name = name.lower().removeprefix(".")
    if found := FORMATS.get(_ALIASES.get(name, name)):
        return found
    remedy = did_you_mean(name, FORMATS, f"use one of {', '.join(FORMATS)}")
    raise FstlmError(f"there is no format {name}", remedy=remedy)


def format_to_read(path: FilePath, reading: Reading) -> Format:
    extension = files.extension(path)
    if extension in (".csv", ".tsv") and _TURN_HEADER.search(reading.head(path)[:2000]):
        return FORMATS["turns"]
    by_extension = _by_extension(extension)
    if by_extension and extension not in _VAGUE:
        return by_extension
    start = files.head_of(path)
    if name := next((name for magic, name in _MAGIC.items() if start.startswith(magic)), None):
        return FORMATS[name]
    head = re.sub(r"\n\s*\n", "\n", reading.head(path).rpartition("\n")[0] or reading.head(path)) + "\n"
    by_content = (one for one in _FORMATS if one.looks_like and re.search(one.looks_like, head, re.MULTILINE))
    return next(by_content, by_extension or FORMATS["text"])


def format_to_write(path: FilePath, default: str | None) -> Format:
    """`default` serves standard output and extensions that name no format."""
    found = _by_extension(files.extension(path))
    if found and not (found.holds == "text" and default):
        return found
    if default is None:
        cause = "the extension does not say which format to write"
        raise FstlmError(cause, Place(str(path)), "use one such as .fst, .fsg or .jsgf, or give --to")
    return FORMATS[default]


def _by_extension(extension: str) -> Format | None:
    return next((one for one in _FORMATS if extension in one.extensions), None)
