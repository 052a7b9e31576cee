import copy
import pickle

import pytest

import fstlm
from fstlm.base import limits
from fstlm.grammar.tree import optional, walk
from tests.grammar.building import alt, grammar, seq
from tests.grammar.written import written_grammar

INTENTS = """language: en
intents:
  TurnOn:
    data:
      - sentences: ["turn on [the] {name}[s]"]
"""


def test_a_grammar_is_pickled_whole():
    source = written_grammar(3)
    assert pickle.loads(pickle.dumps(source)).rules == copy.deepcopy(source).rules == source.rules


def test_the_deepest_nesting_is_pickled_and_shown_in_one_line():
    body = "a"
    for _ in range(limits.NESTING):
        body = optional(alt("a", seq("b", body)))
    again = pickle.loads(pickle.dumps(grammar(top=body)))
    assert list(map(type, walk(again.rules["top"].body))) == list(map(type, walk(body)))
    assert repr(again) == "<Grammar '<grammar>' with 1 rule>"


def test_a_home_assistant_grammar_is_pickled_and_described(write):
    pytest.importorskip("hassil")
    source = fstlm.load(write("intents.yaml", INTENTS))
    again = pickle.loads(pickle.dumps(source))
    assert list(fstlm.enumerate(again)) == list(fstlm.enumerate(source))
    assert repr(again) == f"<Grammar {source.name!r} with {len(source.rules)} rules>"
    assert "name" in fstlm.info(again)["list_names"]
