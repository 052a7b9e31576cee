"""Starting up, recognizing audio, and whole projects."""

import json
import os
from pathlib import Path

from scripts.benchmarks import answers
from scripts.benchmarks.inputs import DSTC2, SWITCHBOARD, TOURIST, arpa, cached, lines, records
from scripts.benchmarks.job import Between, Case, Job, Peer, Target, usual
from scripts.benchmarks.measuring import package_folder, python

AN4 = Path("../data/an4")


def show_help(flag: str) -> Case:
    commands = {"build", "compile", "train", "compose", "rescore", "draw"}
    return Case(flag, f"fstlm {flag}", lambda: commands & set(answers.printed().split()), lambda: commands)


def decode(count: int) -> Case:
    """The peer is a loop over one PocketSphinx decoder, with a dictionary of only the model's words."""
    package, model = package_folder("pocketsphinx"), arpa(AN4 / "train.txt")
    audio = cached(
        f"an4-{count}.jsonl",
        lambda: (
            json.dumps(turn | {"audio": f"{AN4}/{turn['audio']}"})
            for turn in records(AN4 / "dev.jsonl")[:count]
        ),
    )

    def pronunciations() -> list[str]:
        words = set((AN4 / "train.txt").read_text().split())
        entries = lines(package / "model/en-us/cmudict-en-us.dict")
        return [entry for entry in entries if entry.split()[0].partition("(")[0] in words]

    dictionary = cached("an4.dict", pronunciations)
    loop = f"""
        import json, wave
        decoder = pocketsphinx.Decoder(lm='{model}', dict='{dictionary}', bestpath=False)
        for line in open('{audio}'):
            decoder.start_utt()
            decoder.process_raw(wave.open(json.loads(line)['audio']).readframes(-1), full_utt=True)
            decoder.end_utt()
            print(json.dumps({{'hyps': [{{'text': decoder.hyp().hypstr}}] if decoder.hyp() else []}}))"""
    return Case(
        f"{count} recordings",
        f"fstlm decode {audio} --lm {model} --nbest 1",
        python=f"fstlm.save(fstlm.decode('{audio}', '{model}', nbest=1), '-', 'turns')",
        peers=[Peer("PocketSphinx in a loop", python(loop, "pocketsphinx"))],
        answer=lambda: answers.error_rate(audio, "stdout"),
        expected=lambda: Between(0, 40),
    )


def init(folder: str) -> Case:
    starter = package_folder("fstlm") / "project/starter"
    return Case(
        "the starter project",
        f"fstlm init {folder}",
        python=f"fstlm.init('{folder}')",
        answer=lambda: Path(folder, "recipe.toml").read_text(),
        expected=lambda: (starter / "recipe.toml").read_text(),
    )


def building(label: str, recipe: Path | str, test: Path, setup: str = "") -> Case:
    """There must be a report, and a model that KenLM finds good on the project's sentences."""
    return Case(
        label,
        f"fstlm build {recipe} -o build",
        python=f"fstlm.build('{recipe}', 'build')",
        setup=setup,
        answer=lambda: (Path("build/report.html").exists(), answers.perplexity("build/model.arpa", test)),
        expected=lambda: (True, Between(2, 12)),
    )


def build_starter(again: bool) -> Case:
    setup = "fstlm init pizza" + ("; fstlm build pizza/recipe.toml -o build" if again else "")
    label = "the starter project" + (", unchanged" if again else "")
    return building(label, "pizza/recipe.toml", Path("pizza/test.txt"), setup)


def build_full(name: str) -> Case:
    keys = {
        "grammar": TOURIST,
        "classes": DSTC2 / "classes",
        "turns": DSTC2 / "train.jsonl",
        "corpora": SWITCHBOARD / "train.txt",
        "dev": DSTC2 / "dev.jsonl",
        "test": DSTC2 / "test.jsonl",
    }
    recipe = cached(name, lambda: (f'{key} = "{path}"' for key, path in keys.items()))
    return building("a grammar, DSTC2 and Switchboard", recipe, DSTC2 / "dev.txt")


JOBS = [
    Job("help", show_help, usual("--help"), {"usual": Target(seconds=0.15)}),
    Job("decode", decode, (None, 13, 130), {"large": Target(cores=0.8 * len(os.sched_getaffinity(0)))}),
    Job("init", init, usual("pizza")),
    Job("build", build_starter, usual(False), {"usual": Target(seconds=5)}),
    Job("build-again", build_starter, usual(True), {"usual": Target(seconds=1)}, with_python=False),
    Job(
        "build-full",
        build_full,
        usual("full.toml"),
        {"usual": Target(seconds=60, gigabytes=2)},
        with_python=False,
    ),
]
