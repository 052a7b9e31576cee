"""The steps that gather the report's figures. Nothing here has a say in any model."""

import os
from collections.abc import Callable
from dataclasses import asdict
from functools import cache, partial
from typing import Any

import fstlm
from fstlm.project import notes
from fstlm.project.cache import Step
from fstlm.project.measuring import GROUPINGS, Measuring, spread
from fstlm.project.modeling import SELECTED, Modeling, setting, shown, stored
from fstlm.rescore.error_rates import percent
from fstlm.text.corpus import Text
from fstlm.text.store import Record
from fstlm.text.vocabulary import MARKERS, Vocabulary
from fstlm.verbs.workshop import unknown_rate

_WORTHS = (10, 100, 1000, 10_000, 100_000, 1_000_000)
_AMOUNTS = 5  # at which word errors are measured
_CURVE_TURNS = {"decoded": 100, "rescored": 2000}  # for each point of a curve
_UNCOVERED = 20
_ROLES = {"text": "transcripts", "turns": "transcripts", "dev": "tuning", "test": "this report"}


class Figures:
    def __init__(self, modeling: Modeling) -> None:
        self.modeling, self.inputs, self.recipe = modeling, modeling.inputs, modeling.recipe
        self.measuring = self.inputs.measured and Measuring(self.inputs, self.inputs.measured)

    def gather(self, states: Step | None, rescorer: Step | None) -> Record:
        inputs, modeling, measuring = self.inputs, self.modeling, self.measuring
        models = [*modeling.models, *filter(None, [states])]
        rows = [
            self._step(f"{one.figures['name']} figures", one.key, partial(self._row, one)) for one in models
        ]
        if inputs.grammar:
            rows.insert(0, self._step("network figures", inputs.of_grammar, self._network_row))
        lists = {"rows": [], "oracle_wer": None}
        if measuring and measuring.sample.with_lists:
            lists = self._step(
                "list figures", rescorer and rescorer.key, partial(self._list_rows, measuring, rescorer)
            )
        everything = inputs.of("classes", "text", "turns", "corpora"), inputs.of_grammar
        overview = measuring and self._step("groups", None, measuring.overview)
        settings = [self._as_given("Order", "order"), self._as_given("Smoothing", "smoothing")]
        steps = (
            modeling.words,
            modeling.selection,
            modeling.unpruned,
            *models[models.index(modeling.unpruned) + 1 :],
            rescorer,
        )
        return {
            "fstlm": fstlm.__version__,
            "name": self._name(),
            "tuned_on": inputs.dev and shown(inputs.dev.file),
            "measured_on": inputs.measured
            and {"role": inputs.measured.key, "file": shown(inputs.measured.file), **overview},
            "final": models[-1].figures["name"],
            "wer_from": measuring and measuring.wer_from,
            "oracle_wer": lists["oracle_wer"],
            "models": [*lists["rows"][:1], *rows, *lists["rows"][1:]],
            "curves": self._curves(),
            "coverage": self._step("coverage", everything, self._coverage) if inputs.grammar else None,
            "sources": self._step("sources", everything, self._sources),
            "settings": settings + [one for step in filter(None, steps) for one in step.figures["settings"]],
        }

    def _step(self, name: str, needs: Any, work: Callable[[], Any]) -> Any:
        needs = needs, self.measuring and self.measuring.needs
        return self.modeling.cache.step(name, needs, lambda _: work()).figures

    def _name(self) -> str:
        """The recipe's, or if that says nothing, its first source's."""
        names = [os.path.basename(self.recipe.file), *(shown(name) for _, name in self.recipe.named_paths())]
        return next((one for one in (name.partition(".")[0] for name in names) if one != "recipe"), "recipe")

    def _as_given(self, name: str, key: str) -> Record:
        return setting(
            name, getattr(self.recipe, key), "the recipe" if self.recipe.place(key).line else "default"
        )

    def _row(self, step: Step) -> Record:
        model = stored(step)
        described = model.describe()
        row = _row(step.figures["name"], step.figures["description"])
        row |= {"ngrams": sum(described["ngrams"]), "words": len(self.modeling.vocabulary) - len(MARKERS)}
        return row | (self.measuring.of_model(model) if self.measuring else {})

    def _network_row(self) -> Record:
        network, measuring = self.inputs.network, self.measuring
        row = _row("network", "The grammar as it stands, which hears nothing else")
        row |= {
            "arcs": len(network.words),
            "words": len(network.vocabulary) - len(MARKERS),
            "oov_rate": self._oov_rate(network.vocabulary),
        }
        return row | (
            measuring.errors(measuring.recognized(network))
            if measuring and measuring.wer_from == "decoded"
            else {}
        )

    def _list_rows(self, measuring: Measuring, rescorer: Step | None) -> Record:
        turns = measuring.sample.with_lists
        rows = [_row("recognizer", "The first entry of each N-best list, as given") | measuring.errors(turns)]
        if rescorer:
            rescored = list(fstlm.rescore(turns, stored(rescorer)))
            rows.append(_row("rescorer", rescorer.figures["description"]) | measuring.errors(rescored))
        return {"rows": rows, "oracle_wer": fstlm.wer(turns).oracle_wer}

    def _curves(self) -> Record:
        modeling, curves = self.modeling, {}
        if modeling.dev and self.inputs.grammar:
            curves["worth"] = self._step(
                "worth curve", modeling.models[0].key, partial(self._worth_curve, modeling.models[0], {})
            )
            if modeling.parts:
                work = partial(self._worth_curve, modeling.unpruned, modeling.parts)
                curves["worth_in_mixture"] = self._step("mixture curve", modeling.unpruned.key, work)
        if modeling.selection:
            curves["selection"] = self._step(
                "selection curve", modeling.unpruned.key, partial(self._selection_curve, modeling.selection)
            )
        return curves

    def _worth_curve(self, model: Step, parts: dict[str, Step]) -> Record:
        loaded, chosen = {label: stored(part) for label, part in parts.items()}, model.figures["worth"]
        blend = cache(lambda worth: self.modeling.blend(worth, loaded))
        worths = sorted({chosen, *(worth for worth in _WORTHS if not 0.5 < worth / chosen < 2)})
        return self._curve(chosen, {worth: blend(worth).perplexity for worth in worths}, worths, blend)

    def _selection_curve(self, selection: Step) -> Record:
        modeling, kept = self.modeling, selection.figures["kept"]
        loaded = {label: stored(part) for label, part in modeling.parts.items()}

        def blend(amount: int) -> Any:
            selected = (
                {} if amount == kept else {SELECTED: modeling.of_corpus(modeling.select(amount).selected)}
            )
            return modeling.blend(modeling.unpruned.figures["worth"], loaded | selected)

        perplexities = {amount: value for amount, value in selection.figures["curve"] if amount}
        return self._curve(kept, perplexities, [kept, *spread([*perplexities], _AMOUNTS)], blend)

    def _curve(
        self, chosen: float, perplexities: dict[Any, Any], heard: list[Any], blend: Callable[[Any], Any]
    ) -> Record:
        """Dev perplexity for each number of sentences, and word errors too for those that are `heard`."""
        points = {size: {"sentences": size, "dev_perplexity": value} for size, value in perplexities.items()}
        turns = []
        if (measuring := self.measuring) and measuring.wer_from:
            for size in dict.fromkeys(heard):
                with notes.withheld():
                    turns = measuring.recognized(blend(size).merged(), _CURVE_TURNS[measuring.wer_from])
                points[size]["wer"] = fstlm.wer(turns).wer
        return {"chosen": chosen, "wer_turns": len(turns), "points": list(points.values())}

    def _coverage(self) -> Record | None:
        """Of training and dev, since a grammar that is mended from test would spoil the test."""
        inputs = self.inputs
        samples = list(filter(None, (*inputs.training, inputs.dev))) or list(filter(None, [inputs.test]))
        if not samples:
            return None
        found = fstlm.coverage(
            inputs.grammar, [turn for one in samples for turn in one.turns], top=_UNCOVERED
        )
        return {"files": [shown(sample.file) for sample in samples], **asdict(found)}

    def _sources(self) -> list[Record]:
        inputs, recipe = self.inputs, self.recipe
        rows = [self._source(recipe.grammar, "grammar", inputs.network.vocabulary)] if recipe.grammar else []
        rows += [self._source(recipe.classes, "classes", inputs.classes.vocabulary)] if recipe.classes else []
        rows += [self._text(sample.file, _ROLES[sample.key], sample.text) for sample in inputs.training]
        rows += [self._text(name, "corpus", text) for name, text in zip(recipe.corpora, inputs.corpora)]
        return rows + [
            self._text(one.file, _ROLES[one.key], one.text) for one in (inputs.dev, inputs.test) if one
        ]

    def _text(self, name: str, role: str, text: Text) -> Record:
        counts = fstlm.count(text, order=1)
        sentences, tokens = round(counts.sentences), round(counts.values(counts.trie.level(1))[1:].sum())
        return self._source(name, role, counts.vocabulary) | {
            "sentences": sentences,
            "words": tokens - sentences,
        }

    def _source(self, name: str, role: str, words: Vocabulary) -> Record:
        file = shown(name, self.recipe.corpora if role == "corpus" else ())
        return {
            "file": file,
            "role": role,
            "vocabulary": len(words) - len(MARKERS),
            "oov_rate": self._oov_rate(words),
        }

    def _oov_rate(self, words: Vocabulary) -> float | None:
        measured = self.inputs.measured
        return percent(unknown_rate(words, measured.text.corpus()), 1) if measured else None


def _row(name: str, description: str) -> Record:
    return {"name": name, "description": description, **{grouping: {} for grouping in GROUPINGS}}
