"""The constants of decoding, and what chose them. docs/results-papers.md has the experiments."""

import math
from typing import NamedTuple


class Beams(NamedTuple):
    """PocketSphinx's pruning thresholds, as ratios to the best path, under its own names."""

    beam: float  # of states
    pbeam: float  # of phone ends
    wbeam: float  # of word ends


class SearchSettings(NamedTuple):
    # On AN4's dev set, WER is 12.3 at 12, and 13.2 at the 9.5 of PocketSphinx's last pass.
    model_weight: float = 12
    # PocketSphinx's own. On 150 noisy synthetic sentences, 6.5 and 9.5 both give a WER of 18.7.
    grammar_weight: float = 6.5
    # PocketSphinx's own, for a model's first pass.
    first_pass_weight: float = 6.5
    word_penalty: float = math.log(0.65)
    model_beams: Beams = Beams(1e-48, 1e-48, 7e-29)
    # A grammar has no backoff to recover by, so those beams too often lose every complete sentence.
    grammar_beams: Beams = Beams(1e-80, 1e-80, 1e-60)
    # The rest bound the cost, and were not tuned for accuracy.
    # Building a grammar's lattice is quadratic in its word ends, so a second search keeps fewer of them.
    grammar_lattice_beams: Beams = Beams(1e-80, 1e-80, 1e-40)
    model_nbest: int = 10
    spare_paths: int = (
        4  # drawn for each one wanted, since a sentence may be refused or have several readings
    )
    least_lattice_arcs: int = 3_000  # that thinning keeps
    lattice_arcs_per_step: int = 100  # of a typical path, so a long turn keeps as much choice as a short one


SEARCH = SearchSettings()
