"""A recognizer's lattice, and many networks as one so that they are worked on together."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fstlm.base.arrays import Array, offsets_of
from fstlm.text.vocabulary import Vocabulary
from fstlm.wfst.network import Network

_UNKNOWN = re.compile(r"<unk>|\[unk\]|!!unk", re.IGNORECASE)
_NOT_SPEECH = re.compile(
    r"!(NULL|ENTER|EXIT|SIL|SENT_START|SENT_END)|SENT-(START|END)|sil|SIL|sp|-pau-|#\d+|<.+>|\[.+\]|\+\+.+\+\+"
)
_PRONUNCIATION = re.compile(r"(?<=.)\(\d+\)$")


@dataclass(frozen=True, eq=False)
class Lattice:
    """The network's costs are those of the recognizer's language model, unscaled.

    The recognizer's score of a path is -(acoustic cost + lm_scale * cost) + word_penalty * words.
    """

    id: str
    network: Network
    acoustic_costs: Array  # for each arc
    lm_scale: float = 1.0
    word_penalty: float = 0.0


def spoken_word(symbol: str) -> str:
    """The word that a recognizer's symbol stands for; nothing for markers, silences and fillers."""
    word = _PRONUNCIATION.sub("", symbol)
    return "<unk>" if _UNKNOWN.fullmatch(word) else "" if _NOT_SPEECH.fullmatch(word) else word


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
