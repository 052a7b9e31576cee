"""The steps that make the general model. Each further source adds a model that builds on the last."""

import os
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import fstlm
from fstlm.ngram.worth import best_worth, default_worth
from fstlm.project import notes
from fstlm.project.cache import Cache, Step, key_of
from fstlm.project.inputs import Inputs
from fstlm.text.corpus import Text
from fstlm.text.store import Record
from fstlm.text.vocabulary import MARKERS, Vocabulary
from fstlm.verbs.mixture import Mixture, mixture
from fstlm.verbs.workshop import unknown_rate

TRANSCRIPTS, SELECTED = "the transcripts", "the selected sentences"
_STORED = "model.fstlm"
_CORPUS_WORDS = (0, 300, 1000, 3000, 10_000, 30_000)
_UNTUNED_CORPUS_WORDS = 1000
_NEARLY_AS_FEW = 0.005  # more unknown words than with the largest vocabulary, as a share of dev
_UNTUNED_CORPUS_SHARE = 1 / 3  # what the TALK report found for conversations beside a grammar

Made = tuple[Any, Record]  # a model, and its figures


def stored(step: Step) -> Any:
    return fstlm.load(step.folder / _STORED)


def model_step(cache: Cache, name: str, needs: Any, make: Callable[[], Made]) -> Step:
    """The figures are for the report: a `description`, and the `settings` that were chosen."""

    def work(folder: Path) -> Record:
        model, figures = make()
        fstlm.save(model, folder / _STORED)
        return {"name": name, **figures}

    return cache.step(name, needs, work)


def setting(name: str, value: Any, chosen_by: str) -> Record:
    return {"name": name, "value": value, "chosen_by": chosen_by}


