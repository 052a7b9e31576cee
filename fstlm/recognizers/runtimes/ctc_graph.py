"""HLG: a CTC decoding graph, as kaldi-decoder, sherpa-onnx and WeNet search it."""

import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fstlm.base import limits, progress
from fstlm.base.arrays import offsets_of, ranges
from fstlm.base.errors import FstlmError, Place
from fstlm.lexicon.spelling import Lexicon
from fstlm.lexicon.tokens import Tokens
from fstlm.recognizers.runtimes.ctc_topology import Topology
from fstlm.recognizers.runtimes.spelled_graph import TokenLexicon, spell_out
from fstlm.search.settings import SEARCH
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.vocabulary import UNKNOWN
from fstlm.wfst.formats.symbol_tables import Labeling, beside
from fstlm.wfst.network import EPSILON, BackoffNetwork, DisambiguatedNetwork, Network
from fstlm.wfst.openfst import binary
from fstlm.wfst.operations.basic import is_empty, trim
from fstlm.wfst.operations.minimization import merge_equivalent_states

if TYPE_CHECKING:
    import pynini
    import pywrapfst

_FILE_BYTES_PER_ARC = 20  # 16, and a state's 12 for about every three arcs
_WORTH_A_NOTE = 1_000_000  # arcs
_ARCS_PER_TOKEN = 2  # of HLG, for each token of each arc's word: the least that was seen in large models


@dataclass(frozen=True)
class GraphSettings:
    """These decoders have no weights of their own, so the graph holds them."""

    lm_weight: float
    word_bonus: float

    @classmethod
    def of(cls, network: Network, lm_weight: float | None, word_bonus: float | None) -> "GraphSettings":
        """By default those of our own search."""
        usual = SEARCH.model if isinstance(network, DisambiguatedNetwork) else SEARCH.grammar
        return cls(
            usual.lm_weight if lm_weight is None else lm_weight,
            usual.word_bonus if word_bonus is None else word_bonus,
        )

    def __post_init__(self) -> None:
        if not (0 <= self.lm_weight < np.inf and np.isfinite(self.word_bonus)):
            raise FstlmError("the weight and the bonus must be finite, and the weight not negative")


def write_graph(
    network: Network, lexicon: Lexicon, path: FilePath, words: FilePath | None, settings: GraphSettings
) -> None:
    """With words.txt and tokens.txt beside it. Input is the token's id + 1, and output the word's id."""
    labeling = Labeling.for_output(network.vocabulary, path, words)
    with progress.task("building the graph"):
        graph = compose_graph(network, lexicon, labeling, settings)
    with files.open_output(path) as stream, tempfile.NamedTemporaryFile() as scratch:
        graph.write(scratch.name)  # write_to_string would hold three more copies
        shutil.copyfileobj(scratch, stream)
        labeling.save()
        _write_tokens(lexicon.tokens, path)


def compose_graph(
    network: Network, lexicon: Lexicon, labeling: Labeling, settings: GraphSettings
) -> "pywrapfst.MutableFst":
    """H ∘ LG in the tropical semiring, with no disambiguation symbols; backoff is epsilon.

    Its size is found first, and refused past the limit on arcs.
    """
    import pywrapfst

    topology, spellings = _topology_and_spellings(network, lexicon)
    # A const FST takes a third of the memory, but only pynini's lower layer composes one.
    lg = pywrapfst.convert(_spelled(network, topology, spellings, labeling, settings), "const")
    h = binary.to_pynini(topology.machine(), "standard").arcsort("olabel")
    # With this filter no repeat of a token follows a backoff arc, where sherpa-onnx would write it twice.
    return pywrapfst.compose(h, lg, compose_filter="sequence", connect=False)


def _spelled(
    network: Network, topology: Topology, spellings: TokenLexicon, labeling: Labeling, settings: GraphSettings
) -> "pynini.Fst":
    """LG, if the graph that it leads to is within the limit."""
    if (token_count := spellings.tokens_in(network)) > limits.ARCS:
        raise _too_large(network, _ARCS_PER_TOKEN * token_count)
    g = _weighted(_with_known_words(network, spellings, labeling), settings.lm_weight)
    lg = spell_out(g, spellings, settings.word_bonus, topology.boundary, topology.punctuation)
    if (arc_count := topology.arcs_with(lg)) > limits.ARCS:
        raise _too_large(network, arc_count)
    if arc_count > _WORTH_A_NOTE:
        progress.note(f"the graph will have {_size_in_words(arc_count)}")
    return binary.to_pynini(replace(lg, outputs=labeling.labels_of(lg.outputs)), "standard")


