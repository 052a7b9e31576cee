"""Helpers for the tests of the textual grammar formats."""

import pytest

from fstlm.api.codecs import ReadOptions
from fstlm.api.formats import FORMATS as TABLE
from fstlm.base.errors import FstlmError
from fstlm.grammar.parsing.parser import parses
from fstlm.text.corpus import Corpus
from tests.grammar.reference import sentence_probabilities

NAMES = {".jsgf": "jsgf", ".abnf": "abnf", ".gram": "abnf", ".grxml": "grxml", ".gsl": "gsl", ".ebnf": "htk"}
FORMATS = {extension: TABLE[name].codec() for extension, name in NAMES.items()}
EXTENSIONS = [".jsgf", ".abnf", ".grxml", ".gsl", ".ebnf"]


def read(path):
    return FORMATS[path.suffix].read(path, ReadOptions())


def language(path, max_words=6):
    """The probability of each short sentence, by the slow reference."""
    return sentence_probabilities(read(path), max_words)


def parsed(grammar, sentence):
    return next(parses(grammar, Corpus.of([sentence])))


def refusal(path):
    """The message for a bad file, without its folder."""
    with pytest.raises(FstlmError) as caught:
        read(path)
    return str(caught.value).replace(f"{path.parent}/", "")


def xml(rules, attributes='xml:lang="en" root="main"'):
    return f'<grammar xmlns="http://www.w3.org/2001/06/grammar" version="1.0" {attributes}>{rules}</grammar>'
