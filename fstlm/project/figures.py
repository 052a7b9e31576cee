"""The steps that gather the report's figures. Nothing here has a say in any model."""

import os
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING

import fstlm
from fstlm.modeling.vocabularies import unknown_rate
from fstlm.project.cache import Figures, Step
from fstlm.project.curves import curves
from fstlm.project.general_model import Modeling, setting, shown
from fstlm.project.measuring import GROUPINGS, Measuring
from fstlm.project.model_steps import model_of, rescorer_of
from fstlm.project.outcomes import THRESHOLDS, Outcomes
from fstlm.project.recognizer import Recognizer
from fstlm.rescoring.scored import percent
from fstlm.text.corpus import Text
from fstlm.text.vocabulary import END, MARKERS, Vocabulary

if TYPE_CHECKING:
    from fstlm.project.decoder_steps import Decoding

_UNCOVERED = 20
_ROLES = {"text": "transcripts", "turns": "transcripts", "dev": "tuning", "test": "this report"}


class Gatherer:
    """Each part of the report is a cached step, so that a change measures only what it touched."""

    def __init__(self, modeling: Modeling, recognizer: Recognizer, decoding: "Decoding | None") -> None:
        self.modeling, self.inputs, self.recipe = modeling, modeling.inputs, modeling.recipe
        self.decoding, measured = decoding, self.inputs.measured
        self.measuring = Measuring(self.inputs, measured, recognizer) if measured else None

    def gather(self, models: list[Step], final: Step, rescorer: Step | None) -> Figures:
        """All of report.json but the outputs and the synthetic test. `final` is the model to lead with."""
        inputs, measuring = self.inputs, self.measuring
        everything = inputs.of("classes", "text", "turns", "corpora"), inputs.of_grammar
        return {
            "fstlm": fstlm.__version__,
            "name": self._name(),
            "tuned_on": inputs.dev and shown(inputs.dev.file),
            "measured_on": measuring and self._step("groups", None, measuring.overview),
            "wer_from": measuring and measuring.wer_from,
            "final": final.figures["name"],
            "models": self._rows(models, rescorer),
            "decoder": self.decoding and _about_decoder(self.decoding),
            "curves": curves(self.modeling, measuring) if measuring else {},
            "coverage": self._step("coverage", everything, self._coverage) or None,
            "sources": self._step("sources", everything, lambda: {"rows": self._sources()})["rows"],
            "settings": self._settings(),
        }

    def _rows(self, models: list[Step], rescorer: Step | None) -> list[Figures]:
        """The table of models, from the recognizer as it is to the rescorer."""
        rows = []
        with_lists = self.measuring if self.measuring and self.measuring.sample.with_lists else None
        if with_lists:
            rows.append(self._step("recognizer figures", None, partial(_of_recognizer, with_lists)))
        if self.inputs.grammar:
            rows.append(self._step("network figures", self.inputs.of_grammar, self._of_network))
        for model in models:
            work = partial(self._of_model, model)
            rows.append(self._step(f"{model.figures['name']} figures", model.key, work))
        if with_lists and rescorer:
            work = partial(_of_rescorer, with_lists, rescorer)
            rows.append(self._step("rescorer figures", rescorer.key, work))
        if self.decoding and self.measuring and self.measuring.wer_from == "decoded":
            work = partial(_of_decoder, self.measuring, self.decoding)
            rows.append(self._step("decoder figures", self.decoding.needs, work))
        return rows

    def _step(self, name: str, needs: object, work: Callable[[], Figures | None]) -> Figures:
        return self.modeling.cache.figures(name, [needs, self.measuring and self.measuring.needs], work)

    def _name(self) -> str:
        """The recipe's, or if that says nothing, its first source's."""
        names = [os.path.basename(self.recipe.file), *(shown(name) for _, name in self.recipe.named_paths())]
        return next((one for one in (name.partition(".")[0] for name in names) if one != "recipe"), "recipe")

    def _settings(self) -> list[Figures]:
        modeling, recipe, settings = self.modeling, self.recipe, []
        for key, name in {"order": "Order", "smoothing": "Smoothing", "size": "Most n-grams"}.items():
            if value := getattr(recipe, key):
                settings.append(setting(name, value, "the recipe" if recipe.place(key).line else "default"))
        steps = filter(None, (modeling.words, modeling.selection, modeling.unpruned))
        settings += [one for step in steps for one in step.figures.get("settings", ())]
        return settings + modeling.trial_settings + (self.decoding.settings() if self.decoding else [])

    def _of_model(self, step: Step) -> Figures:
        model, row = model_of(step), _row(step.figures["name"], step.figures["description"])
        row.update(ngrams=sum(model.describe()["ngrams"]), words=len(self.modeling.vocabulary) - len(MARKERS))
        return row | (self.measuring.of_model(model) if self.measuring else {})

    def _of_network(self) -> Figures:
        network, measuring = self.inputs.network, self.measuring
        row, words = _row("network", "The grammar as it stands"), network.vocabulary
        row.update(arcs=network.arc_count, words=len(words) - len(MARKERS), oov_rate=self._oov_rate(words))
        if self.inputs.grammar and measuring and measuring.wer_from == "decoded":
            row |= measuring.errors(
                measuring.recognizer.decode(measuring.sample.with_audio, self.inputs.grammar)
            )
        return row

    def _coverage(self) -> Figures | None:
        """Of training and dev, since a grammar that is mended from test would spoil the test."""
        inputs = self.inputs
        samples = list(filter(None, (*inputs.training, inputs.dev))) or list(filter(None, [inputs.test]))
        if not (samples and inputs.grammar):
            return None
        turns = [turn for sample in samples for turn in sample.turns]
        found = fstlm.coverage(inputs.grammar, turns, top=_UNCOVERED)
        return {"files": [shown(sample.file) for sample in samples], **asdict(found)}

    def _sources(self) -> list[Figures]:
        inputs, recipe = self.inputs, self.recipe
        rows = [self._source(recipe.grammar, "grammar", inputs.network.vocabulary)] if recipe.grammar else []
        if recipe.classes and inputs.classes:
            rows.append(self._source(recipe.classes, "classes", inputs.classes.vocabulary))
        rows += [self._text(name, "corpus", text) for name, text in zip(recipe.corpora, inputs.corpora)]
        samples = filter(None, (*inputs.training, inputs.dev, inputs.test))
        return rows + [self._text(sample.file, _ROLES[sample.key], sample.text) for sample in samples]

    def _text(self, name: str, role: str, text: Text) -> Figures:
        counts = fstlm.count(text, order=1)
        words = counts.values(counts.trie.level(1))[END + 1 :].sum()
        sizes = {"sentences": round(counts.sentences), "words": round(words)}
        return self._source(name, role, counts.vocabulary) | sizes

    def _source(self, name: str, role: str, words: Vocabulary) -> Figures:
        file, size = shown(name, self.recipe.corpora if role == "corpus" else ()), len(words) - len(MARKERS)
        return {"file": file, "role": role, "vocabulary": size, "oov_rate": self._oov_rate(words)}

    def _oov_rate(self, words: Vocabulary) -> float | None:
        measured = self.inputs.measured
        return (
            percent(unknown_rate(words, measured.text.corpus()), 1) if measured and measured.turns else None
        )


