"""Listen to a stream of audio, and print the intent and the slots of each command as a line of JSON.

    fstlm build recipe.toml
    arecord -q -t raw -f S16_LE -r 16000 -c 1 | python listen.py build/decoder

Standard input is raw 16-bit mono PCM at 16 kHz, and should start with a moment of quiet.
"""

import json
import os
import sys
import tempfile
import wave
from collections import deque
from collections.abc import Callable, Iterator
from typing import BinaryIO

import numpy as np

import fstlm

RATE = 16_000
FRAME = 320  # samples in 20 ms; the lengths below are in frames
LEAD_IN, PAUSE, SHORTEST, LONGEST, MEMORY = 15, 35, 5, 1000, 250
SPEECH_OVER_NOISE = 3.0  # in amplitude, which is about 10 dB
QUIETEST_SPEECH = 100  # of 32,768


def utterances(stream: BinaryIO) -> Iterator[np.ndarray]:
    """Stretches that are well above the recent noise. Each is given as soon as a pause ends it."""
    levels: deque[float] = deque(maxlen=MEMORY)
    frames: list[np.ndarray] = []
    loud = quiet = 0
    while len(block := stream.read(2 * FRAME)) == 2 * FRAME:
        frames.append(np.frombuffer(block, "<i2"))
        levels.append(frames[-1].std())
        is_loud = levels[-1] > max(SPEECH_OVER_NOISE * np.percentile(levels, 10), QUIETEST_SPEECH)
        loud, quiet = loud + is_loud, 0 if is_loud else quiet + 1
        if not loud:
            del frames[:-LEAD_IN]
        elif quiet >= PAUSE or len(frames) >= LONGEST:
            if loud >= SHORTEST:
                yield np.concatenate(frames)
            frames, loud = [], 0
    if loud >= SHORTEST:
        yield np.concatenate(frames)


def recognizer(settings: dict) -> Callable[[np.ndarray], fstlm.Turn]:
    """A neural model stays loaded in a Decoder. PocketSphinx takes files."""
    names = settings.get("acoustic_model", [])
    if names and not os.path.exists(os.path.join(names[0], "mdef")):
        return fstlm.Decoder(**settings)

    def through_a_file(samples: np.ndarray) -> fstlm.Turn:
        with tempfile.TemporaryDirectory() as folder:
            with wave.open(path := os.path.join(folder, "turn.wav"), "wb") as sound:
                sound.setparams((1, 2, RATE, 0, "NONE", ""))
                sound.writeframes(samples.tobytes())
            return fstlm.decode(path, **settings)[0]

    return through_a_file


def main(folder: str) -> None:
    os.chdir(folder)  # the paths in the settings start here
    with open("settings.json", encoding="utf-8") as file:
        recognize = recognizer(json.load(file))
    for samples in utterances(sys.stdin.buffer):
        if hyps := recognize(samples).hyps:
            heard = {"text": hyps[0].text, "intent": hyps[0].tags, "slots": hyps[0].slots}
        else:
            heard = {"rejected": True}
        print(json.dumps(heard, ensure_ascii=False), flush=True)


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
