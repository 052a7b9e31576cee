import pytest

from fstlm.recognizers.sphinx.confidence import phone_confidence
from fstlm.recognizers.sphinx.recognizer import Segment


def test_each_phone_is_compared_with_the_rivals_in_its_frames():
    rivals = [Segment("S", 0, 4, -8.0), Segment("IY", 4, 6, -6.0)]
    phones = [Segment("Z", 0, 2, -3.0), Segment("IH", 2, 8, -14.0)]
    assert phone_confidence(phones, rivals) == pytest.approx((-3 + 4) / 2 + (-14 + 4 + 6) / 8)
    assert phone_confidence(rivals, rivals) == 0