def _topology_and_spellings(network: Network, lexicon: Lexicon) -> tuple[Topology, TokenLexicon]:
    """A token's label is 1 + the id of the first token that writes the same piece."""
    tokens = lexicon.tokens
    blank = tokens.require_blank()
    first_labels = {piece: token + 1 for token, piece in reversed(list(enumerate(tokens.pieces)))} | {None: 0}
    labels = np.array([first_labels[piece] for piece in tokens.pieces], np.int32)
    boundary = first_labels[b" "] if tokens.kind == "letters" and tokens.has_boundary else 0
    punctuation = first_labels.get(b"", 0)

    spellings = lexicon.spell(network.vocabulary)
    lexicon.report(network.vocabulary, spellings)
    cuts = lexicon.token_ids(spellings.texts)
    lengths = np.maximum(np.diff(cuts.offsets) - bool(boundary), 0)  # `spell_out` adds the last boundary
    spelled = labels.take(cuts.ids.take(ranges(cuts.offsets[:-1], lengths)))
    is_heard = np.isin(labels, np.append(spelled, [boundary, punctuation]))
    topology = Topology(labels * is_heard, blank, boundary, punctuation)
    return topology, TokenLexicon(spellings.words, spelled, offsets_of(lengths))


def _with_known_words(network: Network, spellings: TokenLexicon, labeling: Labeling) -> Network:
    """Without the words that have no spelling or no label. It is trim, and merged."""
    is_labeled = labeling.labels_of(network.words) >= 0
    if not (is_labeled | (network.words == UNKNOWN)).all():
        labeling.report_missing(network.vocabulary, network.words)
    if not isinstance(network, DisambiguatedNetwork) and (network.words == UNKNOWN).any():
        progress.note(f"{network.name}: a graph has no wildcard, so the sentences that need one are left out")
    kept = (spellings.spelling_counts(network).take(network.words) > 0) & is_labeled
    network = network.with_arcs(kept | (network.words == EPSILON))
    if isinstance(network, BackoffNetwork):
        return merge_equivalent_states(network)  # about a quarter of a trigram's histories
    if is_empty(trimmed := trim(network)):
        remedy = "fill its wildcards with --list, and check that the tokens are for its language"
        raise FstlmError("none of its sentences can be spelled in these tokens", Place(network.name), remedy)
    return trimmed


def _weighted(network: Network, lm_weight: float) -> Network:
    final_costs = network.final_costs.copy()
    final_costs[final_costs < np.inf] *= lm_weight
    return replace(network, costs=network.costs * lm_weight, final_costs=final_costs)


def _size_in_words(arc_count: int) -> str:
    return f"about {float(f'{arc_count:.2g}'):,.0f} arcs, or {arc_count * _FILE_BYTES_PER_ARC / 1e6:,.0f} MB"


def _too_large(network: Network, arc_count: int) -> FstlmError:
    cause = f"its graph would have {_size_in_words(arc_count)}, and the limit is {limits.ARCS:,} arcs"
    if isinstance(network, BackoffNetwork):
        # Pruning takes the cheapest n-grams first, and leaves the unigrams, so the graph shrinks more slowly.
        fitting = float(f"{0.7 * network.arc_count * limits.ARCS / arc_count:.1g}")
        remedy = f"make the model smaller first, as with fstlm prune --size {fitting:.0f}"
    else:
        remedy = "shorten its longest lists, or use them in fewer places; fstlm decode needs no graph"
    return FstlmError(cause, Place(network.name), remedy)


def _write_tokens(tokens: Tokens, graph_path: FilePath) -> None:
    """A tokens.txt that is there already may be the model's own, so it is never replaced."""
    table = "".join(f"{symbol} {token}\n" for token, symbol in enumerate(tokens.names))
    path = Path(graph_path).with_name("tokens.txt")
    if not path.exists():
        files.write(path, [table])
    elif files.read_bytes(path).split() != table.encode().split():
        files.write(own := beside(graph_path, "tokens.txt"), [table])
        progress.note(f"{path} is not this graph's table of tokens, so that is in {own}")
