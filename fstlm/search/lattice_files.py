"""A search's lattice as HTK's SLF, which `tune` and `rescore` read."""

import re

import numpy as np

from fstlm.base.arrays import Array
from fstlm.text import files
from fstlm.text.files import FilePath
from fstlm.text.strings import Strings
from fstlm.wfst.formats.fields import printed
from fstlm.wfst.lattice import Lattice


def write_slf(lattice: Lattice, frames: Array, frame_seconds: float | None, path: FilePath) -> None:
    """Words are on links, and scores are natural logarithms. With `frame_seconds`, nodes have times."""
    network = lattice.network
    words = (re.sub(r"""\\|^["']""", r"\\\g<0>", word) for word in network.vocabulary.words[1:])
    states, links = np.arange(network.state_count), np.arange(network.arc_count)
    times = (" t=", frames * frame_seconds) if frame_seconds else ()
    header = (
        f"VERSION=1.0\nlmscale={lattice.lm_scale:g} wdpenalty={lattice.word_penalty:g}\n"
        f"N={network.state_count} L={network.arc_count}\n"
    )
    ends = "J=", links, " S=", network.sources, " E=", network.targets
    labels = " W=", (Strings.of(["!NULL", *words]), network.words)
    scores = " a=", -lattice.acoustic_costs, " l=", -network.costs
    files.write(path, [header, *printed("I=", states, *times, "\n"), *printed(*ends, *labels, *scores, "\n")])
