"""Rescoring lists and lattices, and measuring errors."""

import json
import random
import re
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from scripts.benchmarks import answers, inputs
from scripts.benchmarks.inputs import DSTC2, KALDI, SWITCHBOARD, amount, arpa, cached, lines, records, turns
from scripts.benchmarks.job import Between, Case, Job, Peer, Target, usual
from scripts.benchmarks.measuring import python, shell

LISTS = 100, 10_000, 100_000
_WORDS_AS_IDS = """
    NR == FNR { id[$1] = $2; next }
    /^-?[0-9]/ { for (i = 2; i <= NF; i++) if ($i in id) $i = id[$i] }
    { print }"""


def _model() -> Path:
    return arpa(DSTC2 / "train.txt")


def _rescorer(confusions: bool) -> Path:
    name, flags = ("confusions", f"--confusions {DSTC2}/train.jsonl") if confusions else ("models", "")
    return cached(f"{name}.fstlm", f"fstlm tune {DSTC2}/dev.jsonl --lm {_model()} {flags} -o $out")


def _improved(lists: Path) -> Between:
    """Fewer errors than the recognizer made, and not so few that the references must have been read."""
    before = answers.error_rate(lists, lists)
    return Between(0.6 * before, 0.99 * before)


def rescore(count: int, confusions: bool) -> Case:
    lists, rescorer = turns("dev", count), _rescorer(confusions)
    return Case(
        f"{amount(count)} ten-best lists",
        f"fstlm rescore {lists} --with {rescorer} -o rescored.jsonl",
        python=f"fstlm.save(fstlm.rescore('{lists}', '{rescorer}'), 'rescored.jsonl')",
        answer=lambda: answers.error_rate(lists, "rescored.jsonl"),
        expected=lambda: _improved(lists),
    )


def live_turn(count: int) -> Case:
    lists = turns("dev", count)
    program = f"""
        import statistics, time
        rescorer, results, times = fstlm.load('{_rescorer(confusions=True)}'), [], []
        for turn in fstlm.load('{lists}'):
            start = time.perf_counter()
            results.append(rescorer(turn))
            times.append(time.perf_counter() - start)
        fstlm.save(results, 'rescored.jsonl')
        print(statistics.median(times), file=open('seconds', 'w'))"""
    return Case(
        f"the median of {amount(count)} turns, with confusions",
        python(program),
        answer=lambda: answers.error_rate(lists, "rescored.jsonl"),
        expected=lambda: _improved(lists),
    )


def tune(count: int, confusions: bool) -> Case:
    lists, train = turns("dev", count), f"{DSTC2}/train.jsonl" if confusions else None

    def error_rate() -> float:
        shell(f"fstlm rescore {lists} --with rescorer.fstlm -o rescored.jsonl")
        return answers.error_rate(lists, "rescored.jsonl")

    return Case(
        f"{amount(count)} ten-best lists",
        f"fstlm tune {lists} --lm {_model()} -o rescorer.fstlm" + (f" --confusions {train}" if train else ""),
        python=f"fstlm.save(fstlm.tune('{lists}', '{_model()}', confusions={train!r}), 'rescorer.fstlm')",
        answer=error_rate,
        expected=lambda: _improved(lists),
    )


def _spoken(count: int) -> list[str]:
    held_out = lines(SWITCHBOARD / "dev.txt") + lines(SWITCHBOARD / "test.txt")
    known = set((SWITCHBOARD / "train.txt").read_text().split())
    return list(islice(cycle(line for line in held_out if known.issuperset(line.split())), count))


def _lattices(count: int, words: Path) -> Iterator[str]:
    """Kaldi's text form. Each word has three rivals at its place, and a fourth that spans two places."""
    ids, generator = dict(map(str.split, lines(words))), random.Random(0)
    rivals = (SWITCHBOARD / "train.txt").read_text().split()
    for number, sentence in enumerate(_spoken(count)):
        yield f"lattice_{number}"
        spoken = sentence.split()
        for place, word in enumerate(spoken):
            *others, longer = generator.sample(rivals, 4)
            costs = {other: generator.uniform(2, 10) for other in others} | {word: generator.uniform(0, 4)}
            for one, cost in costs.items():
                yield f"{place} {place + 1} {ids[one]} 0,{cost:.3f},1"
            if place + 2 <= len(spoken) and longer not in costs:
                yield f"{place} {place + 2} {ids[longer]} 0,{generator.uniform(12, 24):.3f},1_1"
        yield f"{len(spoken)} 0,0,\n"


