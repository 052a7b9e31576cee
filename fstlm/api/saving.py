"""`save`: anything into any format that can hold it."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from fstlm.api import codecs
from fstlm.api.coercion import as_grammar, as_loaded, as_model, as_network, wrong_kind
from fstlm.api.formats import Format, format_named, format_to_write
from fstlm.api.runtimes import ExportOptions, runtime_for
from fstlm.api.types import Loaded, Source, kind_in_words, kind_of
from fstlm.base import progress
from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.tree import Grammar
from fstlm.ngram.counts import Counts
from fstlm.ngram.model import BackoffModel
from fstlm.ngram.protocol import LanguageModel
from fstlm.text import files
from fstlm.text.corpus import Text
from fstlm.text.files import FilePath
from fstlm.text.vocabulary import MARKERS, Vocabulary
from fstlm.wfst.network import BackoffNetwork, DisambiguatedNetwork, Network

if TYPE_CHECKING:
    from fstlm.api.classes import ClassSource
    from fstlm.lexicon.tokens import Tokens

# By kind, for standard output and for an extension that names no format. Grammars and networks have none.
_DEFAULT_FORMATS = {
    "model": "arpa",
    "class model": "fstlm",
    "state model": "fstlm",
    "rescorer": "fstlm",
    "counts": "counts",
    "turns": "turns",
    "text": "text",
    "vocabulary": "text",
}


def save(
    thing: Source | Vocabulary,
    path: FilePath,
    to: str | None = None,
    *,
    words: FilePath | None = None,
    state: str | None = None,
    tags: bool = False,
    classes: "ClassSource | None" = None,
    write_classes: FilePath | None = None,
    pronunciations: Mapping[str, list[str]] | None = None,
    tokens: "FilePath | Tokens | None" = None,
    acoustic_model: FilePath | None = None,
    lm_weight: float | None = None,
    word_bonus: float | None = None,
    language: str | None = None,
) -> None:
    """Write a file, whole or not at all.

    Args:
        thing: What to write. A grammar is compiled for a network's format, and a model is converted.
        path: The file, compressed if it ends in .gz, .bz2 or .xz; or `-` for standard output.
        to: The format or the runtime, if the extension does not say.
        words: The symbol table of an FST. It is followed if it exists, and written if not.
        state: One state of a per-state model.
        tags: Make a grammar a transducer from its words to its tags.
        classes: Joins a class ARPA to its classes, or gives a class model new members.
        write_classes: A file or folder for the classes, which then stay tokens in the model.
        pronunciations: By word, for PocketSphinx's `.lmctl` and Kaldi's lexicon.
        tokens: A CTC model's tokens: their file, or the model's folder or name. An FST is then its graph.
        acoustic_model: The folder of the Vosk or Kaldi model that the output must suit.
        lm_weight: What a CTC graph's costs are multiplied by.
        word_bonus: What each word of a CTC graph adds to the score, or each token of a hotword.
        language: In which a runtime's lexicon says numbers. By default a grammar's own, or English.

    Example:
        >>> fstlm.save(fstlm.train("player.jsgf"), "lang/G.fst")
        >>> fstlm.info("lang/G.fst")["kind"]
        'model'
    """
    if isinstance(thing, Vocabulary):
        _write_vocabulary(thing, _format_for(thing, path, to), path)
        return
    loaded = as_loaded(thing) if state is None else as_model(thing, state)
    if classes is not None:
        if isinstance(loaded, Grammar):
            raise wrong_kind(loaded, "a model for --classes", "fill a grammar's rules with --list NAME=FILE")
        from fstlm.api.classes import with_classes

        loaded = with_classes(loaded, classes)
    options = ExportOptions(tokens, acoustic_model, pronunciations, words, lm_weight, word_bonus, language)
    if runtime := runtime_for(path, to, options):
        if tags or write_classes is not None:
            flag = "--tags" if tags else "--write-classes"
            raise FstlmError(f"--to {runtime.name} has no use for {flag}", remedy="leave it out")
        runtime.export(loaded, path, options)
    elif write_classes is not None or files.extension(path) == ".lmctl":
        from fstlm.api.classes import save_apart

        save_apart(loaded, path, to, write_classes, words, pronunciations)
    else:
        _write(loaded, _format_for(loaded, path, to), path, words, tags)


def _format_for(thing: Loaded | Vocabulary, path: FilePath, to: str | None) -> Format:
    chosen = format_named(to) if to else format_to_write(path, _DEFAULT_FORMATS.get(kind_of(thing)))
    if not chosen.is_writable:
        raise FstlmError(f"{chosen.name} files are read, but not written", Place(files.name_of(path)))
    if path == files.STANDARD and chosen.name in ("fstlm", "fst") and sys.stdout.isatty():
        remedy = "give -o FILE, or a text format with --to"
        raise FstlmError(f"{chosen.name} is a binary format, and the output is a terminal", remedy=remedy)
    is_named = to or files.extension(path) in ("", ".txt", *chosen.extensions)
    if not is_named and chosen.holds in ("model", "stored"):
        progress.note(f"{files.name_of(path)}: the extension names no format, so this is {chosen.name}")
    return chosen


def _write(thing: Loaded, chosen: Format, path: FilePath, words: FilePath | None, tags: bool) -> None:
    match chosen.codec(), thing:
        case codecs.TurnsCodec() as codec, list():
            codec.write(thing, path)
        case codecs.TextCodec() as codec, Text():
            codec.write(thing, path)
        case codecs.TextCodec(), []:  # no sentences look like no turns
            files.write(path, [])
        case codecs.CountsCodec() as codec, Counts():
            codec.write(thing, path)
        case codecs.ModelCodec() as codec, _:
            codec.write(_backoff_model(thing).to_word_model(), path)
        case codecs.StoredCodec() as codec, _:
            codec.write(_backoff_model(thing) if isinstance(thing, Network | LanguageModel) else thing, path)
        case codecs.NetworkCodec() as codec, Grammar() | Network() | Text() | LanguageModel() if codec.write:
            codec.write(_as_written_network(thing, tags), path, words)
        case codecs.GrammarCodec() as codec, Grammar() | Network() | Text() if codec.write:
            files.write(path, [codec.write(_as_rules(thing))])
        case _:
            raise _cannot_hold(chosen, thing, path)


def _write_vocabulary(vocabulary: Vocabulary, chosen: Format, path: FilePath) -> None:
    if chosen.holds != "text":
        raise _cannot_hold(chosen, vocabulary, path)
    files.write(path, [vocabulary.strings.followed_by("\n").join(np.arange(len(MARKERS), len(vocabulary)))])


def _cannot_hold(chosen: Format, thing: Loaded | Vocabulary, path: FilePath) -> FstlmError:
    cause = f"the {chosen.name} format cannot hold {kind_in_words(thing)}"
    return FstlmError(cause, Place(files.name_of(path)), "use another extension, or give --to")


def _backoff_model(thing: Loaded) -> BackoffModel:
    if not isinstance(model := as_model(thing), BackoffModel):
        remedy = "write it as a network, such as .fst, or train an n-gram model on its samples"
        raise FstlmError("this is not a backoff n-gram model", Place(model.name), remedy)
    return model


def _as_written_network(thing: Grammar | Network | Text | LanguageModel, tags: bool) -> Network:
    """A grammar or a small network is optimized. Backoff arcs must stay as they are."""
    if isinstance(thing, LanguageModel):
        network = thing.to_network()
        return network if isinstance(network, BackoffNetwork) else DisambiguatedNetwork.of(network)
    if tags and isinstance(thing, Network):
        thing = thing.transducer
    if isinstance(thing, DisambiguatedNetwork):
        return thing
    from fstlm.grammar.compiling.compiler import compile_grammar
    from fstlm.grammar.compiling.expansion import QUICK_ARCS
    from fstlm.wfst.operations.optimize import optimize

    source = as_grammar(thing)
    if isinstance(source, Grammar):
        return compile_grammar(source, tags=tags)
    return optimize(source) if source.arc_count <= QUICK_ARCS else source


def _as_rules(thing: Grammar | Network | Text) -> Grammar:
    from fstlm.grammar.formats.writers.from_network import grammar_of

    grammar = as_grammar(thing)
    return grammar if isinstance(grammar, Grammar) else grammar_of(as_network(grammar.transducer))
