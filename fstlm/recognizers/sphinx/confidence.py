"""Phone-level confidence: how each phone of a hypothesis compares with its rivals."""

from collections.abc import Sequence

import numpy as np

from fstlm.base.arrays import Array
from fstlm.recognizers.sphinx.recognizer import Segment


def phone_confidence(phones: Sequence[Segment], rivals: Sequence[Segment]) -> float:
    """The sum over the phones of their log-likelihood ratio per frame, against the best free phone string.

    Silence counts as a phone, or a hypothesis could gain by leaving speech unexplained.
    """
    starts, frames, scores = _columns(phones)
    rival_starts, rival_frames, rival_scores = _columns(rivals)
    # A rival's score is spread evenly over its frames.
    times, totals = np.append(0, rival_starts + rival_frames), np.append(0, np.cumsum(rival_scores))
    against = np.interp(starts + frames, times, totals) - np.interp(starts, times, totals)
    return float(np.sum((scores - against) / np.maximum(frames, 1)))


def _columns(segments: Sequence[Segment]) -> Array:
    return np.array([segment[1:] for segment in segments], float).reshape(-1, 3).T
