"""A recognizer's lattice, and many networks as one so that they are worked on together."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass

import numpy as np

from fstlm.base.arrays import Array, offsets_of
from fstlm.text.vocabulary import Vocabulary
from fstlm.wfst.network import Network

_UNKNOWN = re.compile(r"<unk>|\[unk\]|!!unk", re.IGNORECASE)
_MARKER = re.compile(r"|!(NULL|ENTER|EXIT|SENT_START|SENT_END)|SENT-(START|END)|</?s>|<eps>|<epsilon>|#\d+")
_FILLER = re.compile(r"!SIL|sil|SIL|sp|-pau-|<.+>|\[.+\]|\+\+.+\+\+")
_PRONUNCIATION = re.compile(r"(?<=.)\(\d+\)$")


@dataclass(frozen=True, eq=False)
class Lattice:
    """The network's costs are those of the recognizer's language model, unscaled.

    A path's score is -(acoustic cost + fixed cost + lm_scale * cost) + word_penalty * words.
    """

    id: str
    network: Network
    acoustic_costs: Array  # for each arc
    lm_scale: float = 1.0
    word_penalty: float = 0.0
    fixed_costs: Array | None = None  # for each arc: pronunciation costs, and the word penalty of fillers


def spoken_word(symbol: str, model_words: Container[str] = ()) -> str:
    """The word that a recognizer's symbol stands for; nothing for markers, silences and fillers.

    A word of the language model is never a filler, however it is spelled.
    """
    word = _PRONUNCIATION.sub("", symbol)
    if _MARKER.fullmatch(word):
        return ""
    if word != symbol and symbol in model_words:
        return symbol
    if _UNKNOWN.fullmatch(word):
        return word if word in model_words else "<unk>"
    return "" if _FILLER.fullmatch(word) and word not in model_words else word


def is_filler(symbol: str, model_words: Container[str] = ()) -> bool:
    """Whether the recognizer heard something here, such as silence, that is no word of the sentence."""
    return not (spoken_word(symbol, model_words) or _MARKER.fullmatch(_PRONUNCIATION.sub("", symbol)))


def join(networks: Sequence[Network]) -> tuple[Network, Array]:
    """Acceptors side by side, their states and arcs in the order given, and the start state of each."""
    vocabularies = list(dict.fromkeys(network.vocabulary for network in networks))
    vocabulary, id_maps = Vocabulary.merge(vocabularies)
    new_ids = dict(zip(vocabularies, id_maps))
    firsts = offsets_of(np.array([network.state_count for network in networks]))[:-1].astype(np.int32)
    shifts = np.repeat(firsts, [network.arc_count for network in networks])
    starts = firsts + np.array([network.start for network in networks])
    joined = Network(
        vocabulary,
        int(starts[0]),
        np.concatenate([network.sources for network in networks]) + shifts,
        np.concatenate([network.targets for network in networks]) + shifts,
        np.concatenate([new_ids[network.vocabulary].take(network.words) for network in networks]),
        np.concatenate([network.costs for network in networks]),
        np.concatenate([network.final_costs for network in networks]),
        name=networks[0].name,
    )
    return joined, starts
