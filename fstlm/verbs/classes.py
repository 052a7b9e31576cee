"""Classes from whatever they are given as, and joining them to a model."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.tree import Choice, walk
from fstlm.ngram.classes import files as class_files
from fstlm.ngram.classes.classes import Classes
from fstlm.ngram.classes.model import ClassModel
from fstlm.ngram.classes.networks import of_phrases
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import PLAIN, Reading
from fstlm.verbs.formats import format_to_read
from fstlm.verbs.loading import as_grammar, as_network, load, wrong_kind
from fstlm.wfst.network import Network

_NOT_CLASSES = ("readme", "license", "source", "words")


def as_classes(source: Any, reading: Reading = PLAIN) -> Classes:
    """From an SRILM or PocketSphinx class file, a folder of lists and grammars, or a class model.

    Or from a mapping, which gives each name phrases, weights by phrase, a path, a Grammar or a Network.
    """
    if isinstance(source, Mapping):
        return _named(source, reading, "<classes>")
    if isinstance(source, files.PATH_TYPES):
        if os.path.isdir(source):
            return _named(_listed(source), reading, files.name_of(source))
        if format_to_read(source, reading).holds not in ("stored", "model"):
            return class_files.read(source, reading)
        source = load(source)
    if isinstance(source, ClassModel):
        return source.classes
    if not isinstance(source, Classes):
        raise wrong_kind(source, "classes", "give an SRILM class file, or a folder of lists and grammars")
    return source


def token_for(name: str) -> str:
    return "$" + "_".join(PLAIN.words(name)).removeprefix("$")


def _listed(folder: FilePath) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for path in sorted(Path(folder).iterdir()):
        name = path.name.partition(".")[0]
        is_leftover = (
            path.name.endswith(("~", ".bak", ".md")) or name.startswith("~") or name.lower() == "thumbs"
        )
        if path.is_file() and name and not is_leftover and name.lower() not in _NOT_CLASSES:
            if name in paths:
                cause = f"{paths[name].name} and {path.name} both define the class {name}"
                raise FstlmError(cause, Place(files.name_of(folder)), "remove one")
            paths[name] = path
    return paths


def _named(sources: Mapping[str, Any], reading: Reading, name: str) -> Classes:
    if not sources:
        raise FstlmError("there are no classes", Place(name), "give one list or grammar for each class")
    networks, weighted = {}, set()
    for class_name, source in sources.items():
        token = token_for(class_name.lower() if reading.lower else class_name)
        networks[token], has_weights = _members(token, source, reading)
        if has_weights:
            weighted.add(token)
    return Classes.of(networks, frozenset(weighted), name)


def _members(token: str, source: Any, reading: Reading) -> tuple[Network, bool]:
    """A class's network, and whether its source states weights."""
    if isinstance(source, Iterable) and not isinstance(source, str):
        weights = list(source.values()) if isinstance(source, Mapping) else None
        return of_phrases(token, map(reading.spoken, source), weights), len(set(weights or ())) > 1
    grammar = as_grammar(load(source, **vars(reading)) if isinstance(source, files.PATH_TYPES) else source)
    if isinstance(grammar, Network):
        return as_network(grammar), bool(grammar.costs.any())
    choices = (
        part for rule in grammar.rules.values() for part in walk(rule.body) if isinstance(part, Choice)
    )
    return as_network(grammar), any(len(set(choice.weights or ())) > 1 for choice in choices)
