"""The TALK report's first comparison on real speech: AN4's letters, numbers, dates and commands."""

from bench import HERE, Bench, change, heading, row, size, wer_with_interval

import fstlm


def table(bench: Bench) -> None:
    folder, grammar = bench.data / "an4", fstlm.load(HERE / "an4.jsgf")
    turns, text, dev = fstlm.load(folder / f"{bench.split}.jsonl"), folder / "train.txt", folder / "dev.jsonl"
    covered = sum(parse["accepted"] for parse in fstlm.parse(grammar, [turn.ref for turn in turns]))
    heading(
        f"AN4: {size(turns)}, {covered / len(turns):.1%} of them in the grammar", "Model", "WER", "Change"
    )
    network = None
    for name, lm in (
        ("Grammar network", grammar),
        ("Grammar's model, exact counts", fstlm.train(grammar, dev=dev)),
        ("Grammar and in-domain, interpolated", fstlm.mix(grammar, text, dev=dev)),
    ):
        decoded = bench.decode(turns, lm)
        network = network or decoded
        row(name, wer_with_interval(decoded), change(network, decoded))
