"""`info` and `check`: what a file holds, and what is wrong with it."""

import os
from typing import Any

from fstlm.base.errors import Finding, Place
from fstlm.grammar.tree import Grammar
from fstlm.ngram.checking import check_model
from fstlm.ngram.counts import Counts
from fstlm.ngram.formats.arpa import repairs
from fstlm.ngram.model import Model
from fstlm.ngram.networks import is_backoff_model
from fstlm.text import files, store
from fstlm.text.corpus import Text
from fstlm.text.files import FilePath
from fstlm.text.reading import PLAIN, Reading
from fstlm.text.store import Record
from fstlm.text.vocabulary import MARKERS
from fstlm.verbs import stored
from fstlm.verbs.loading import as_grammar, as_model, as_source, kind_of, load, name_of
from fstlm.wfst.network import Network


def info(source: Any) -> Record:
    """The kind of thing that this is, and its figures."""
    thing = load(source) if isinstance(source, files.PATH_TYPES) else source
    if isinstance(thing, list) and thing and not isinstance(thing[0], str):
        states = sorted({turn.state for turn in thing if turn.state})
        return {"kind": "turns", "turns": len(thing), "states": states}
    thing = _as_itself(thing)
    figures: Record
    if isinstance(thing, Grammar | Network):
        from fstlm.grammar.measures import describe

        figures = describe(thing)
    elif isinstance(thing, Text):
        corpus = thing.corpus()
        words = int(corpus.lengths.sum())
        figures = {
            "sentences": len(corpus),
            "words": words,
            "vocabulary": len(corpus.vocabulary) - len(MARKERS),
        }
    elif isinstance(thing, Counts):
        figures = {"order": thing.order, "sentences": thing.sentences, "ngrams": thing.trie.sizes}
    else:
        figures = thing.describe()
    return {"kind": kind_of(thing), **figures}


def check(source: Any, *, dictionary: FilePath | None = None, reading: Reading = PLAIN) -> list[Finding]:
    """Faults and doubts. With a pronunciation `dictionary`, also the words that it lacks."""
    from fstlm.grammar.checking import check_grammar, unpronounceable

    thing = _as_itself(source)
    if not stored.kind_of(thing):
        return check_grammar(as_grammar(thing), dictionary, reading)
    if os.path.isfile(name := name_of(thing)) and files.head_of(name).startswith(store.MAGIC):
        stored.read(name, reading, thorough=True)
    ngrams = getattr(thing, "ngrams", thing)
    findings = [*repairs.get(ngrams, ()), *check_model(ngrams, name)] if isinstance(ngrams, Model) else []
    if dictionary is None:
        return findings
    words = as_model(thing).spoken_vocabulary.words[len(MARKERS) :]
    return [*unpronounceable([(Place(name), words)], dictionary, reading), *findings]


def _as_itself(source: Any) -> Any:
    thing = as_source(source)
    return as_model(thing) if is_backoff_model(thing) else thing
