"""The recordings on which PocketSphinx's confidence is fitted and measured, and their searches."""

import json
import subprocess
import zlib
from collections.abc import Iterator, Sequence
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

import fstlm
from fstlm.lexicon.dictionary import Dictionary
from fstlm.recognizers import audio
from fstlm.recognizers.sphinx.preparation import Acoustics, write_dictionary
from fstlm.recognizers.sphinx.recognizer import Recognizer, Segment
from fstlm.recognizers.sphinx.searches import search_for


def _sentences(text: str) -> list[str]:
    return [one.strip() for one in text.split(",")]


HERE = Path(__file__).resolve().parent
RATE = 16_000
VOICES = ("slt", "rms", "awb", "kal16")
LEVELS = (6, 9, 12, 15, 18, 21, 24)
# Model-written. Dev has every other one, and test the rest.
OTHER_COMMANDS = _sentences("""
    play some jazz, what is the weather like tomorrow, call my mother, set a timer for ten minutes,
    how far is the station, cancel that, add milk to my shopping list, tell me a joke, hello, thank you,
    lock the front door, book a table for two, who won the game last night, volume down,
    wake me up at seven, navigate to the airport, banana, send a message to peter,
    i have no idea what you mean, read my email, is it going to rain, pause the movie, maybe later,
    water the garden, order a taxi, where are my keys, good morning, show me the news, never mind,
    what day is it today, find a pharmacy near me, remind me to pay the rent, skip, check my balance,
    how do you spell necessary, excuse me, translate this into french, take a picture,
    that was not what i asked for, when does the bank open, shuffle my playlist, switch to channel four
""")
NEAR_MISSES = _sentences("""
    can i get a large pizza with mushrooms, i want a cheeseburger with fries, make me a sandwich,
    give me a small green tea with honey, i'd like a medium orange juice,
    may i have a hot chocolate with cream, can i have a glass of water, get me a twelve ounce beer
""")
WORDS = {
    "dev": ["yes", "no", "go", "stop", "start", "repeat", "help", "erase"],
    "test": ["yes", "no", "go", "stop", "start", "repeat", "help", "erase", "left", "right", "operator"],
}


class Recording(NamedTuple):
    kind: str  # the row of a table
    path: Path
    ref: str = ""
    slots: dict[str, str] | None = None


class Trial(NamedTuple):
    """One recording, searched with one grammar."""

    recording: Recording
    samples: bytes
    grammar: str
    comparable: bool
    segments: list[Segment]


