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
_VARIABLE = r"\$[^\s\d=][^\s=]*\s*="
_ONE_GROUP = r"\((?=[^|)]*\|)(?!.*\)\n[(\w])(?s:.*)\)\s*\Z"
_GSL_RULES = r"\A(?:\s|;.*)*+(?=\.?[A-Z][\w:]*\s+[?*+]?[\[(])(?s:.*?)^\.[A-Z]\w*\s+[\[(]"
_WEIGHTED_LINES = r"\A(?:[^\t\n]+\t[\d.,]+ *\n)++\Z"
# A marker tells counts from a weighted list, and a line with only one of them from marked-up sentences.
_COUNTED_LINES = r"\A(?=(?:.*[ \t]\d[\d.e+-]* *\n)++\Z)(?s:.*?)^(?:<s>(?!.*</s>).*|(?!<s>).*</s>)[ \t]+\d"
# With tabs, as fstprint writes them; with spaces only if the label is a word, lest digit strings match.
_ARC = r"(?:\d+\t\d+(?:\t\S+){1,3}|\d+ +\d+ +[^\s\d]\S*(?: +\S+){0,2}) *\n"
_FINAL = r"\d+(?:[ \t]+(?:-?\d[\d.e+-]*|Infinity))? *\n"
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
    Format(
        "slf",
        "network",
        "wfst.formats.slf",
        (".slf", ".lat"),
        r"^N(?:ODES)?=\d+\s+L(?:INKS)?=\d|^J=0\s+S(?:TART)?=\d",
    ),
    Format(
        "htk",
        "grammar",
        "grammar.formats.htk",
        (".ebnf",),
        rf"{_AFTER_COMMENTS}(?:{_VARIABLE}|{_ONE_GROUP})",
    ),
    Format(
        "gsl",
        "grammar",
        "grammar.formats.gsl",
        (".gsl", ".grammar"),
        rf"\A\s*;GSL|{_GSL_RULES}",
    ),
    Format(
        "hassil",
        "grammar",
        "grammar.formats.hassil",
        (".yaml", ".yml", ".json"),
        r'^intents: *(?:$|[#{])|"intents":\s*\{',
    ),
    Format("turns", "turns", "text.turns", (".jsonl",), r'\A\s*+\[?\s*\{\s*"[^"\n]*"\s*:'),
    Format(
        "fst-text",
        "network",
        "wfst.formats.fst_text",
        (".fst.txt", ".att"),
        rf"\A(?:(?:{_ARC})++{_FINAL}|(?:{_ARC}){{500}})(?:{_ARC}|{_FINAL})*+\Z",
    ),
    Format("counts", "counts", "ngram.formats.counts", (".counts", ".count"), _COUNTED_LINES),
    Format("list", "grammar", "grammar.formats.lists", (".list", ".csv", ".tsv"), _WEIGHTED_LINES),
    Format("text", "text", "text.corpus", (".txt",)),
)
FORMATS = {one.name: one for one in _FORMATS}
_ALIASES = {"ebnf": "htk", "srgs": "grxml", "lm": "arpa", "kaldi": "fst", "jsonl": "turns", "txt": "text"}
_MAGIC = {store.MAGIC: "fstlm", b"\xd6\xfd\xb2\x7e": "fst", b"\0\2\0\1": "pgf"}
# These extensions are used for several formats, so they count only when the content says nothing.
_VAGUE = (".gram", ".grammar", ".json", ".txt", ".fst", ".lm")
_SYMBOL_TABLE = re.compile(r"<eps>\s+0\n|\S+\t0\n\S+\t1\n\S+\t2\n")
_TURN_COLUMNS = {"id", "state", "prompt", "speaker", "audio", "ref", "moves", "hyps"}
_TO_ARPA = "give the ARPA file that it was made from"
_FROM_SPHINX = f"{_TO_ARPA}, or use sphinx_lm_convert -ofmt arpa"
# How files begin that people mistake for ours: what they are, and what to do.
_FOREIGN = {
    rb"mmap lm http": ("a KenLM binary model", _TO_ARPA),
    rb"Trie Language Model[\x01-\x09]": (
        "a Sphinx binary model",
        _FROM_SPHINX,
    ),
    rb".{4}Darpa Trigram LM\0": ("a Sphinx DMP model", _FROM_SPHINX),
    rb"SRILM_BINARY_NGRAM": ("an SRILM binary model", "convert it with ngram -lm FILE -write-lm FILE.arpa"),
    rb"Q?blmt[I ]": ("an IRSTLM binary model", "convert it with compile-lm --text=yes"),
    rb"\0B<ConstArpaLm>": ("a Kaldi ConstArpaLm model", _TO_ARPA),
    rb"PK\x03\x04": ("a zip archive or an office document", "unpack it, or save it as text or CSV"),
    rb"\xd0\xcf\x11\xe0": ("an office document", "save it as text or CSV"),
    rb"\x28\xb5\x2f\xfd": ("compressed with zstd", "pipe it through zstd -dc"),
    rb".{257}ustar[\0 ][0 ][0\0]": ("a tar archive", "unpack it"),
    rb"%PDF-\d": ("a PDF document", "save it as text"),
    rb"\{\\rtf1": ("an RTF document", "save it as plain text"),
    rb"version https://git-lfs": ("a Git LFS pointer", "fetch the file with git lfs pull"),
}
_AUDIO = rb"RIFF.{4}WAVE|fLaC[\0\x80]|OggS\0|ID3[\2-\4]\0|FORM.{4}AIF[FC]|NIST_1A\n"


