"""The constants of the search with Whisper, and what chose them."""

from typing import NamedTuple


class WhisperSettings(NamedTuple):
    width: int = 5
    widest: int = 20
    forced_width: int = 2
    partner_sentences: int = 5
    ctc_weight: float = 0.4
    least_mean_log_prob: float = -1.2
    margin: float = 12.0
    grammar_weight: float = 0.3
    model_weight: float = 0.4
    ending_weight: float = 2.0
    letter_bonus: float = 0.1
    tried_tokens: int = 48
    prompt_tokens: int = 80
    prompt_samples: int = 200


WHISPER = WhisperSettings()
