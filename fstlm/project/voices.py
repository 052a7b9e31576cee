"""The synthesizers that a recipe can name. It names a voice, and never a program or its arguments."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place, import_extra
from fstlm.recognizers import audio

RATE = 16_000

Voice = Callable[[str], Array]  # from a sentence to mono floats at RATE

_PIPER_VOICES = "rhasspy/piper-voices"


def voice_named(name: str, place: Place) -> Voice:
    """`name` is one that the recipe has let through: the path of an .onnx file, Piper's name, or flite's."""
    if name.endswith(".onnx"):
        return _piper(name, place)
    if "-" in name:
        return _piper(_downloaded(name, place), place)
    if (program := shutil.which("flite")) is None:
        remedy = "install it, as with apt install flite, or name a voice of Piper"
        raise FstlmError(f"the voice {name} needs flite, which is not installed", place, remedy)
    return partial(_by_flite, program, name)


def _by_flite(program: str, voice: str, sentence: str) -> Array:
    with tempfile.TemporaryDirectory(prefix="fstlm-") as folder:
        text, sound = Path(folder, "said.txt"), Path(folder, "said.wav")
        text.write_text(sentence + ".\n", encoding="utf-8")
        done = subprocess.run([program, "-voice", voice, "-f", text, "-o", sound], capture_output=True)
        if done.returncode or not sound.exists():
            raise FstlmError(
                f"flite could not say {sentence!r}: {done.stderr.decode(errors='replace').strip()}"
            )
        return audio.signal(str(sound), RATE)


def _piper(path: str, place: Place) -> Voice:
    piper, soxr = import_extra("piper", "piper"), import_extra("soxr", "piper")
    try:
        voice = piper.PiperVoice.load(path)
    except Exception as error:  # Piper and onnxruntime have no common class for a bad model
        cause = f"Piper cannot load {Path(path).name}: {str(error).strip().partition(chr(10))[0]}"
        raise FstlmError(cause, place, "keep the voice's .onnx.json file beside it") from error
    steady = piper.SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0)  # so that a build can be repeated

    def say(sentence: str) -> Array:
        chunks = [chunk.audio_float_array for chunk in voice.synthesize(sentence + ".", steady)]
        return soxr.resample(
            np.concatenate([np.zeros(1, np.float32), *chunks]), voice.config.sample_rate, RATE
        )

    return say


def _downloaded(name: str, place: Place) -> str:
    """The path of a published voice, such as en_US-ljspeech-medium, with its settings beside it."""
    hub = import_extra("huggingface_hub", "piper")
    folder = "/".join([name.partition("_")[0], *name.split("-")])
    try:
        hub.hf_hub_download(_PIPER_VOICES, f"{folder}/{name}.onnx.json")
        return hub.hf_hub_download(_PIPER_VOICES, f"{folder}/{name}.onnx")
    except Exception as error:  # the hub's errors share no class either
        cause = f"the voice {name} could not be had from {_PIPER_VOICES} on the Hugging Face hub"
        raise FstlmError(cause, place, "check the name and the network, or give an .onnx file") from error
