"""Classes from whatever they are given as, and joining them to a model."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fstlm.base import progress
from fstlm.base.errors import FstlmError, Place
from fstlm.grammar.tree import Choice, Grammar, walk
from fstlm.ngram.classes import files as class_files
from fstlm.ngram.classes.classes import Classes, bare
from fstlm.ngram.classes.model import ClassModel
from fstlm.ngram.classes.networks import of_phrases
from fstlm.ngram.model import Model
from fstlm.ngram.trie import ROOT, Trie
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.reading import PLAIN, Reading
from fstlm.text.vocabulary import Vocabulary
from fstlm.verbs.formats import format_named, format_to_read, format_to_write
from fstlm.verbs.loading import as_grammar, as_model, as_network, check_case, load, name_of, wrong_kind
from fstlm.verbs.saving import save
from fstlm.wfst.backoff import BackoffNetwork
from fstlm.wfst.network import Network

_TOKEN_FORMS = ("${}", "[{}]", "@{}", "<{}>", "@{}@")
# What else lies in a folder: hidden files, editors' copies, and notes.
_NOT_A_CLASS = re.compile(r"[.~].*|.*(~|\.bak|\.md)|readme.*|license|thumbs\.db|desktop\.ini", re.IGNORECASE)


def as_classes(source: Any, reading: Reading = PLAIN) -> Classes:
    """From an SRILM or PocketSphinx class file, a folder of lists and grammars, or a class model.

    Or from a grammar, whose public rules are the classes. Or from a mapping, which gives each name phrases,
    weights by phrase, a path, a Grammar or a Network.
    """
    if isinstance(source, Mapping):
        return _named(source, reading, "<classes>")
    if isinstance(source, files.PATH_TYPES):
        if os.path.isdir(source):
            return _named(_listed(source), reading, files.name_of(source))
        if files.extension(source) == ".csv":
            cause = "this is one list, and classes were expected"
            raise FstlmError(cause, Place(files.name_of(source)), "put it in a folder, and give the folder")
        if (found := format_to_read(source, reading)).holds in ("text", "counts") or found.name == "list":
            return class_files.read(source, reading)
        source = load(source, **vars(reading))
    if isinstance(source, Grammar):
        return _named({root: source.rooted_at(root) for root in source.roots}, reading, source.name)
    if isinstance(source, ClassModel):
        return source.classes
    if not isinstance(source, Classes):
        raise wrong_kind(source, "classes", "give an SRILM class file, or a folder of lists and grammars")
    return source


def token_for(name: str) -> str:
    return "$" + "_".join(PLAIN.words(name)).removeprefix("$")


def _listed(folder: FilePath) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    has_fsts = any(Path(folder).glob("*.fst"))
    for path in sorted(Path(folder).iterdir()):
        is_symbol_table = has_fsts and path.name.endswith("words.txt")
        if path.is_file() and not is_symbol_table and not _NOT_A_CLASS.fullmatch(path.name):
            name = path.name.partition(".")[0]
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


def with_classes(model: Any, classes: Any, state: str | None = None) -> ClassModel:
    """A class ARPA joined to its classes, or a class model with new members for those of its classes.

    A class goes to the token of its name, whether that is written `$city`, `[city]`, `@city` or `CITY`.
    """
    model, given = as_model(model, state), as_classes(classes)
    if not isinstance(model, Model | ClassModel):
        raise wrong_kind(model, "a class model or a class ARPA", "pick one state with --state")
    check_case(model, given)
    if isinstance(model, ClassModel):
        given = given.renamed({token: model.classes.token_of(token) for token in given.tokens})
        return replace(model, classes=model.classes.updated(given))
    spellings = (_written_as(token, model.vocabulary, given.vocabulary) for token in given.tokens)
    found = {token: written for token, written in zip(given.tokens, spellings) if written}
    if lacking := [token for token in given.tokens if token not in found]:
        cause = f"it has no token for {', '.join(lacking[:5])}{', ...' * (len(lacking) > 5)}"
        if not found:
            raise FstlmError(cause, Place(name_of(model)), "train it with --classes")
        progress.note(f"{name_of(model)}: {cause}, so those members are left out")
    given = replace(given, definitions={token: given.networks[token] for token in found})
    # A token that is also a member's word, as PocketSphinx allows, must make way for that word.
    clashing = {written: token for token, written in found.items() if written in given.vocabulary}
    given = given.renamed({token: written for token, written in found.items() if written not in clashing})
    return ClassModel(_respelled(model, clashing) if clashing else model, given)


def save_apart(
    model: Any,
    path: FilePath,
    to: str | None,
    class_path: FilePath | None,
    words: FilePath | None,
    pronunciations: Mapping[str, list[str]] | None,
) -> None:
    """Write the n-gram with its class tokens as they are, and the classes to a file or a folder of FSTs."""
    from fstlm.ngram.classes import exports

    if not isinstance(model, ClassModel):
        raise wrong_kind(model, "a class model", "train it with --classes, or give its --classes")
    if (
        class_path is not None
        and path != files.STANDARD
        and Path(path).resolve() == Path(class_path).resolve()
    ):
        raise FstlmError("is named for both the n-gram and the classes", Place(files.name_of(path)))

    def with_shared_labels(network: Network) -> Network:
        labels = model.vocabulary.ids(network.vocabulary).take(network.words)
        return replace(network, vocabulary=model.vocabulary, words=labels)

    if files.extension(path) == ".lmctl":
        exports.write_lmctl(model, path, pronunciations)
    elif (format_named(to) if to else format_to_write(path, "arpa")).holds == "network":
        save(BackoffNetwork.of(with_shared_labels(model.ngrams.to_network())), path, to, words=words)
    else:
        save(model.ngrams, path, to)
    if class_path is None:
        return
    if os.path.isdir(class_path) or os.fspath(class_path).endswith(("/", os.sep)):
        for token, network in model.classes.networks.items():
            name = re.sub(r"[/\\:.]", "_", token.removeprefix("$"))
            save(with_shared_labels(network), Path(class_path, f"{name}.fst"), words=words)
    elif files.extension(class_path) == ".probdef":
        exports.write_probdef(model.classes, class_path)
    else:
        exports.write_srilm(model.classes, class_path)


def _written_as(token: str, vocabulary: Vocabulary, members: Vocabulary) -> str | None:
    name = bare(token)
    marked = [form.format(one) for one in (name, name.upper(), name.lower()) for form in _TOKEN_FORMS]
    # A class file's own name was given a `$` if a member has that word.
    unmarked = [name.upper(), *[name] * (name in members)]
    return next((one for one in (token, *marked, *unmarked) if one in vocabulary), None)


def _respelled(model: Model, spellings: Mapping[str, str]) -> Model:
    words = [spellings.get(word, word) for word in model.vocabulary.words]
    vocabulary, orders = Vocabulary.of(words), range(1, model.order + 1)
    ids = vocabulary.ids(words)
    rows = [ids.take(model.trie.ngrams(model.trie.level(order), order)) for order in orders]
    trie, nodes = Trie.from_ngrams(vocabulary, rows)
    old = np.argsort(np.concatenate([[ROOT], *nodes]))
    return Model(trie, model.ngram_log10_probs[old], model.log10_backoffs[old[: trie.history_count]])