def format_named(name: str) -> Format:
    name = name.lower().removeprefix(".")
    if found := FORMATS.get(_ALIASES.get(name, name)):
        return found
    remedy = did_you_mean(name, FORMATS, f"use one of {', '.join(FORMATS)}")
    raise FstlmError(f"there is no format {name}", remedy=remedy)


def format_to_read(path: FilePath, reading: Reading) -> Format:
    """A binary file's first bytes decide, then an extension that names one format, then the content."""
    start = files.head_of(path)
    if name := next((name for magic, name in _MAGIC.items() if start.startswith(magic)), None):
        return FORMATS[name]
    for magic, (what, remedy) in _FOREIGN.items():
        if re.match(magic, start, re.DOTALL):
            raise FstlmError(f"this is {what}, which fstlm does not read", Place(files.name_of(path)), remedy)
    if re.match(_AUDIO, start, re.DOTALL):
        raise FstlmError("this is audio", Place(files.name_of(path)), "fstlm decode turns it into words")
    extension = files.extension(path)
    by_extension, is_table = _by_extension(extension), extension in (".csv", ".tsv")
    if by_extension and extension not in _VAGUE and not is_table:
        return by_extension
    lines = reading.head(path).split("\n")
    if len(start) == files.HEAD_BYTES and len(lines) > 1:
        del lines[-1]  # it is cut short
    lines = [line.strip() for line in lines if line.strip()]
    if _has_turn_header(lines, is_table):
        return FORMATS["turns"]
    if is_table:
        return FORMATS["list"]
    head = "\n".join([*lines, ""])
    if _SYMBOL_TABLE.match(head):
        return FORMATS["text"]
    by_content = (one for one in _FORMATS if one.looks_like and re.search(one.looks_like, head, re.MULTILINE))
    return next(by_content, by_extension or FORMATS["text"])


def _has_turn_header(lines: list[str], is_table: bool) -> bool:
    """Two names of a turn's fields in an early row. One may be a phrase of a list, or a word of a corpus."""
    rows = [{cell.strip(' "') for cell in re.split(r"[,;\t]", line.lower())} - {""} for line in lines[:10]]
    for number, cells in enumerate(rows):
        named = cells & _TURN_COLUMNS
        if len(named) > 1 and named & {"ref", "hyps", "audio", "prompt"}:
            return True
        is_header = number == 0 or len(cells) > len(rows[0])
        if (
            is_table
            and is_header
            and named & {"ref", "prompt"}
            and not any(one[0].isdigit() for one in cells)
        ):
            return True
    return False


def format_to_write(path: FilePath, default: str | None) -> Format:
    """`default` serves standard output and extensions that name no format."""
    found = _by_extension(files.extension(path))
    if found and not (found.holds == "text" and default):
        return found
    if default is None and path == files.STANDARD:
        raise FstlmError("no format is named for the output", remedy="give -o FILE, or --to FORMAT")
    if default is None:
        cause = "the extension does not say which format to write"
        raise FstlmError(cause, Place(str(path)), "use one such as .fst, .fsg or .jsgf, or give --to")
    return FORMATS[default]


def _by_extension(extension: str) -> Format | None:
    return next((one for one in _FORMATS if extension in one.extensions), None)
