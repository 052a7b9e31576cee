"""Tools for those who write grammars: what a text lacks, weights from examples, and pictures."""

from typing import overload

from fstlm.api.coercion import as_grammar, as_text
from fstlm.api.types import Source
from fstlm.grammar.parsing.coverage import Coverage, measure_coverage
from fstlm.grammar.tree import Grammar
from fstlm.verbs.sentences import as_language
from fstlm.wfst.network import Network


def coverage(grammar: Source, text: Source, *, top: int = 10) -> Coverage:
    """How much of a text a grammar accepts, and the sentences and words that it lacks.

    Args:
        grammar: A grammar, a network, or a list of phrases. A model accepts the sentences whose words it
            knows.
        text: A text, turns, or a list of sentences.
        top: How many of the commonest uncovered sentences, and of the commonest unknown words, to give.

    Example:
        >>> fstlm.coverage(["yes", "no"], ["yes", "yes please"]).share
        0.5
    """
    return measure_coverage(as_language(grammar), as_text(text), top)


@overload
def weigh(grammar: Grammar, text: Source) -> Grammar: ...
@overload
def weigh(grammar: Network, text: Source) -> Network: ...
@overload
def weigh(grammar: Source, text: Source) -> Grammar | Network: ...
def weigh(grammar: Source, text: Source) -> Grammar | Network:
    """The same grammar or network, with weights learned from example sentences. No sentence is lost.

    Args:
        grammar: A grammar, a network, or a list of phrases.
        text: The examples: a text, turns, or a list of sentences.

    Example:
        >>> weighed = fstlm.weigh(["yes", "no"], ["no", "no", "yes"])
        >>> list(fstlm.enumerate(weighed, best_first=True))
        ['no', 'yes']
    """
    from fstlm.grammar.parsing.weighing import weigh_grammar, weigh_network

    source, examples = as_grammar(grammar), as_text(text)
    return weigh_grammar(source, examples) if isinstance(source, Grammar) else weigh_network(source, examples)


def draw(source: Source, *, to: str = "svg", network: bool = False) -> str:
    """A picture: railroad diagrams of a grammar's rules, and a graph of anything else.

    Args:
        source: A grammar, a network, a model, or a list of phrases.
        to: "svg", or "dot" for Graphviz's language, in which a grammar too is a graph.
        network: Draw a grammar's network, and not its rules.

    Example:
        >>> fstlm.draw(["yes", "no"]).startswith("<svg")
        True
    """
    from fstlm.grammar.drawing.pictures import picture

    return picture(as_language(source), to, as_graph=network)
