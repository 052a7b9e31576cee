"""The TALK report (Weilhammer et al., 2006): models from a grammar, alone and mixed."""

from functools import cache
from pathlib import Path
from typing import Any

from bench import Bench, change, heading, row, size, wer, wer_with_interval
from speech import CONDITIONS, VOICES

import fstlm

IN_DOMAIN = 1000  # the first sentences of DSTC2's training text
TEXT_WORDS = 5000
WEIGHTS = (0.9, 0.1)  # of the grammar and Switchboard, as tuned on the grammar's model-written dev.txt
MOVE_WEIGHT = 0.85  # the report's
# For each move: the grammar's rules, DSTC2's dialogue acts, and the report's specific, general and mixed WER.
MOVES = {
    "Request": (("request",), {"request"}, (43.35, 37.50, 33.78)),
    "Answer": (("inform", "dont_mind"), {"inform"}, (1.92, 2.47, 2.19)),
    "Yes or no": (("yes", "no"), {"affirm", "negate"}, ("", 66.18, 48.35)),
}


def without_transcripts(bench: Bench) -> None:
    """Tables 3.7 and 3.3: what can be had before any caller has spoken."""
    grammar, conversation = bench.grammar, conversation_of(bench.data)
    mixed = _mixed(bench, conversation, weights=WEIGHTS, by_history=True)
    rows = [
        ("Grammar's model, exact counts", "", fstlm.train(grammar)),
        ("Grammar and Switchboard, interpolated", 22.7, mixed),
    ]
    turns = bench.spoken(bench.count)
    for condition in CONDITIONS:
        own = [turn for turn in turns if turn.extra["condition"] == condition]
        _against_the_network(bench, f"TALK tables 3.7 and 3.3, {condition}", own, rows)
    _against_the_network(bench, "TALK tables 3.7 and 3.3", turns, rows)


def with_transcripts(bench: Bench) -> None:
    """The rest of table 3.7."""
    grammar, dev, in_domain = bench.grammar, bench.data / "dstc2" / "dev.txt", _in_domain(bench.data)
    rows = [
        ("Grammar's model, 30,000 samples", 28.5, fstlm.train(list(fstlm.sample(grammar, 30_000)))),
        ("Grammar's model, exact counts", "", fstlm.train(grammar)),
        ("In-domain text", 28.7, fstlm.train(in_domain)),
        ("Grammar and in-domain, pooled", 22.2, fstlm.train(grammar, in_domain, dev=dev)),
        ("Grammar and in-domain, interpolated", 21.2, fstlm.mix(grammar, in_domain, dev=dev)),
    ]
    _against_the_network(bench, "TALK table 3.7", bench.spoken(bench.count // 2), rows)


def _against_the_network(bench: Bench, title: str, turns: list[fstlm.Turn], rows: list[tuple]) -> None:
    covered = [parse["accepted"] for parse in fstlm.parse(bench.grammar, [turn.ref for turn in turns])]
    heading(
        f"{title}: {size(turns)}, {sum(covered) / len(turns):.1%} of them in the grammar",
        *("Model", "WER", "Change", "In grammar", "Out of grammar", "Clean", "Noisy", *VOICES, "Report"),
    )
    network = None
    for name, published, lm in [("Grammar network", 40.4, bench.grammar), *rows]:
        decoded = bench.decode(turns, lm)
        network = network or decoded
        by_coverage = (wer(one for one, is_in in zip(decoded, covered) if is_in == side) for side in (1, 0))
        by_voice = (wer(turn for turn in decoded if turn.speaker == voice) for voice in VOICES)
        overall = wer_with_interval(decoded), change(network, decoded)
        row(name, *overall, *by_coverage, *_by_condition(decoded), *by_voice, published)


def filtering(bench: Bench) -> None:
    """Table 4.3. The large corpus is Switchboard with the in-domain sentences hidden in it."""
    turns, dev = bench.spoken(bench.count // 4), bench.data / "dstc2" / "dev.txt"
    conversation, in_domain = conversation_of(bench.data), _in_domain(bench.data)
    pool = conversation + in_domain
    selection = fstlm.select(pool, like=bench.grammar, dev=dev)
    parts = list(selection), [line for block in selection.remaining.blocks() for line in block.splitlines()]
    heading(f"TALK table 4.3: {size(turns)}", "Grammar interpolated with", "WER", "Clean", "Noisy", "Report")
    for name, published, texts in (
        ("The large corpus", 22.4, [pool]),
        (f"Its {selection.kept:,} selected sentences, and the rest", 21.1, parts),
        ("In-domain text, and Switchboard", 19.9, [in_domain, conversation]),
    ):
        decoded = bench.decode(turns, _mixed(bench, *filter(None, texts), dev=dev))
        row(name, wer_with_interval(decoded), *_by_condition(decoded), published)


def moves(bench: Bench) -> None:
    """Tables 5.2, 5.4 and 5.5. As there, each sentence is decoded with the model of its true move."""
    general, sample = fstlm.train(bench.grammar), bench.spoken(bench.count // 2)
    heading("TALK tables 5.2, 5.4 and 5.5", "Move", "Size", "Specific", "General", "Mixed", "Report")
    for name, (rules, acts, published) in MOVES.items():
        turns = [one for one in sample if one.moves and {move.split("(")[0] for move in one.moves} <= acts]
        specific = fstlm.train(bench.grammar.rooted_at(*rules))
        models = specific, general, fstlm.mix(specific, general, weights=(MOVE_WEIGHT, 1 - MOVE_WEIGHT))
        rates = [wer(bench.decode(turns, model)) for model in models]
        row(name, size(turns), *rates, ", ".join(str(figure or "–") for figure in published))


def _by_condition(turns: list[fstlm.Turn]) -> list[str]:
    return [wer(turn for turn in turns if turn.extra["condition"] == one) for one in CONDITIONS]


def _mixed(bench: Bench, *texts: list[str], **settings: Any) -> Any:
    """Over the grammar's words and the commonest of the texts."""
    vocab = fstlm.vocab(bench.grammar, [line for text in texts for line in text], top=TEXT_WORDS)
    return fstlm.mix(bench.grammar, *texts, vocab=vocab, **settings)


def _in_domain(data: Path) -> list[str]:
    return (data / "dstc2" / "train.txt").read_text().splitlines()[:IN_DOMAIN]


@cache
def conversation_of(data: Path) -> list[str]:
    """Spelled as the grammar is, without apostrophes."""
    return (data / "swda" / "train.txt").read_text().replace("'", "").splitlines()