def rescore_lattices(count: int) -> Case:
    """Each side has its binary model, and Kaldi has binary lattices too. Both end with the best sentences."""
    model = arpa(SWITCHBOARD / "train.txt")
    graph = cached("talk-graph", f"mkdir $out; fstlm compile {model} -o $out/G.fst --words $out/words.txt")
    words = graph / "words.txt"
    lattices = cached(f"lattices-{count}.txt", lambda: _lattices(count, words))

    def kaldi(program: str) -> str:
        archive = cached(f"lattices-{count}.ark", f"{KALDI}/lattice-copy ark,t:{lattices} ark:$out")
        ids = dict(map(str.split, lines(words)))
        if program == "lattice-lmrescore":
            project = f"{KALDI}/fstproject --project_type=output {graph}/G.fst"
            ready = cached("talk-projected.fst", f"{project} | {KALDI}/fstarcsort > $out")
        else:
            markers = f"--bos-symbol={ids['<s>']} --eos-symbol={ids['</s>']} --unk-symbol={ids['<unk>']}"
            numbered = f"<(awk '{_WORDS_AS_IDS}' {words} {model})"
            ready = cached("talk.carpa", f"{KALDI}/arpa-to-const-arpa {markers} {numbered} $out")
        return (
            f"{KALDI}/{program} ark:{archive} {ready} ark:- | {KALDI}/lattice-best-path ark:- ark,t:best.txt"
        )

    def error_rate(spell: bool = False) -> float:
        spelling = {number: word for word, number in map(str.split, lines(words))} if spell else {}
        best = (" ".join(spelling.get(word, word) for word in line.split()[1:]) for line in lines("best.txt"))
        return answers.word_error_rate(_spoken(count), best)

    ours = inputs.binary(model)
    return Case(
        f"{amount(count)} lattices",
        f"fstlm rescore {lattices} --words {words} --lm {ours} --nbest 1 --to kaldi-text -o best.txt",
        peers=[
            # This one is much the slower. It takes backoff as epsilon, so some of its choices differ.
            Peer(
                "Kaldi lattice-lmrescore",
                partial(kaldi, "lattice-lmrescore"),
                partial(error_rate, True),
                tolerance=0.05,
                spare=count > 1_000,
            ),
            Peer(
                "Kaldi lattice-lmrescore-const-arpa",
                partial(kaldi, "lattice-lmrescore-const-arpa"),
                partial(error_rate, True),
            ),
        ],
        answer=error_rate,
        tolerance=0.002,
    )


def wer(count: int) -> Case:
    lists = turns("dev", count)

    def trn(name: str, texts: list[str]) -> Path:
        return cached(f"{name}-{count}.trn", lambda: (f"{text} (all_{n})" for n, text in enumerate(texts)))

    def sclite_rate() -> float:
        _, words, *_, errors, _ = map(int, re.findall(r"\d+", re.findall(r"\| Sum .*", answers.printed())[0]))
        return 100 * errors / words

    ref, hyp = trn("ref", [turn["ref"] for turn in records(lists)]), trn("hyp", answers.best_texts(lists))
    return Case(
        f"{amount(count)} turns",
        f"fstlm wer {hyp} --ref {ref} --json",
        python=f"import json; print(json.dumps(fstlm.wer('{hyp}', ref='{ref}').figures()))",
        peers=[
            Peer(
                "sclite",
                f"../peers/sctk/bin/sclite -r {ref} trn -h {hyp} trn -i rm -f 0 -o rsum stdout",
                sclite_rate,
            )
        ],
        answer=lambda: answers.figure("wer"),
        expected=lambda: answers.error_rate(lists, lists),
        tolerance=0.002,
    )


def choose(count: int) -> Case:
    """The second decode heard something else, and is surer of it in every third turn."""
    first = turns("dev", count)

    def others() -> Iterator[str]:
        for number, turn in enumerate(records(first)):
            score = turn["hyps"][0]["score"] + (-1 if number % 3 else 1)
            yield json.dumps(turn | {"hyps": [{"text": "other", "score": score}]})

    second = cached(f"second-{count}.jsonl", others)
    return Case(
        f"{amount(count)} turns",
        f"fstlm choose {first} {second} -o chosen.jsonl",
        python=f"fstlm.save(fstlm.choose('{first}', '{second}').turns, 'chosen.jsonl')",
        answer=lambda: [text or "(silence)" for text in answers.best_texts("chosen.jsonl")],
        expected=lambda: [
            (text or "(silence)") if n % 3 else "other" for n, text in enumerate(answers.best_texts(first))
        ],
    )


_DEV = 3_934  # DSTC2's dev set
JOBS = [
    Job("rescore", partial(rescore, confusions=False), LISTS, {"usual": Target(seconds=2, gigabytes=1)}),
    Job(
        "rescore-confusions",
        partial(rescore, confusions=True),
        (100, 1_000, 10_000),
        {"large": Target(seconds=10, gigabytes=1)},
        with_python=False,
    ),
    Job("live-turn", live_turn, usual(500), {"usual": Target(seconds=0.005, gigabytes=1)}),
    Job(
        "tune",
        partial(tune, confusions=False),
        (None, _DEV // 10, _DEV),
        {"large": Target(seconds=30, gigabytes=1)},
    ),
    Job(
        "tune-confusions",
        partial(tune, confusions=True),
        usual(_DEV),
        {"usual": Target(seconds=30, gigabytes=1)},
        with_python=False,
    ),
    Job("rescore-lattices", rescore_lattices, (100, 1_000, 10_000), {"large": Target(ratio=2)}),
    Job("wer", wer, LISTS, {"large": Target(ratio=2)}),
    Job("choose", choose, (100, _DEV, 10 * _DEV)),
]