class Modeling:
    """`models` are those to compare, and the last is the general model. All have the same vocabulary."""

    def __init__(self, inputs: Inputs, cache: Cache) -> None:
        self.inputs, self.recipe, self.cache = inputs, inputs.recipe, cache
        self.dev = inputs.dev and inputs.dev.text
        self.tuned = "dev" if self.dev else "default"
        self.models: list[Step] = []
        self.parts: dict[str, Step] = {}  # what is mixed with the grammar's model
        self.selection: Step | None = None
        self.seed: Step | None = None  # the model of the domain, before any corpus

        sources = inputs.of("classes", "text", "turns", "corpora", "corpus_words", "dev"), inputs.of_grammar
        self.words = cache.step("vocabulary", sources, lambda _: self._choose_words())
        self._common = key_of(self.words.figures["words"], inputs.of("order", "smoothing", "classes"))
        if inputs.grammar:
            self._add_blend("grammar", "The grammar's own n-grams, smoothed")
        if inputs.training:
            needs = self._common, inputs.of("text", "turns")
            self.parts[TRANSCRIPTS] = model_step(cache, "transcripts", needs, self._of_transcripts)
            self.models.append(self.parts[TRANSCRIPTS])
            if inputs.grammar:
                self._add_blend("mixed", "Grammar and transcripts, interpolated")
        if inputs.corpora:
            self._add_corpora()
        self.unpruned = self.models[-1]
        if self.recipe.size:
            self.models.append(
                model_step(cache, "pruned", [self.unpruned.key, self.recipe.size], self._pruned)
            )

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.of(self.words.figures["words"])

    def blend(self, worth: float | None, parts: dict[str, Any]) -> Mixture:
        """The grammar's model at this worth, if there is a grammar, and the parts' models."""
        models = list(parts.values())
        if self.inputs.grammar:
            # Member weights that the transcripts have taught hold for the whole mixture.
            classes = getattr(parts.get(TRANSCRIPTS), "classes", self.inputs.classes)
            models.insert(0, self.train(self._expected_counts, worth=worth, classes=classes))
        corpora = len(parts.keys() - {TRANSCRIPTS})
        shares = ((1 - _UNTUNED_CORPUS_SHARE, len(models) - corpora), (_UNTUNED_CORPUS_SHARE, corpora))
        weights = None if self.dev else [share / count for share, count in shares for _ in range(count)]
        with notes.withheld():
            return mixture(*models, weights=weights, dev=self.dev)

    def train(self, *sources: Any, **settings: Any) -> Any:
        recipe = self.recipe
        return fstlm.train(
            *sources, order=recipe.order, smoothing=recipe.smoothing, vocab=self.vocabulary, **settings
        )

    def select(self, keep: int | None = None) -> Any:
        seed = self.seed and stored(self.seed)
        with notes.withheld():
            return fstlm.select(
                *self.inputs.corpora, like=seed, keep=keep, dev=self.dev, order=self.recipe.order
            )

    def of_corpus(self, corpus: Text) -> Any:
        """Much of a corpus is beyond the domain's vocabulary, and that share would be lost to `<unk>`."""
        return self.train(corpus, closed=self.seed is not None)

    @cached_property
    def _expected_counts(self) -> Any:
        inputs = self.inputs
        return fstlm.count(
            inputs.grammar, order=self.recipe.order, vocab=self.vocabulary, classes=inputs.classes
        )

    def _choose_words(self) -> Record:
        """Every word of the domain, and as few of the corpora's as serve dev nearly as well as all."""
        inputs, top = self.inputs, self.recipe.corpus_words
        own = [fstlm.vocab(sample.text) for sample in inputs.training]
        own += [inputs.network.vocabulary] if inputs.grammar else []
        own += [inputs.classes.vocabulary] if inputs.classes else []
        counts = [fstlm.count(corpus, order=1) for corpus in inputs.corpora]

        def with_top(top: int | None) -> Vocabulary:
            return Vocabulary.merge([*own, *([fstlm.vocab(*counts, top=top)] if counts else [])])[0]

        is_free = top is None and bool(counts) and bool(inputs.grammar or inputs.training)
        if is_free and self.dev:
            held_out = self.dev.corpus()
            rates = {top: unknown_rate(with_top(top), held_out) for top in _CORPUS_WORDS}
            top = next(top for top, rate in rates.items() if rate <= min(rates.values()) + _NEARLY_AS_FEW)
        elif is_free:
            top = _UNTUNED_CORPUS_WORDS
        chosen = setting("Commonest words of the corpora", top, self.tuned if is_free else "the recipe")
        settings = [chosen] if counts and top is not None else []
        return {"words": with_top(top).words[len(MARKERS) :], "settings": settings}

    def _of_transcripts(self) -> Made:
        model = self.train(*(sample.text for sample in self.inputs.training), classes=self.inputs.classes)
        return model, {
            "description": "What was said in training" + ", with classes" * bool(self.inputs.classes)
        }

    def _add_corpora(self) -> None:
        self.seed = self.models[-1] if self.models else None
        for name, corpus in zip(self.recipe.corpora, self.inputs.corpora):
            needs: Any = [self._common, name, self.inputs.digests[name], bool(self.seed)]
            label = shown(name, self.recipe.corpora)
            self.parts[label] = model_step(self.cache, label, needs, partial(self._of_whole, corpus))
        if self.seed and self.dev:
            needs = [self._common, self.seed.key, self.inputs.of("corpora", "dev")]
            self.selection = model_step(self.cache, "selection", needs, self._of_selected)
            self.parts[SELECTED] = self.selection
        if self.seed:
            self._add_blend("with corpora", "The corpora mixed in as well")
        else:
            self._add_blend("corpora", "The corpora alone")

    def _of_whole(self, corpus: Text) -> Made:
        return self.of_corpus(corpus), {}

    def _of_selected(self) -> Made:
        tried = self.select()
        kept = min(filter(None, tried.curve), key=tried.curve.__getitem__)
        selected = (tried if kept == tried.kept else self.select(kept)).selected
        settings = [setting("Sentences selected", kept, "dev")]
        return self.of_corpus(selected), {"kept": kept, "curve": [*tried.curve.items()], "settings": settings}

    def _add_blend(self, name: str, description: str) -> None:
        keys = {label: part.key for label, part in self.parts.items()}
        needs = self._common, keys, self.inputs.of_grammar, self.inputs.of("worth", "dev")
        self.models.append(model_step(self.cache, name, needs, partial(self._blended, description)))

    def _blended(self, description: str) -> Made:
        parts = {label: stored(part) for label, part in self.parts.items()}
        worth, settings = self.recipe.worth, []
        if self.inputs.grammar:
            chosen_by = "the recipe" if worth else self.tuned
            worth = worth or default_worth(self._expected_counts)
            if chosen_by == "dev":
                worth = best_worth(lambda worth: self.blend(worth, parts).perplexity or 0, worth)
            settings.append(setting("Worth of the grammar, in sentences", round(worth), chosen_by))
        mixed, labels = self.blend(worth, parts), ["the grammar"] * bool(self.inputs.grammar) + list(parts)
        if len(labels) > 1:
            settings += [
                setting(f"Weight of {one}", share, self.tuned) for one, share in zip(labels, mixed.weights)
            ]
        options, by_history = {False: mixed.merged()}, False
        if self.dev and len(labels) > 1:
            options[True] = mixed.merged(by_history=True)
            by_history = min(options, key=lambda option: fstlm.score(options[option], self.dev).perplexity)
            settings.append(setting("Weights vary by history", "yes" if by_history else "no", "dev"))
        figures = {"description": description, "worth": worth, "by_history": by_history, "settings": settings}
        return options[by_history], figures

    def _pruned(self) -> Made:
        with notes.withheld():
            model = fstlm.prune(stored(self.unpruned), size=self.recipe.size)
        return model, {"description": "The model above, cut to size"}


def shown(name: str, among: Sequence[str] = ()) -> str:
    """A file as the report names it: without its folders, which differ from machine to machine."""
    base = os.path.basename(os.path.normpath(name))
    namesakes = [other for other in among if os.path.basename(other) == base]
    return f"{base} ({namesakes.index(name) + 1})" if len(namesakes) > 1 else base
