"""Picovoice's coffee orders in kitchen noise: every set-up at default settings, beside the published engines.

Run as `python scripts/reproduce/coffee.py DATA`. Noisy recordings, model outputs and decodes are kept in the
work folder, so a second run only prints. Empty its `decodes` after a change to the search.
"""

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path

import coffee_sets
import numpy as np
from bench import heading, row
from coffee_models import caching, free_transcripts
from coffee_sets import LEVELS, RATE

import fstlm
from fstlm.lexicon.spoken_forms import spoken_forms
from fstlm.recognizers import audio

WHISPER, PARAKEET, WAV2VEC2 = "openai/whisper-base", "nvidia/parakeet-ctc-0.6b", "facebook/wav2vec2-base-960h"
SETUPS = {
    "whisper-base+parakeet": [WHISPER, PARAKEET],
    "whisper-base": [WHISPER],
    "parakeet": [PARAKEET],
    "wav2vec2": [WAV2VEC2],
    "pocketsphinx": [],
    "free-whisper-base": [WHISPER],
    "free-parakeet": [PARAKEET],
    "free-wav2vec2": [WAV2VEC2],
}
RHINO = (96, 97, 98, 99, 99, 99, 99)
PUBLISHED_MEANS = {"Microsoft LUIS": 90.6, "IBM Watson": 89.1, "Amazon Lex": 85.4, "Google Dialogflow": 78.9}
_TIMED = 8  # recordings


class Coffee:
    def __init__(self, data: Path, work: Path, split: str, free_step: int) -> None:
        self.work, self.split, self.free_step = work, split, free_step
        (work / "decodes").mkdir(parents=True, exist_ok=True)
        self.grammar = fstlm.load(data / "coffee" / "coffee.jsgf")
        self.orders = {level: coffee_sets.orders(data, split, level, work) for level in (*LEVELS, None)}
        self.not_orders = coffee_sets.not_orders(data, split, work)

    def decoded(self, setup: str, source: Path, label: object) -> list[fstlm.Turn]:
        """A free Whisper hears only every `free_step`th recording."""
        step = self.free_step if setup.startswith("free-whisper") else 1
        path = self.work / "decodes" / f"{setup}-{self.split}-{label}-{step}.jsonl"
        if not path.exists():
            print(f"decoding {path.stem}", file=sys.stderr, flush=True)
            with caching(self.work / "outputs"):
                fstlm.save(self._decode(setup, fstlm.load(source)[::step]), path)
        return fstlm.load(path)

    def understood(self, setup: str, level: int | None) -> np.ndarray:
        """For each order, whether it was accepted with every labeled slot right. There is one intent."""
        turns = self.decoded(setup, self.orders[level], level or "clean")
        return np.array([bool(one.hyps) and one.slots.items() <= one.hyps[0].slots.items() for one in turns])

    def seconds(self, setup: str) -> float:
        """Of processor time for a recording at 12 dB, with nothing cached, and without loading the models."""
        turns, names = fstlm.load(self.orders[12])[:_TIMED], SETUPS[setup]
        signals = [audio.signal(one.audio_path, RATE) for one in turns]
        decoder = None if setup.startswith("free") else fstlm.Decoder(self.grammar, acoustic_model=names)
        hear = decoder or (lambda signal: free_transcripts(names[0], [signal]))
        hear(signals[0])
        start = time.process_time()
        for signal in signals:
            hear(signal)
        return (time.process_time() - start) / len(signals)

    def _decode(self, setup: str, turns: list[fstlm.Turn]) -> list[fstlm.Turn]:
        if not setup.startswith("free"):
            return fstlm.decode(turns, self.grammar, acoustic_model=SETUPS[setup] or None)
        written = free_transcripts(SETUPS[setup][0], [audio.signal(one.audio_path, RATE) for one in turns])
        texts = [" ".join(spoken_forms(word)[0] for word in one.split()).strip() or "-" for one in written]
        parses = fstlm.parse(self.grammar, texts, tolerant=True)
        return [
            replace(turn, hyps=[fstlm.Hypothesis(text, extra={"slots": parse["slots"]})])
            for turn, text, parse in zip(turns, texts, parses, strict=True)
        ]


def orders_table(coffee: Coffee, setups: list[str], timed: bool) -> None:
    title = f"Orders understood, in percent of coffee {coffee.split}"
    heading(title, "Set-up", "Orders", *(f"{level} dB" for level in LEVELS), "Mean (95%)", "Clean", "Seconds")
    for setup in setups:
        right = 100 * np.array([coffee.understood(setup, level) for level in LEVELS])
        by_order = right.mean(axis=0)  # an order's seven versions are not independent
        resampled = np.random.default_rng(0).choice(by_order, (10_000, len(by_order))).mean(axis=1)
        mean = "{:.1f} ({:.1f}–{:.1f})".format(by_order.mean(), *np.percentile(resampled, [2.5, 97.5]))
        clean = f"{100 * coffee.understood(setup, None).mean():.1f}"
        seconds = f"{coffee.seconds(setup):.2f}" if timed and SETUPS[setup] else ""
        row(setup, len(by_order), *(f"{one:.1f}" for one in right.mean(axis=1)), mean, clean, seconds)
    row("Picovoice Rhino, published", 619, *RHINO, f"{np.mean(RHINO):.1f}", "", "")
    for name, mean in PUBLISHED_MEANS.items():
        row(f"{name}, published", 619, *[""] * len(LEVELS), mean, "", "")


def rejection_table(coffee: Coffee, setups: list[str]) -> None:
    heading("Rejected", "Set-up", *coffee.not_orders, "Orders in noise")
    for setup in (one for one in setups if not one.startswith("free")):
        sets = [coffee.decoded(setup, path, name.split()[0]) for name, path in coffee.not_orders.items()]
        sets.append([one for level in LEVELS for one in coffee.decoded(setup, coffee.orders[level], level)])
        row(setup, *(f"{sum(not one.hyps for one in turns)} of {len(turns)}" for turns in sets))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds coffee/ and an4/")
    parser.add_argument("--work", type=Path, default=Path("build/coffee"))
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--setups", nargs="+", choices=SETUPS, default=list(SETUPS))
    parser.add_argument("--free-step", type=int, default=1, help="give a free Whisper only every Nth order")
    parser.add_argument("--untimed", action="store_true")
    options = parser.parse_args()
    coffee = Coffee(options.data, options.work, options.split, options.free_step)
    orders_table(coffee, options.setups, not options.untimed)
    rejection_table(coffee, options.setups)


if __name__ == "__main__":
    main()
