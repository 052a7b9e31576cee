"""The table of file formats, and the choice of one for a file that is read or written."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

from fstlm.api import codecs, detection
from fstlm.api.codecs import Codec, GrammarCodec, ReadOptions
from fstlm.base.errors import FstlmError, Place, did_you_mean
from fstlm.text import files, tables
from fstlm.text.files import FilePath
from fstlm.text.reading import Reading

if TYPE_CHECKING:
    from fstlm.api.types import Loaded
    from fstlm.grammar.tree import Grammar


class Format(NamedTuple):
    name: str  # as --from and --to take it
    holds: Literal["grammar", "network", "model", "counts", "text", "turns", "stored"]
    codec: Callable[[], Codec]  # imports the reader and the writer
    extensions: tuple[str, ...]

    @property
    def is_writable(self) -> bool:
        return self.codec().write is not None


_ROWS = (
    Format("fstlm", "stored", codecs.stored, (".fstlm",)),
    Format("fst", "network", codecs.fst, (".fst",)),
    Format("far", "network", codecs.far, (".far",)),
    Format("pgf", "grammar", codecs.pgf, (".pgf",)),
    Format("abnf", "grammar", codecs.abnf, (".abnf",)),
    Format("jsgf", "grammar", codecs.jsgf, (".jsgf", ".gram")),
    Format("grxml", "grammar", codecs.grxml, (".grxml", ".xml")),
    Format("arpa", "model", codecs.arpa, (".arpa", ".lm")),
    Format("sphinx", "model", codecs.sphinx, ()),
    Format("fsg", "network", codecs.fsg, (".fsg",)),
    Format("pfsg", "network", codecs.pfsg, (".pfsg",)),
    Format("slf", "network", codecs.slf, (".slf", ".lat")),
    Format("htk", "grammar", codecs.htk, (".ebnf",)),
    Format("gsl", "grammar", codecs.gsl, (".gsl", ".grammar")),
    Format("hassil", "grammar", codecs.hassil, (".yaml", ".yml", ".json")),
    Format("rhino", "grammar", codecs.rhino, ()),
    Format("rhasspy", "grammar", codecs.rhasspy, (".ini",)),
    Format("turns", "turns", codecs.turns, (".jsonl",)),
    Format("fst-text", "network", codecs.fst_text, (".fst.txt", ".att")),
    Format("counts", "counts", codecs.counts, (".counts", ".count")),
    Format("list", "grammar", codecs.phrase_list, (".list", *tables.EXTENSIONS)),
    Format("trn", "text", partial(codecs.transcript, "trn"), (".trn", ".transcription")),
    Format("mlf", "text", partial(codecs.transcript, "mlf"), (".mlf",)),
    Format("kaldi-text", "text", partial(codecs.transcript, "kaldi-text"), ()),
    Format("text", "text", codecs.text, (".txt",)),
)
FORMATS = {row.name: row for row in _ROWS}
# What nobody has called a list may turn out to be a corpus, and its numbers to be labels.
_TABLE = FORMATS["list"]._replace(codec=codecs.table)
_BUILTIN = Format("builtin", "grammar", codecs.builtin, ())
_BY_EXTENSION = {extension: row for row in _ROWS for extension in row.extensions}
# These extensions are used for several formats, so they count only when the content says nothing.
_VAGUE_EXTENSIONS = (".gram", ".grammar", ".json", ".txt", ".fst", ".lm")
_YAML_EXTENSIONS = (".yaml", ".yml")
_ALIASES = {"ebnf": "htk", "srgs": "grxml", "lm": "arpa", "kaldi": "fst", "jsonl": "turns", "txt": "text"}
_STRING_NAME = "<string>"


def read(path: FilePath, format: str | None, options: ReadOptions) -> "Loaded":
    """What a file holds, in the named format or else in the one that `format_to_read` finds."""
    chosen = format_named(format) if format else format_to_read(path, options.reading)
    if not format and chosen.name == "text":
        detection.refuse_utterance_ids(_first_lines(path, options.reading), files.name_of(path))
    return chosen.codec().read(path, options)


def parse(text: str, format: str | None, options: ReadOptions) -> "Grammar":
    """The grammar in a string, in the named format or else in the one whose syntax it has.

    The files that it imports are found from the current folder. Plain lines are a list of phrases only if
    `format` says so, since a grammar with a slip in it would pass for them.
    """
    # With a byte-order mark, no encoding that is declared or given applies to the string.
    text = options.reading.decode(text.encode("utf-8-sig", "replace"), _STRING_NAME)
    format = format or detection.text_format(text[: files.HEAD_BYTES].split("\n"))
    codec = format_named(format).codec() if format else None
    if not (isinstance(codec, GrammarCodec) and codec.parse):
        cause = f"{format} cannot be read from a string" if format else "this has no syntax that fstlm knows"
        remedy = "name the grammar's format: jsgf, abnf, grxml, gsl, htk, hassil, rhino, rhasspy or list"
        raise FstlmError(cause, Place(_STRING_NAME), remedy)
    return codec.parse(text, _STRING_NAME, options)


def format_named(name: str) -> Format:
    name = name.lower().removeprefix(".")
    if found := FORMATS.get(_ALIASES.get(name, name)):
        return found
    remedy = did_you_mean(name, FORMATS, f"use one of {', '.join(FORMATS)}")
    raise FstlmError(f"there is no format {name}", remedy=remedy)


def format_to_read(path: FilePath, reading: Reading) -> Format:
    """A binary file's first bytes decide, then an extension that names one format, then the content."""
    if str(path).startswith("builtin:"):
        return _BUILTIN
    start, extension = files.head_of(path), files.extension(path)
    if name := detection.binary_format(start, files.name_of(path)):
        return FORMATS[name]
    by_extension = _BY_EXTENSION.get(extension)
    if extension in _YAML_EXTENSIONS:
        return FORMATS[detection.yaml_format(reading.head(path))]
    if by_extension and extension not in _VAGUE_EXTENSIONS + tables.EXTENSIONS:
        return by_extension
    lines = _first_lines(path, reading)
    name = (
        detection.spreadsheet_format(lines)
        if extension in tables.EXTENSIONS
        else detection.text_format(lines)
    )
    if name is None:
        return by_extension or FORMATS["text"]
    return _TABLE if name == "list" else FORMATS[name]


def _first_lines(path: FilePath, reading: Reading) -> list[str]:
    lines = reading.head(path).split("\n")
    if len(files.head_of(path)) == files.HEAD_BYTES and len(lines) > 1:
        del lines[-1]  # it is cut short
    return lines


def format_to_write(path: FilePath, default: str | None) -> Format:
    """`default` serves standard output and extensions that name no format."""
    found = _BY_EXTENSION.get(files.extension(path))
    if found and not (found.holds == "text" and default):
        return found
    if default is not None:
        return FORMATS[default]
    if path == files.STANDARD:
        raise FstlmError("no format is named for the output", remedy="give -o FILE, or --to FORMAT")
    cause = "the extension does not say which format to write"
    raise FstlmError(cause, Place(str(path)), "use one such as .fst, .fsg or .jsgf, or give --to")
