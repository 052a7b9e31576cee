"""Error rates and alignments laid out for a person to read."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple

from fstlm.rescoring.error_rates import Comparison, ErrorRates
from fstlm.rescoring.scored import Rates
from fstlm.rescoring.understanding import UnderstandingComparison


def summary(result: ErrorRates, confusions: int = 0) -> Iterator[str]:
    """A column for each system, then the comparison, the breakdowns and the commonest confusions."""
    systems = [result, *filter(None, [result.other])]
    names = ["wer", "cer", "interval", "ser", "oracle_wer", "concept_error", "move_error"]
    names += ["errors", "substitutions", "deletions", "insertions", "words", "sentences"]
    names += ["unit"] if result.unit != "word" else []
    rows = [
        [name, *(getattr(one, name) for one in systems)]
        for name in names
        if result.sentences and getattr(result, name) is not None
    ]
    if result.understanding:
        names = ["understood", "understood_interval", "intent_errors", "rejected_turns", "labeled_turns"]
        rows += [[name, *(getattr(one.understanding, name, "") for one in systems)] for name in names]
    yield from _table([["", "first", "other"]] * (len(systems) - 1) + rows)
    if result.comparison:
        yield "\n"
        yield from _table(_comparison(result.comparison))
    if result.understood_comparison:
        yield "\n"
        yield from _table([["understood", ""], *_comparison(result.understood_comparison)])
    if result.understanding and result.understanding.by_slot:
        yield "\n"
        slots = [[name, *astuple(errors)] for name, errors in result.understanding.by_slot.items()]
        yield from _table([["slot", "labeled", "missing", "wrong"], *slots])
    for title, name in (("grammar", "by_grammar"), ("state", "by_state")):
        if getattr(result, name):
            yield "\n"
            yield from _table(_breakdown(title, [getattr(one, name) for one in systems]))
    if confusions:
        yield "\n"
        listed = [
            [f"{said or '*'} -> {heard or '*'}", count]
            for said, heard, count in result.confusions(confusions)
        ]
        yield from _table([["said -> heard", "count"], *listed])


def aligned(result: ErrorRates) -> Iterator[str]:
    """Each turn with an error: the reference above the hypothesis, and S, D or I under each error."""
    for record in result.alignments():
        if record["errors"]:
            columns = [_column(said, heard) for said, heard in zip(record["ref"], record["hyp"])]
            yield f"{record['id']}\n"
            for title, cells in zip(("ref", "hyp", "   "), zip(*columns)):
                yield f"  {title}  {' '.join(cells)}".rstrip() + "\n"


def _column(said: str | None, heard: str | None) -> list[str]:
    mark = "I" if said is None else "D" if heard is None else "" if said == heard else "S"
    width = max(len(said or ""), len(heard or ""))
    return [cell.ljust(width) for cell in (said or "*" * width, heard or "*" * width, mark)]


def _comparison(comparison: Comparison | UnderstandingComparison) -> list[list[object]]:
    return [
        [name, f"{value:.2g}" if "p_value" in name else value] for name, value in vars(comparison).items()
    ]


def _breakdown(title: str, systems: list[dict[str, Rates]]) -> list[list[object]]:
    columns = ["sentences", "words", "ser", "oracle_wer", "wer"]
    rows: list[list[object]] = [[title, *columns, *["other"] * (len(systems) - 1)]]
    for name, rates in systems[0].items():
        others = (system[name].wer if name in system else "" for system in systems[1:])
        rows.append([name, *(getattr(rates, column) for column in columns), *others])
    return rows


def _table(rows: Sequence[Sequence[object]]) -> Iterator[str]:
    cells = [list(map(_shown, row)) for row in rows]
    name_width, *widths = (max(map(len, column)) for column in zip(*cells))
    for name, *values in cells:
        yield "  ".join([name.ljust(name_width), *map(str.rjust, values, widths)]).rstrip() + "\n"


def _shown(value: object) -> str:
    if isinstance(value, tuple):
        return " to ".join(map(_shown, value))
    return f"{value:.2f}".replace("nan", "-") if isinstance(value, float) else str(value)
