"""The report's curves: what another worth of the grammar, or another amount selected, would have given."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TypeVar

import fstlm
from fstlm.modeling.mixture import Mixture
from fstlm.project import notes
from fstlm.project.cache import Figures, Step
from fstlm.project.general_model import SELECTED, Modeling
from fstlm.project.measuring import Measuring, spread
from fstlm.project.model_steps import model_of

Size = TypeVar("Size", bound=float)  # a number of sentences: a worth, or an amount selected

_WORTHS = (10, 100, 1000, 10_000, 100_000, 1_000_000)
_AMOUNTS = 4  # at which word errors are measured
_TURNS = {"decoded": 100, "rescored": 2000}  # for each point


def curves(modeling: Modeling, measuring: Measuring) -> Figures:
    """Those that the recipe's sources allow. All of them need dev."""
    wanted: dict[str, tuple[Step, Callable[[], Figures]]] = {}
    alone, mixed = modeling.models[0], modeling.unpruned
    if modeling.dev and modeling.inputs.grammar:
        wanted["worth"] = alone, partial(_of_worth, modeling, measuring, alone, {})
        if modeling.parts:
            wanted["worth_in_mixture"] = mixed, partial(_of_worth, modeling, measuring, mixed, modeling.parts)
    if modeling.selection:
        wanted["selection"] = mixed, partial(_of_selection, modeling, measuring, modeling.selection)
    return {
        name: modeling.cache.figures(f"{name} curve", [model.key, measuring.needs], work)
        for name, (model, work) in wanted.items()
    }


def _of_worth(modeling: Modeling, measuring: Measuring, model: Step, parts: dict[str, Step]) -> Figures:
    loaded, chosen = {label: model_of(part) for label, part in parts.items()}, model.figures["worth"]
    blend = partial(modeling.blend, parts=loaded)
    worths = sorted({chosen, *(worth for worth in _WORTHS if not 0.5 < worth / chosen < 2)})
    perplexities = {worth: blend(worth).perplexity for worth in worths}
    return _curve(measuring, model, chosen, perplexities, worths, blend)


def _of_selection(modeling: Modeling, measuring: Measuring, selection: Step) -> Figures:
    loaded, kept = modeling.part_models(), selection.figures["kept"]

    def blend(amount: int) -> Mixture:
        other = {} if amount == kept else {SELECTED: modeling.of_corpus(modeling.select(amount).selected)}
        return modeling.blend(modeling.unpruned.figures["worth"], loaded | other)

    perplexities = {amount: value for amount, value in selection.figures["curve"] if amount}
    heard = {kept, *spread([*perplexities], _AMOUNTS)}
    return _curve(measuring, modeling.unpruned, kept, perplexities, heard, blend)


def _curve(
    measuring: Measuring,
    model: Step,
    chosen: Size,
    perplexities: Mapping[Size, float | None],
    heard: Iterable[Size],
    blend: Callable[[Size], Mixture],
) -> Figures:
    """Dev perplexity for each number of sentences, and word errors too for those that are `heard`."""
    points = {size: {"sentences": size, "dev_perplexity": value} for size, value in perplexities.items()}
    turns = []
    if measuring.wer_from and measuring.wer_is_cheap:
        with notes.withheld():
            for size in heard:
                variant = blend(size).merged(model.figures["by_history"])
                turns = measuring.recognized(variant, _TURNS[measuring.wer_from])
                points[size]["wer"] = fstlm.wer(turns).wer
    return {"chosen": chosen, "wer_turns": len(turns), "points": list(points.values())}