def _of_recognizer(measuring: Measuring) -> Figures:
    turns = measuring.sample.with_lists
    row = _row("recognizer", "The first entry of each list, as given")
    return row | measuring.errors(turns) | {"oracle_wer": fstlm.wer(turns).oracle_wer}


def _of_rescorer(measuring: Measuring, rescorer: Step) -> Figures:
    rescored = list(fstlm.rescore(measuring.sample.with_lists, rescorer_of(rescorer)))
    return _row("rescorer", rescorer.figures["description"]) | measuring.errors(rescored)


def _about_decoder(decoding: "Decoding") -> Figures:
    return {"recognizer": decoding.recognizer.name, **asdict(decoding.setup), "trials": decoding.trials}


def _of_decoder(measuring: Measuring, decoding: "Decoding") -> Figures:
    setup, turns = decoding.setup, decoding.decode(measuring.sample.with_audio)
    outcomes = Outcomes.of(turns, measuring.inputs.grammar)
    return {
        **_row("decoder", f"The folder decoder: the {setup.search}, with the settings below"),
        **measuring.errors(turns),
        "has_other_talk": outcomes.has_other_talk,
        "rejection": [outcomes.figures(one) for one in sorted({*THRESHOLDS, setup.min_confidence})],
    }


def _row(name: str, description: str) -> Figures:
    return {"name": name, "description": description, **{grouping: {} for grouping in GROUPINGS}}
