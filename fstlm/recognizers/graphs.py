"""The search graphs of one decoder, by dialogue state."""

from functools import cache

from fstlm.base import progress
from fstlm.grammar.templates import with_skip_words
from fstlm.grammar.tree import Grammar
from fstlm.lexicon.spelling import Lexicon
from fstlm.modeling.sources import stochastic_network
from fstlm.ngram.protocol import LanguageModel
from fstlm.recognizers.languages import Searchable, grammars_by_state, in_state
from fstlm.search.graph import SearchGraph


class StateGraphs:
    """For each state, the graph of `lm` and then that of its grammar, if it has one. Each is made once."""

    def __init__(
        self,
        lm: Searchable,
        grammar: Searchable | None,
        lexicon: Lexicon,
        like: "StateGraphs | None" = None,
        most_looked_ahead: int = 0,
    ) -> None:
        """The last three arguments are as for `SearchGraph`."""
        self.lexicon, self._lm, self._most_looked_ahead = lexicon, lm, most_looked_ahead
        self._grammar_for = None if grammar is None else grammars_by_state(grammar)
        self._general: SearchGraph = self._checked(in_state(lm, None), like._general if like else None)
        self._graph_of = cache(lambda language: self._checked(language, self._general))
        self.of = cache(self._of)

    def _of(self, state: str | None) -> tuple[SearchGraph, ...]:
        own = in_state(self._lm, state)
        graph = self._general if own is in_state(self._lm, None) else self._graph_of(own)
        if self._grammar_for is None:
            return (graph,)
        if network := self._grammar_for(state):
            return graph, self._graph_of(network)
        progress.note(f"the state {state} has no grammar, and is left to --lm")
        return (graph,)

    def _checked(self, language: Searchable, like: SearchGraph | None) -> SearchGraph:
        if isinstance(language, Grammar):
            language = with_skip_words(language)
        searched = language if isinstance(language, LanguageModel) else stochastic_network(language)
        graph = SearchGraph(searched, self.lexicon, like, self._most_looked_ahead)
        graph.report_unspellable(like)
        return graph
