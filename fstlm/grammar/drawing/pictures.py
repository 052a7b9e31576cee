"""Which picture each kind of thing gets."""

from fstlm.base.errors import FstlmError
from fstlm.grammar.compiling.compiler import compile_grammar
from fstlm.grammar.drawing import graphs, railroads
from fstlm.grammar.tree import Grammar
from fstlm.ngram.protocol import LanguageModel
from fstlm.wfst.network import Network


def picture(source: Grammar | Network | LanguageModel, to: str, as_graph: bool) -> str:
    """In "svg" or "dot". Only a grammar in SVG has railroad diagrams; all else is a graph."""
    if to not in ("svg", "dot"):
        raise FstlmError(f"cannot draw as {to}", remedy="write .svg or .dot, or choose with --to")
    if isinstance(source, Grammar):
        if to == "svg" and not as_graph:
            return railroads.draw_rules(source)
        network = compile_grammar(source)
    else:
        network = source.to_network() if isinstance(source, LanguageModel) else source
    return graphs.network_as_svg(network) if to == "svg" else graphs.network_as_dot(network)
