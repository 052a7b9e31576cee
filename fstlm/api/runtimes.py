"""The table of other people's decoders that `save` writes for.

Unlike a format, an export is never read back, may be several files, and depends on the acoustic model. A new
one is a module in `recognizers/runtimes`, a function here that coerces its arguments, and a row.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from fstlm.api.coercion import as_grammar, as_model_or_source
from fstlm.api.types import Loaded
from fstlm.base.errors import FstlmError, Place
from fstlm.text import files
from fstlm.text.files import FilePath

if TYPE_CHECKING:
    from fstlm.lexicon.spelling import Lexicon
    from fstlm.lexicon.tokens import Tokens


@dataclass(frozen=True)
class ExportOptions:
    """Arguments of `save` that only some runtimes take. None is one that was not given."""

    tokens: "FilePath | Tokens | None" = None
    acoustic_model: FilePath | None = None
    pronunciations: Mapping[str, list[str]] | None = None
    words: FilePath | None = None
    lm_weight: float | None = None
    word_bonus: float | None = None
    language: str | None = None

    def given(self) -> list[str]:
        return [name for name, value in vars(self).items() if value is not None]

    def read_tokens(self) -> "Tokens":
        """For a runtime that `needs` them."""
        from fstlm.lexicon.tokens import Tokens, read_tokens

        assert self.tokens is not None
        return self.tokens if isinstance(self.tokens, Tokens) else read_tokens(self.tokens)


class Runtime(NamedTuple):
    name: str  # as --to takes it
    write: Callable[[Loaded, FilePath, ExportOptions], None]
    needs: tuple[str, ...] = ()  # fields of ExportOptions
    takes: tuple[str, ...] = ()  # those that it can do without; any other is refused
    extension: str | None = None  # that selects it without --to
    writes_several: bool = False  # files, so that a pipe will not do
    over_tokens: bool = False  # whether it takes a model of tokens, and not of words

    def export(self, thing: Loaded, path: FilePath, options: ExportOptions) -> None:
        given = options.given()
        if missing := [name for name in self.needs if name not in given]:
            raise FstlmError(f"--to {self.name} needs {flag_of(missing[0])}")
        if idle := [name for name in given if name not in self.needs + self.takes]:
            raise FstlmError(f"--to {self.name} has no use for {flag_of(idle[0])}", remedy="leave it out")
        if self.writes_several and files.is_pipe(path):
            raise FstlmError(f"--to {self.name} writes several files", remedy="say where with -o")
        self.write(thing, path, options)


def _lexicon(thing: Loaded, options: ExportOptions, need_blank: bool = True) -> "Lexicon":
    from fstlm.lexicon.spelling import Lexicon
    from fstlm.lexicon.tokens import as_tokens
    from fstlm.modeling.transcripts import language_of

    assert options.tokens is not None
    return Lexicon(as_tokens(options.tokens, need_blank=need_blank), options.language or language_of(thing))


def _nemo(thing: Loaded, path: FilePath, options: ExportOptions) -> None:
    from fstlm.recognizers.runtimes.token_models import NEMO_ORDER, over_tokens, write_nemo

    lexicon = _lexicon(thing, options, need_blank=False)
    write_nemo(over_tokens(as_model_or_source(thing), lexicon, NEMO_ORDER), lexicon.tokens, path)


def _lodr(thing: Loaded, path: FilePath, options: ExportOptions) -> None:
    from fstlm.recognizers.runtimes.token_models import LODR_ORDER, over_tokens, write_lodr

    lexicon = _lexicon(thing, options, need_blank=False)
    write_lodr(over_tokens(as_model_or_source(thing), lexicon, LODR_ORDER), lexicon.tokens, path)


def _hotwords(thing: Loaded, path: FilePath, options: ExportOptions) -> None:
    from fstlm.modeling.key_phrases import key_phrases
    from fstlm.recognizers.runtimes import hotwords

    grammar = as_grammar(thing)
    lexicon = None if options.tokens is None else _lexicon(thing, options, need_blank=False)
    hotwords.write(key_phrases(grammar), lexicon, options.word_bonus, grammar.name, path)


def _pyctcdecode(thing: Loaded, path: FilePath, options: ExportOptions) -> None:
    from fstlm.recognizers.runtimes import pyctcdecode

    lexicon = _lexicon(thing, options)
    pyctcdecode.write(as_model_or_source(thing), lexicon, path, options.lm_weight, options.word_bonus)


def _flashlight(thing: Loaded, path: FilePath, options: ExportOptions) -> None:
    from fstlm.recognizers.runtimes import flashlight

    flashlight.write(as_model_or_source(thing), _lexicon(thing, options), path)


_ROWS: tuple[Runtime, ...] = (
    Runtime("nemo", _nemo, ("tokens",), ("language",), over_tokens=True),
    Runtime("lodr", _lodr, ("tokens",), ("language",), over_tokens=True),
    Runtime("hotwords", _hotwords, takes=("tokens", "language", "word_bonus")),
    Runtime(
        "pyctcdecode", _pyctcdecode, ("tokens",), ("language", "lm_weight", "word_bonus"), writes_several=True
    ),
    Runtime("flashlight", _flashlight, ("tokens",), ("language",), writes_several=True),
    Runtime("torchaudio", _flashlight, ("tokens",), ("language",), writes_several=True),
)
RUNTIMES = {row.name: row for row in _ROWS}


def runtime_for(path: FilePath, to: str | None, options: ExportOptions) -> Runtime | None:
    """The one that `to` or the extension names, or None for a plain format. An FST with tokens is a CTC graph."""
    extension = files.extension(path)
    name = (
        to.lower() if to else next((row.name for row in _ROWS if row.extension == extension), extension[1:])
    )
    if name == "fst" and options.tokens is not None:
        name = "hlg"
    if runtime := RUNTIMES.get(name):
        return runtime
    for option in options.given():
        if option not in ("words", "pronunciations"):  # which FSTs and class models take too
            takers = ", ".join(row.name for row in _ROWS if option in row.needs + row.takes)
            cause = f"this format has no use for {flag_of(option)}"
            raise FstlmError(cause, Place(files.name_of(path)), f"give --to with one of {takers}")
    return None


def flag_of(option: str) -> str:
    return "--dictionary" if option == "pronunciations" else "--" + option.replace("_", "-")
