import numpy as np
import pytest

from fstlm import FstlmError
from fstlm.recognizers import audio


def tone(rate):
    return 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate // 2) / rate)


@pytest.mark.parametrize(
    ("name", "rate", "channels", "subtype"),
    [
        ("a.wav", 16000, 1, "PCM_16"),
        ("a b.flac", 44100, 2, "PCM_24"),
        ("a.WAV", 48000, 2, "FLOAT"),
        ("a.wav", 8000, 1, "ULAW"),
        ("a.aiff", 22050, 1, "PCM_16"),
    ],
)
def test_any_rate_and_channels_give_the_same_tone(library, tmp_path, name, rate, channels, subtype):
    library("soundfile").write(tmp_path / name, np.tile(tone(rate), (channels, 1)).T, rate, subtype)
    found = np.frombuffer(audio.samples(str(tmp_path / name), 16000), "<i2") / 32768
    assert audio.is_audio(tmp_path / name)
    assert found[200:-200] == pytest.approx(tone(16000)[200:-200], abs=0.02)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.wav", b"", "is empty"),
        ("a.wav", b"not audio at all", "cannot be read as audio"),
        ("a.wav", b"RIFF\x10\0\0\0WAVE", "cannot be read as audio"),
        ("a.raw", bytes(100), "cannot be read as audio"),
    ],
)
def test_unreadable_audio(library, write, name, content, cause):
    library("soundfile")
    with pytest.raises(FstlmError, match=f"{name}: .*{cause}"):
        audio.read(str(write(name, content)))


def test_a_very_long_recording_is_refused(library, tmp_path):
    library("soundfile").write(tmp_path / "a.wav", np.zeros(100 * 601), 100)
    with pytest.raises(FstlmError, match="over 10 minutes"):
        audio.read(str(tmp_path / "a.wav"))
