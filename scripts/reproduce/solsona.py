"""Solsona et al. (ICASSP 2002), table 2: models and grammars for each dialogue state."""

from dataclasses import replace
from typing import Any

from bench import Bench, heading, row, size, wer, wer_with_interval

import fstlm

Turns = list[fstlm.Turn]

SLOTS = ("request:food", "request:area", "request:pricerange")
# The paper leaves out the opening prompt and the turns that answer no question.
OPEN_STATES = ("welcomemsg", "offer", "repeat")


def table(bench: Bench) -> None:
    dstc2 = bench.data / "dstc2"
    train, classes = dstc2 / "train.jsonl", dstc2 / "classes"
    test, dev = _answers(bench, bench.count, bench.split), _answers(bench, bench.count // 2, "dev")
    class_model = fstlm.train(train, classes=classes)
    adapted = fstlm.adapt(train, classes=classes, dev=dstc2 / "dev.jsonl")
    grammar = fstlm.induce(train, classes=classes)
    heading(f"Solsona et al., table 2: {size(test)}", "Model", *SLOTS, "All answers", "Paper")

    def report(name: str, published: Any, turns: Turns) -> None:
        by_state = (wer(turn for turn in turns if turn.state == state) for state in SLOTS)
        row(name, *by_state, wer_with_interval(turns), published)

    report("Trigram", 39.9, bench.decode(test, fstlm.train(train)))
    report("Class trigram, adapted to the state", 20.6, bench.decode(test, adapted))
    tuning, (general, own) = (_sides(bench.decode(one, class_model, grammar=grammar)) for one in (dev, test))
    report("Class trigram", 21.1, general)
    report("The state's grammar alone", "", own)
    report("Choosing by phone confidence", 18.5, fstlm.choose(own, general, by="phone").turns)
    report("Choosing by path score", "", fstlm.choose(own, general, by="score").turns)
    for by, name in (("phone", "phone confidence"), ("score", "path score")):
        choice = fstlm.choose(own, general, by=by, dev=tuning[::-1])
        report(f"Choosing by {name}, with a margin of {choice.margin:.3g} from dev", "", choice.turns)
    report("Oracle", 15.3, [min(pair, key=lambda one: fstlm.wer([one]).errors) for pair in zip(own, general)])


def _answers(bench: Bench, count: int, split: str) -> Turns:
    return [turn for turn in bench.spoken(count, split) if turn.state not in OPEN_STATES]


def _sides(turns: Turns) -> tuple[Turns, Turns]:
    """What the model and the grammar each heard, from decodes that ran both."""

    def heard(turn: fstlm.Turn, search: str) -> fstlm.Turn:
        return replace(turn, hyps=[one for one in turn.hyps if one.extra["search"] in (search, "both")])

    return [heard(turn, "lm") for turn in turns], [heard(turn, "grammar") for turn in turns]
