"""How sure it is that a sentence which Whisper was held to is what was said."""

import math

from fstlm.search.whisper.beam import Path
from fstlm.search.whisper.settings import WhisperSettings


def confidence(path: Path, prior: float, settings: WhisperSettings) -> float:
    """From 0 to 1, with 0.5 as the threshold. `prior` is the path's ln p on silence.

    Noise and unrelated speech make Whisper repeat its prompt, which is about as likely on silence. So the
    audio must remove much of the sentence's surprise. A near miss passes that test on the words that it
    shares, but has regret: at some tokens Whisper would much rather have written others.
    """
    am = sum(path.log_probs)
    surprise_left = am / min(prior, -1e-6)
    regret = (sum(path.best_log_probs) - am) / len(path.tokens)
    log_odds = min(
        settings.surprise_steepness * (settings.most_surprise_left - surprise_left),
        settings.regret_steepness * (settings.most_regret - regret),
    )
    return 0.5 + 0.5 * math.tanh(log_odds / 2)
