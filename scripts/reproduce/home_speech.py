"""All of Home Assistant's English on synthesized speech: its test commands, and Switchboard's small talk."""

import argparse
import json
import random
import subprocess
import tempfile
from pathlib import Path

from home import GRAMMARS, is_right, read_home
from speech import VOICES

import fstlm


def main(data: Path, acoustic_model: str, count: int) -> None:
    rng, folder = random.Random(0), data / "home" / "en"
    tests = rng.sample(
        [json.loads(line) for line in (folder / "tests.jsonl").read_text().splitlines()], count
    )
    lines = (data / "swda" / "test.txt").read_text().splitlines()
    talk = rng.sample([line for line in lines if 3 <= len(line.split()) <= 12], count // 2)
    grammar = fstlm.load(GRAMMARS / "en.json", lists=read_home(folder))
    with tempfile.TemporaryDirectory() as work:
        paths = []
        for number, text in enumerate([*(test["text"].replace("°", " degrees") for test in tests), *talk]):
            paths.append(Path(work, f"{number}.wav"))
            voice = VOICES[number % len(VOICES)]
            subprocess.run(["flite", "-voice", voice, "-t", text, "-o", paths[-1]], check=True)
        turns = fstlm.decode(paths, grammar, acoustic_model=acoustic_model)
    intents = meanings = 0
    for test, turn in zip(tests, turns):
        best = turn.hyps[0] if turn.hyps else None
        intent = best.tags[0] if best and best.tags else None
        slots = {name: value.lower() for name, value in (best.slots or {}).items()} if best else {}
        labels = {name: [str(one).lower() for one in right] for name, right in test["slots"].items()}
        understood = is_right((intent, slots), {**test, "slots": labels})
        intents, meanings = intents + (intent == test["intent"]), meanings + understood
        if not understood:
            print(f"{test['text']!r} gave {(turn.hyps or turn.rejected or [None])[0]}")
    for text, turn in zip(talk, turns[count:]):
        if turn.hyps:
            print(f"{text!r} gave {turn.hyps[0]}")
    rejected = sum(not turn.hyps for turn in turns[count:])
    print(f"Of {count} commands, {intents} have the right intent, and {meanings} the right slots too.")
    print(f"Of {len(talk)} other sentences, {rejected} are rejected.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--acoustic-model", default="openai/whisper-base")
    parser.add_argument("--count", type=int, default=40, help="of commands")
    main(**vars(parser.parse_args()))
