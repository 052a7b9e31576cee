"""The recordings of the coffee benchmark: orders in kitchen noise, and sounds that are no order."""

import json
import subprocess
import zlib
from pathlib import Path

import numpy as np
import soundfile

RATE = 16_000
LEVELS = (6, 9, 12, 15, 18, 21, 24)  # dB
_FRAME = 2048
_VOICES = ("slt", "rms")

# Model-written. Even lines are for tuning, and odd ones for testing.
_OTHER_COMMANDS = """turn on the kitchen lights
turn off the lamp in the hall
set a timer for twelve minutes
set an alarm for eight in the morning
what is the weather like tomorrow
how long is the drive to the airport
play some jazz in the living room
skip this song and turn it up a bit
call my sister at work
send a message to the dentist
add milk and sugar to the shopping list
remind me to buy coffee on friday
lock the front door
open the garage
stop
never mind
make it a little bit warmer in here
give me the news
i want to book a flight to boston
can i get directions to the station
thank you very much
who won the game last night
dim the bedroom to twenty percent
start the dishwasher"""
_NEAR_MISSES = """can i get a large pizza with extra cheese
i'd like a small pizza with mushrooms and olives
give me a medium orange juice
can i have a large lemonade with ice
i want a green tea with honey
make me a black tea with lemon
get me a double cheeseburger with fries
may i have a roast beef sandwich
i'd like a hot chocolate with cream
can i get a chai with soy milk
give me a twelve ounce steak
i want a sixteen ounce beer
can i have a latte and a blueberry muffin
get me a mocha and cancel my last order
make me a milkshake with lots of sugar
brew a pot of herbal tea
may i have a glass of water
give me a triple shot of whiskey
i don't want a latte
how much is a large cappuccino
can i get a small soup with some bread
i'd like a bowl of cereal with whole milk
i want a strawberry smoothie with almond milk
can i have a medium cola"""


def orders(data: Path, split: str, level: int | None, work: Path) -> Path:
    """The file of turns for one split, with noise at so many dB below the speech, or clean."""
    source = data / "coffee" / f"{split}.jsonl"
    if level is None:
        return source
    path = work / f"coffee-{split}-{level}.jsonl"
    if not path.exists():
        kitchen = _read(data / "coffee" / "kitchen.flac")
        turns = [json.loads(line) for line in source.read_text().splitlines()]
        signals = (_in_noise(_read(source.parent / one["audio"]), kitchen, one["id"], level) for one in turns)
        _save(path, turns, signals)
    return path


def not_orders(data: Path, split: str, work: Path) -> dict[str, Path]:
    """Files of turns that should be rejected, by what they hold."""
    half = slice(split == "test", None, 2)
    paths = {"AN4": data / "an4" / f"{split}.jsonl"}
    for name, text in (("Other commands", _OTHER_COMMANDS), ("Near misses", _NEAR_MISSES)):
        paths[name] = work / f"{name.split()[0].lower()}-{split}.jsonl"
        if not paths[name].exists():
            said = [(line, voice) for line in text.splitlines()[half] for voice in _VOICES]
            turns = [{"id": str(number), "ref": line} for number, (line, _) in enumerate(said)]
            _save(paths[name], turns, (_spoken(line, voice, work) for line, voice in said))
    paths["Silence and noise"] = path = work / f"noise-{split}.jsonl"
    if not path.exists():
        signals = _no_speech(_read(data / "coffee" / "kitchen.flac"), np.random.default_rng(half.start + 1))
        _save(path, [{"id": str(number), "ref": ""} for number in range(len(signals))], signals)
    return paths


def _in_noise(speech: np.ndarray, kitchen: np.ndarray, name: str, level: int) -> np.ndarray:
    """As the benchmark mixes them: by the loudest frame of each, and then to a peak of 0.5."""
    start = np.random.default_rng([zlib.crc32(name.encode()), level]).integers(len(kitchen) - len(speech))
    noise = kitchen[start : start + len(speech)]
    mixed = speech + noise * np.sqrt(_loudest(speech) / _loudest(noise) / 10 ** (level / 10))
    return (0.5 * mixed / abs(mixed).max()).astype(np.float32)


def _loudest(signal: np.ndarray) -> float:
    frames = signal[: len(signal) // _FRAME * _FRAME].reshape(-1, _FRAME)
    return (frames.astype(np.float64) ** 2).sum(axis=1).max()


def _no_speech(kitchen: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Digital silence, hiss, hum, and stretches of the kitchen."""
    lengths = rng.integers(RATE, 8 * RATE, 16)
    signals = [np.zeros(lengths[0]), 0.3 * np.sin(np.arange(lengths[1]) * 2 * np.pi * 100 / RATE)]
    signals += [rng.normal(0, scale, length) for scale, length in zip((0.0003, 0.01, 0.1), lengths[2:])]
    for length in lengths[5:]:
        stretch = kitchen[rng.integers(len(kitchen) - length) :][:length]
        signals.append(rng.uniform(0.05, 0.5) * stretch / abs(stretch).max())
    return signals


def _spoken(text: str, voice: str, work: Path) -> np.ndarray:
    subprocess.run(["flite", "-voice", voice, "-t", text, "-o", work / "spoken.wav"], check=True)
    return _read(work / "spoken.wav")


def _read(path: Path) -> np.ndarray:
    return soundfile.read(path, dtype="float32")[0]


def _save(path: Path, turns: list[dict], signals) -> None:
    (path.parent / path.stem).mkdir(parents=True, exist_ok=True)
    turns = [{**turn, "audio": f"{path.stem}/{turn['id']}.wav"} for turn in turns]
    for turn, signal in zip(turns, signals):
        soundfile.write(path.parent / turn["audio"], signal, RATE, subtype="PCM_16")
    path.write_text("".join(json.dumps(turn) + "\n" for turn in turns))
