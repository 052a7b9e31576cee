"""How sure it is that a sentence which Whisper was held to is what was said."""

from fstlm.base.arrays import Array
from fstlm.lexicon.token_set import Tokens
from fstlm.search.whisper_beam import Path
from fstlm.search.whisper_settings import WhisperSettings


def confidence(path: Path, opening: Array, tokens: Tokens, settings: WhisperSettings) -> float:
    """From 0 to 1, with 0.5 as the threshold. `opening` has the log probabilities after the start token."""
    return 0.5 ** ((sum(path.log_probs) / len(path.tokens) / settings.least_mean_log_prob) ** 2)
