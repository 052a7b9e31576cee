"""`save`: anything into any format that can hold it."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from fstlm.base import progress
from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.tree import Grammar
from fstlm.ngram.counts import Counts
from fstlm.text import files
from fstlm.text.corpus import Text
from fstlm.text.files import FilePath
from fstlm.text.vocabulary import MARKERS, Vocabulary
from fstlm.verbs import stored
from fstlm.verbs.formats import Format, format_named, format_to_write
from fstlm.verbs.loading import (
    as_grammar,
    as_model,
    as_network,
    as_source,
    as_turns,
    kind_in_words,
    kind_of,
    load,
    wrong_kind,
)
from fstlm.wfst.network import Network

_DEFAULT_FORMATS = {
    "model": "arpa",
    "counts": "counts",
    "turns": "turns",
    "text": "text",
    "vocabulary": "text",
}


def save(
    thing: Any,
    path: FilePath,
    to: str | None = None,
    *,
    words: FilePath | None = None,
    state: str | None = None,
    tags: bool = False,
    classes: Any = None,
    write_classes: FilePath | None = None,
    pronunciations: Mapping[str, list[str]] | None = None,
) -> None:
    """Write a file whole or not at all, in the format that its extension or `to` names.

    `words` is the symbol table of an FST: it is followed if it exists, and written if not. `state` picks one
    state of a per-state model. With `tags`, a grammar becomes a transducer from its words to its tags.
    `classes` joins a model to its classes, or gives them new members. They stay tokens if `write_classes`
    names a file or folder for them, and in PocketSphinx's `.lmctl`, which takes `pronunciations` by word.
    """
    thing = load(thing) if isinstance(thing, files.PATH_TYPES) else thing
    is_turns = isinstance(thing, list) and not any(isinstance(item, str) for item in thing[:1])
    if not (is_turns or isinstance(thing, Vocabulary)):
        thing = as_source(thing) if state is None else as_model(thing, state)
    if classes is not None and isinstance(thing, Grammar):
        raise wrong_kind(thing, "a model for --classes", "fill a grammar's rules with --list NAME=FILE")
    apart = write_classes is not None or files.extension(path) == ".lmctl"
    if classes is not None or apart:
        from fstlm.verbs.classes import save_apart, with_classes

        thing = thing if classes is None else with_classes(thing, classes)
        if apart:
            save_apart(thing, path, to, write_classes, words, pronunciations)
            return
    default = _DEFAULT_FORMATS.get(kind_of(thing), "fstlm" if stored.kind_of(thing) else None)
    chosen = format_named(to) if to else format_to_write(path, default)
    if chosen.holds != "text" and not hasattr(chosen.module, "write"):
        raise FstlmError(f"{chosen.name} files are read, but not written", Place(files.name_of(path)))
    if path == files.STANDARD and chosen.name in ("fstlm", "fst") and sys.stdout.isatty():
        remedy = "give -o FILE, or a text format with --to"
        raise FstlmError(f"{chosen.name} is a binary format, and the output is a terminal", remedy=remedy)
    if not to and stored.kind_of(thing) and files.extension(path) not in ("", ".txt", *chosen.extensions):
        progress.note(f"{files.name_of(path)}: the extension names no format, so this is {chosen.name}")
    if chosen.holds == "turns" and is_turns:
        chosen.module.write(as_turns(thing), path)
    elif chosen.holds == "text" and isinstance(thing, Vocabulary):
        files.write(path, [thing.strings.followed_by("\n").join(np.arange(len(MARKERS), len(thing)))])
    elif chosen.holds == "text" and isinstance(thing, Text):
        files.write(path, (corpus.to_bytes() for corpus in thing.corpora()))
    elif chosen.holds == "counts" and isinstance(thing, Counts):
        chosen.module.write(thing, path)
    elif chosen.holds == "stored":
        chosen.module.write(as_model(thing) if isinstance(thing, Network) else thing, path)
    elif chosen.holds == "model":
        chosen.module.write(as_model(thing).to_word_model(), path)
    elif chosen.holds == "network" and not is_turns:
        _save_network(thing, chosen, path, words, tags)
    elif chosen.holds == "grammar" and not (is_turns or stored.kind_of(thing)):
        files.write(path, [chosen.module.write(_as_rules(thing))])
    else:
        cause = f"the {chosen.name} format cannot hold {kind_in_words(thing)}"
        raise FstlmError(cause, Place(files.name_of(path)), "use another extension, or give --to")


def _save_network(thing: Any, chosen: Format, path: FilePath, words: FilePath | None, tags: bool) -> None:
    from fstlm.ngram.networks import is_backoff_model

    if stored.kind_of(thing):
        network, has_backoff = as_model(thing).to_network(), True
    else:
        source = as_grammar(thing)
        has_backoff = is_backoff_model(source)
        network = source if isinstance(source, Network) and has_backoff else _small(source, tags)
    settings = {"backoff": True} if has_backoff and chosen.name.startswith("fst") else {}
    chosen.module.write(network, path, words, **settings)


def _small(source: Grammar | Network, tags: bool) -> Network:
    from fstlm.grammar.compiler import compile_grammar
    from fstlm.grammar.expansion import QUICK_ARCS
    from fstlm.wfst.optimize import optimize

    if isinstance(source, Grammar):
        return compile_grammar(source, tags=tags)
    return optimize(source) if type(source) is Network and source.arc_count <= QUICK_ARCS else source


def _as_rules(thing: Any) -> Grammar:
    from fstlm.grammar.from_network import grammar_of

    grammar = as_grammar(thing)
    return grammar if isinstance(grammar, Grammar) else grammar_of(as_network(grammar))
