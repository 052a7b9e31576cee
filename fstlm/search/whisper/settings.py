"""The constants of the search with Whisper, and what chose them."""

from typing import NamedTuple


class WhisperSettings(NamedTuple):
    """Scores are natural logarithms.

    The weights were chosen with whisper-base on the coffee orders' dev half, in kitchen noise at 3 and 6 dB.
    The limits of confidence were chosen on those, on AN4's dev speakers, and on synthesized commands and
    noise. The weights for models and `free_byte_cost` were not tuned.
    """

    width: int = 8
    widest: int = 20  # to which a long N-best list widens the beam
    margin: float = 10.0  # a path this far behind the best is dropped
    tried_tokens: int = 48  # of Whisper's favorites, after each path
    letter_bonus: float = 0.1  # keeps longer sentences in the beam; the prior then takes its place
    free_byte_cost: float = 0.2  # of a grammar's wildcard: small, since Whisper prices those words itself

    grammar_weight: float = 0.2
    model_weight: float = 0.5
    grammar_prior_weight: float = 0.55  # of the sentence's score on silence, which is subtracted
    model_prior_weight: float = 0.3
    ending_weight: float = 1.5  # the end and the marks before it count so many times more

    prompt_tokens: int = 80
    prompt_samples: int = 200

    most_surprise_left: float = 0.55  # as a share of the surprise on silence
    surprise_steepness: float = 12.0
    most_regret: float = 1.2  # for each token
    regret_steepness: float = 4.0

    ctc_weight: float = 0.2  # chosen with Parakeet at 6 dB
    partner_sentences: int = 5
    forced_width: int = 2  # among the writings of one of those


WHISPER = WhisperSettings()