class Trials:
    def __init__(self, data: Path, work: Path, split: str, levels: Sequence[int] = LEVELS) -> None:
        self.levels = levels
        self.data, self.work, self.split = data, work / split, split
        self.work.mkdir(parents=True, exist_ok=True)
        self.half = ("dev", "test").index(split)
        self.rng = np.random.default_rng(self.half)
        self.kitchen = soundfile.read(data / "coffee" / "kitchen.flac", dtype="float32")[0]
        self.an4 = [Recording("AN4", data / "an4" / one["audio"], one["ref"]) for one in self._records("an4")]
        self.grammars = {
            "coffee": fstlm.load(data / "coffee" / "coffee.jsgf"),
            "home": fstlm.load(HERE / "home.jsgf"),
            "words": fstlm.loads("\n".join(WORDS[split]), format="list"),
            "list": fstlm.loads("\n".join(one.ref for one in self.an4[::2]), format="list"),
            "an4": fstlm.load(HERE / "an4.jsgf"),
        }
        self.searches = {name: search_for(grammar, None) for name, grammar in self.grammars.items()}
        self.acoustics = Acoustics.load(None, Dictionary())
        words = {word for search in self.searches.values() for word in search.words}
        self.pronounced = self.acoustics.pronounce(sorted(words), None)

    def searched(self) -> Iterator[Trial]:
        """Each search is made once, and kept in the work folder. Some of dev is searched on both scales."""
        path = self.work / "searches.jsonl"
        known = dict(map(json.loads, path.read_text().splitlines())) if path.exists() else {}
        recognizers = [self._recognizer(comparable) for comparable in (False, True)]
        with path.open("a", buffering=1) as kept:
            for recording, names in self._plan():
                samples = audio.samples(str(recording.path), RATE, denoise=True)
                digest = zlib.crc32(samples)
                twice = self.split == "dev" and (recording.kind == "AN4" or digest % 4 == 0)
                for comparable, name in product((False, True)[: 1 + twice], names):
                    if (key := f"{digest} {name} {comparable}") not in known:
                        known[key] = recognizers[comparable].search(f"{self.work / name}.fsg", samples, None)
                        print(json.dumps([key, known[key]]), file=kept)
                    yield Trial(
                        recording, samples, name, comparable, [Segment(*one) for one in known[key] or ()]
                    )

    def _recognizer(self, comparable: bool) -> Recognizer:
        recognizer = Recognizer()
        recognizer.start(self.acoustics.folder, write_dictionary(self.pronounced, self.work), comparable)
        for name, search in self.searches.items():
            recognizer.load(search.write(self.work / name, self.pronounced), search.lm_weight)
        return recognizer

    def _plan(self) -> Iterator[tuple[Recording, list[str]]]:
        """Each recording, with the grammars that it is searched with."""
        home = self._spoken("flite", list(fstlm.sample(self.grammars["home"], 48, seed=self.half)))
        words = self._spoken("flite", [word for word in WORDS[self.split] for _ in VOICES])
        others = self._spoken("flite", OTHER_COMMANDS[self.half :: 2] * 2)
        near = self._spoken("flite, near misses", NEAR_MISSES * 2)
        single_words = [one for one in self.an4 if " " not in one.ref]
        noises = list(self._noises())
        groups = [
            (home + self._noisy(home), ["home", "words"]),
            (words + self._noisy(words) + self._trimmed(words[::3]), ["words", "home"]),
            (self._noisy(single_words) + self._trimmed(single_words), ["words", "home"]),
            (others + self._noisy(others), ["home", "words", "coffee"]),
            (others[:12], ["an4"]),
            (near, ["coffee"]),
            (noises, ["home", "words", "coffee"]),
            (noises[::9], ["an4"]),
            (self.an4, ["coffee", "home", "words", "list"]),
            (self.an4[::3], ["an4"]),
            (self._noisy(self.an4[::4]), ["coffee", "list"]),
            (islice(self._orders(), 12), ["home", "words"]),
            (self._orders(), ["coffee"]),
        ]
        return ((recording, names) for recordings, names in groups for recording in recordings)

    def _records(self, corpus: str) -> list[dict]:
        return list(map(json.loads, (self.data / corpus / f"{self.split}.jsonl").read_text().splitlines()))

    def _saved(self, signal: np.ndarray) -> Path:
        path = self.work / f"{zlib.crc32(signal.tobytes()):08x}-{len(signal)}.wav"
        if not path.exists():
            soundfile.write(path, signal, RATE, subtype="PCM_16")
        return path

    def _spoken(self, kind: str, texts: list[str]) -> list[Recording]:
        recordings = []
        for number, text in enumerate(texts):
            voice = VOICES[(number + (kind != "flite") * (number // 8)) % len(VOICES)]
            path = self.work / f"{voice}-{text}.wav"
            if not path.exists():
                subprocess.run(["flite", "-voice", voice, "-t", text, "-o", path], check=True)
            recordings.append(Recording(kind, path, text))
        return recordings

    def _orders(self) -> Iterator[Recording]:
        """Test has every order at each level. Dev has each at one of three."""
        records = self._records("coffee")
        parts = {6: records[:70], None: records[70:120], 12: records[120:]}
        for level, part in (dict.fromkeys((None, *self.levels), records) if self.half else parts).items():
            for record in part:
                path = self.data / "coffee" / record["audio"]
                if level is not None:
                    signal = soundfile.read(path, dtype="float32")[0]
                    rng = np.random.default_rng([zlib.crc32(record["id"].encode()), level])
                    noise = self.kitchen[rng.integers(len(self.kitchen) - len(signal)) :][: len(signal)]
                    path = self._saved(_mixed(signal, noise, level).astype(np.float32))
                yield Recording(
                    f"orders, {level} dB" if level else "orders, clean", path, slots=record["slots"]
                )

    def _noisy(self, recordings: list[Recording]) -> list[Recording]:
        """In kitchen or pink noise at 9 to 24 dB, with up to two seconds more of it at each end."""
        noisy = []
        for number, one in enumerate(recordings):
            signal = np.pad(soundfile.read(one.path)[0], self.rng.integers(0, 2 * RATE, 2))
            noise = self._kitchen(len(signal)) if number % 3 else self._colored(len(signal), 0.5)
            path = self._saved(_mixed(signal, noise, self.rng.choice(LEVELS[1:])))
            noisy.append(Recording(f"{one.kind} in noise", path, one.ref))
        return noisy

    def _trimmed(self, recordings: list[Recording]) -> list[Recording]:
        """Cut tight around the speech."""
        trimmed = []
        for one in recordings:
            signal = soundfile.read(one.path)[0]
            loud = np.flatnonzero(np.abs(signal) > 0.05 * np.abs(signal).max())
            trimmed.append(one._replace(path=self._saved(signal[max(loud[0] - 800, 0) : loud[-1] + 800])))
        return trimmed

    def _kitchen(self, length: int) -> np.ndarray:
        half = np.array_split(self.kitchen, 2)[self.half]
        return half[self.rng.integers(len(half) - length) :][:length]

    def _colored(self, length: int, slope: float) -> np.ndarray:
        spectrum = np.fft.rfft(self.rng.normal(size=length))
        return np.fft.irfft(spectrum / (np.arange(len(spectrum)) + 30) ** slope, length)

    def _noises(self) -> Iterator[Recording]:
        """The kitchen, hiss, rumble, bursts, knocks, hum, beeps and sweeps, from a faint dither to loud."""
        for number in range(96):
            times = np.arange(int(RATE * self.rng.uniform(0.6, 4))) / RATE
            hiss = self._colored(len(times), self.rng.random())
            hiss /= np.abs(hiss).max()
            phase, pace = 2 * np.pi * self.rng.uniform(200, 1500) * times, self.rng.uniform(0.7, 4)
            sounds = [
                hiss,
                hiss * (0.02 + np.exp(-(((times - times[-1] / 2) * 4 * pace) ** 2))),
                hiss * (0.01 + np.exp(-((times + 0.2) * pace % 1) * 30)),
                np.sin(2 * np.pi * 60 * times) + 0.3 * np.sin(2 * np.pi * 180 * times) + 0.02 * hiss,
                np.sin(phase) * (times * pace % 1 > 0.5) + 0.003 * hiss,
                np.sin(phase * (1 + times / pace)) + 0.003 * hiss,
            ]
            sound = sounds[number % 8] if number % 8 < len(sounds) else self._kitchen(len(times))
            peak = 10 ** self.rng.uniform(-4 if sound is hiss else -2, -0.3)
            yield Recording("noise", self._saved(peak * sound / np.abs(sound).max()))


def _mixed(signal: np.ndarray, noise: np.ndarray, level: float) -> np.ndarray:
    """As Picovoice's benchmark does: the loudest frames of the two differ by `level` dB."""
    frames = (one[: len(one) // 2048 * 2048].reshape(-1, 2048).astype(float) for one in (signal, noise))
    loudest = [(one**2).sum(axis=1).max() for one in frames]
    mixed = signal + noise * np.sqrt(loudest[0] / loudest[1] / 10 ** (level / 10))
    return 0.5 * mixed / np.abs(mixed).max()
