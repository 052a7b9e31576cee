"""`info` and `check`: what a file holds, and what is wrong with it."""

import os
from typing import Any

from fstlm.api import stored
from fstlm.api.coercion import as_grammar, as_loaded, as_source
from fstlm.api.types import Source, kind_of
from fstlm.base.errors import Finding, Place
from fstlm.grammar.tree import Grammar
from fstlm.ngram.counts import Counts
from fstlm.ngram.protocol import LanguageModel
from fstlm.text import files, store
from fstlm.text.corpus import Text
from fstlm.text.files import FilePath
from fstlm.text.reading import PLAIN, Reading
from fstlm.text.vocabulary import MARKERS, Vocabulary
from fstlm.wfst.network import Network


def info(source: Source) -> dict[str, Any]:
    """The `kind` of thing that a source is taken for, and its figures.

    Example:
        >>> fstlm.info(["play jazz", "stop"])
        {'kind': 'text', 'sentences': 2, 'words': 3, 'vocabulary': 3}
    """
    loaded = as_loaded(source)
    if isinstance(loaded, list):
        states = sorted({turn.state for turn in loaded if turn.state})
        return {"kind": "turns", "turns": len(loaded), "states": states}
    thing = as_source(loaded)
    figures: dict[str, Any]
    if isinstance(thing, Grammar | Network):
        from fstlm.grammar.generating.measures import describe

        figures = describe(thing)
    elif isinstance(thing, Text):
        corpus = thing.corpus()
        words, distinct = int(corpus.lengths.sum()), len(corpus.vocabulary) - len(MARKERS)
        figures = {"sentences": len(corpus), "words": words, "vocabulary": distinct}
    elif isinstance(thing, Counts):
        figures = {"order": thing.order, "sentences": thing.sentences, "ngrams": thing.trie.sizes}
    else:
        figures = thing.describe()
    return {"kind": kind_of(thing), **figures}


def check(source: Source, *, dictionary: FilePath | None = None, reading: Reading = PLAIN) -> list[Finding]:
    """What is wrong or doubtful in a grammar, a model or a rescorer, and in every model inside it.

    Args:
        source: If it came from a `.fstlm` file, every byte of that is verified too.
        dictionary: A pronunciation dictionary. The words that it lacks are reported.
        reading: How the dictionary is read.

    Example:
        >>> findings = fstlm.check(fstlm.loads("#JSGF V1.0; grammar g; public <a> = yes; <b> = no;"))
        >>> print(findings[0])
        <string>:1:42: warning: the rule b is never used
    """
    from fstlm.grammar.checking import check_grammar, unpronounceable

    thing = as_source(source)
    if isinstance(thing, Text | Grammar | Network | Counts):
        return check_grammar(as_grammar(thing), dictionary, reading)
    if os.path.isfile(thing.name) and files.head_of(thing.name).startswith(store.MAGIC):
        stored.read(thing.name, PLAIN, thorough=True)
    if dictionary is None:
        return thing.check()
    models = [thing] if isinstance(thing, LanguageModel) else thing.models
    vocabulary, _ = Vocabulary.merge([Vocabulary.of([]), *(model.spoken_vocabulary for model in models)])
    words = vocabulary.words[len(MARKERS) :]
    return [*unpronounceable([(Place(thing.name), words)], dictionary, reading), *thing.check()]
