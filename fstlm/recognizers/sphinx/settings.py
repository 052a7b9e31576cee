"""The constants of decoding, and what chose them. docs/results-papers.md has the experiments."""

import math
from typing import Literal, NamedTuple

# What each frame's acoustic scores are relative to: the best senone that was needed, or the best of all.
Scale = Literal["active senones", "all senones", "unknown"]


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


class VerificationSettings(NamedTuple):
    """Weights of `verification.Evidence`, as `scripts/reproduce/rejection.py` fits them on dev speech."""

    regressions: dict[Scale, tuple[dict[str, float], dict[str, float]]]  # of speech, and of these words
    loud_db: float = 8  # a frame is loud within this of the words' 90th percentile,
    strong_db: float = 15  # and strong within this
    quick_phone_seconds: float = 0.067
    # Evidence is capped where dev has little beyond.
    full_contrast_db: float = 40
    faint_contrast_db: float = 25
    most_phones: int = 50


SEARCH = SearchSettings()
VERIFICATION = VerificationSettings(
    {
        "active senones": (
            {
                "bias": -15.586,
                "short_fit": 2.284,
                "voice_level": 1.153,
                "faint_contrast": 0.264,
                "unexplained_energy": -5.546,
                "log_variety": 5.091,
                "tone_share": -8.409,
                "contrast": 0.208,
            },
            {
                "bias": 2.474,
                "fit": 1.732,
                "short_fit": -0.97,
                "clear_fit": 1.964,
                "unexplained_time": -10.76,
                "word_share": -6.044,
                "log_phones": 2.865,
                "log_variety": 3.806,
                "squeezing": -10.543,
            },
        ),
        "all senones": (
            {
                "bias": -18.265,
                "short_fit": 1.178,
                "voice_level": 1.12,
                "faint_contrast": 0.326,
                "unexplained_energy": -6.83,
                "log_variety": 4.54,
                "tone_share": -7.971,
                "contrast": 0.239,
            },
            {
                "bias": 0.897,
                "fit": 1.563,
                "short_fit": -1.319,
                "clear_fit": 1.579,
                "unexplained_time": -9.56,
                "word_share": -4.186,
                "log_phones": 1.881,
                "log_variety": 7.0,
                "squeezing": -12.799,
            },
        ),
        "unknown": (
            {
                "bias": -20.437,
                "voice_level": 1.056,
                "faint_contrast": 0.387,
                "unexplained_energy": -11.268,
                "log_variety": 5.087,
                "tone_share": -9.397,
                "contrast": 0.188,
            },
            {
                "bias": -0.167,
                "unexplained_time": -10.63,
                "word_share": -3.187,
                "log_phones": 0.827,
                "log_variety": 1.981,
                "squeezing": -21.156,
            },
        ),
    }
)
