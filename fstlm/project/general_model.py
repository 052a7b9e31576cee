"""The steps that make the general model. Each further source adds a model that builds on the last."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property, partial

import fstlm
from fstlm.modeling.data_selection import Selection
from fstlm.modeling.mixture import Mixture
from fstlm.modeling.vocabularies import unknown_rate
from fstlm.ngram.classes.class_model import ClassModel
from fstlm.ngram.classes.definitions import Classes
from fstlm.ngram.counts import Counts
from fstlm.ngram.model import BackoffModel
from fstlm.ngram.worth import best_worth, default_worth
from fstlm.project import notes
from fstlm.project.cache import Cache, Figures, Step, key_of
from fstlm.project.inputs import Inputs
from fstlm.project.model_steps import Made, model_of, model_step
from fstlm.text.corpus import Text
from fstlm.text.vocabulary import MARKERS, Vocabulary

TRANSCRIPTS, SELECTED = "the transcripts", "the selected sentences"
_PLAIN_WORDS = "the transcripts without classes"
_LEAST_GAIN = 0.01  # in perplexity on dev, for which a word model is worth its n-grams
_CORPUS_WORDS = (0, 300, 1000, 3000, 10_000, 30_000)
_UNTUNED_CORPUS_WORDS = 1000
_NEARLY_AS_FEW = 0.005  # more unknown words than with the largest vocabulary, as a share of dev
_UNTUNED_CORPUS_SHARE = 1 / 3  # what the TALK report found for conversations beside a grammar


def setting(name: str, value: object, chosen_by: str) -> Figures:
    """A row of the report's table of settings."""
    return {"name": name, "value": value, "chosen_by": chosen_by}


class Modeling:
    """Constructing it makes the models, or finds them in the cache. All have the same vocabulary.

    Attributes:
        models: Those for the report to compare. The last is the general model.
        unpruned: The general model before the recipe's `size` is applied.
        parts: What is mixed with the grammar's model, by the name that the report gives it.
        seed: The model of the domain before any corpus, if there are corpora.
        selection: The model of the corpora's sentences that are most like `seed`.
        words: The step that chose the vocabulary.
        trial_settings: Rows for the report, on what was tried and perhaps left out.
    """

    def __init__(self, inputs: Inputs, cache: Cache) -> None:
        self.inputs, self.recipe, self.cache = inputs, inputs.recipe, cache
        self.dev = inputs.dev.text if inputs.dev else None
        self.tuned = "dev" if self.dev else "default"
        self.models: list[Step] = []
        self.parts: dict[str, Step] = {}
        self.seed: Step | None = None
        self.selection: Step | None = None
        self.trial_settings: list[Figures] = []

        sources = inputs.of("classes", "text", "turns", "corpora", "corpus_words", "dev"), inputs.of_grammar
        self.words = cache.step("vocabulary", sources, lambda _: self._choose_words())
        self._common = key_of(self.words.figures["words"], inputs.of("order", "smoothing", "classes"))
        if inputs.grammar:
            self._add_blend("grammar", "The grammar's own n-grams, smoothed")
        if inputs.training:
            needs = self._common, inputs.of("text", "turns")
            self.parts[TRANSCRIPTS] = model_step(cache, "transcripts", needs, self._of_transcripts)
            self.models.append(self.parts[TRANSCRIPTS])
            if inputs.classes and self.dev:
                self._try_plain_words()
            if inputs.grammar:
                self._add_blend("mixed", "Grammar and transcripts, interpolated")
            elif _PLAIN_WORDS in self.parts:
                self._add_blend("mixed", "The class model and a word model, interpolated")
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

    def part_models(self) -> dict[str, BackoffModel]:
        return {label: model_of(part) for label, part in self.parts.items()}

    def blend(self, worth: float | None, parts: Mapping[str, BackoffModel]) -> Mixture:
        """The grammar's model at this worth, if there is a grammar, and the parts' models."""
        models = list(parts.values())
        if self.inputs.grammar:
            # Member weights that the transcripts have taught hold for the whole mixture.
            taught = parts.get(TRANSCRIPTS)
            classes = taught.classes if isinstance(taught, ClassModel) else self.inputs.classes
            models.insert(0, self._train(self._expected_counts, worth=worth, classes=classes))
        corpora = len(parts.keys() - {TRANSCRIPTS})
        weights = None if self.dev else _untuned_weights(len(models) - corpora, corpora)
        with notes.withheld():
            return fstlm.mixture(*models, weights=weights, dev=self.dev)

    def select(self, keep: int | None = None) -> Selection:
        """The corpora's sentences that are most like the seed: so many, or as many as serve dev best."""
        seed, order = model_of(self.seed) if self.seed else None, self.recipe.order
        with notes.withheld():
            return fstlm.select(*self.inputs.corpora, like=seed, keep=keep, dev=self.dev, order=order)

    def of_corpus(self, corpus: Text) -> BackoffModel:
        """Closed, since much of a corpus is beyond the domain's words, and would be lost to `<unk>`."""
        return self._train(corpus, closed=self.seed is not None)

    def word_model(self) -> Step:
        """The class model spelled out in words, and only then pruned: spelling out multiplies n-grams."""
        name = "pruned words" if self.recipe.size else "words"

        def make() -> Made:
            if not self.recipe.size:
                flat = model_of(self.unpruned).to_word_model()
                return flat, {"description": "What ARPA holds: the classes spelled out"}
            with notes.withheld():
                model = fstlm.prune(model_of(self.unpruned).to_word_model(), size=self.recipe.size)
            return model, {"description": "What ARPA holds: the classes spelled out, then cut to size"}

        return model_step(self.cache, name, [self.unpruned.key, self.recipe.size], make)

    def _train(
        self,
        *sources: Text | Counts,
        worth: float | None = None,
        classes: Classes | None = None,
        closed: bool = False,
    ) -> BackoffModel:
        return fstlm.train(
            *sources,
            order=self.recipe.order,
            smoothing=self.recipe.smoothing,
            vocab=self.vocabulary,
            worth=worth,
            classes=classes,
            closed=closed,
        )

    @cached_property
    def _expected_counts(self) -> Counts:
        grammar, classes = self.inputs.grammar, self.inputs.classes
        assert grammar is not None
        return fstlm.count(grammar, order=self.recipe.order, vocab=self.vocabulary, classes=classes)

    def _choose_words(self) -> Figures:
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
        model = self._train(*(sample.text for sample in self.inputs.training), classes=self.inputs.classes)
        return model, {
            "description": "What was said in training" + ", with classes" * bool(self.inputs.classes)
        }

    def _try_plain_words(self) -> None:
        """Classes generalize, and words tell a class's members apart. Both are kept if dev gains by it."""
        texts, with_classes = [sample.text for sample in self.inputs.training], self.parts[TRANSCRIPTS]
        plain = model_step(self.cache, "plain words", with_classes.key, lambda: (self._train(*texts), {}))

        def perplexity(parts: Mapping[str, BackoffModel]) -> float:
            assert self.dev is not None
            return fstlm.score(self.blend(self.recipe.worth, parts).merged(), self.dev).perplexity

        def trial() -> Figures:
            parts = self.part_models()
            without, with_words = perplexity(parts), perplexity(parts | {_PLAIN_WORDS: model_of(plain)})
            return {"helps": bool(with_words < (1 - _LEAST_GAIN) * without)}

        needs = plain.key, self.inputs.of_grammar, self.inputs.of("worth", "dev")
        if helps := self.cache.figures("plain words trial", needs, trial)["helps"]:
            self.parts[_PLAIN_WORDS] = plain
        self.trial_settings.append(
            setting("A word model beside the class model", "yes" if helps else "no", "dev")
        )

    def _add_corpora(self) -> None:
        self.seed = self.models[-1] if self.models else None
        for name, corpus in zip(self.recipe.corpora, self.inputs.corpora):
            needs: object = [self._common, name, self.inputs.digests[name], bool(self.seed)]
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
        """The mixture of all sources so far, with its free settings tuned on dev."""
        parts = self.part_models()
        worth, settings = self.recipe.worth, []
        if self.inputs.grammar:
            chosen_by = "the recipe" if worth else self.tuned
            worth = worth or default_worth(self._expected_counts)
            if chosen_by == "dev":
                worth = best_worth(lambda worth: self.blend(worth, parts).perplexity or 0, worth)
            settings.append(setting("Worth of the grammar, in sentences", round(worth), chosen_by))
        mixed = self.blend(worth, parts)
        model, by_history = mixed.merged(), False
        labels = ["the grammar", *parts] if self.inputs.grammar else list(parts)
        if len(labels) > 1:
            for label, weight in zip(labels, mixed.weights):
                settings.append(setting(f"Weight of {label}", weight, self.tuned))
            if self.dev:
                varying = mixed.merged(by_history=True)
                if fstlm.score(varying, self.dev).perplexity < fstlm.score(model, self.dev).perplexity:
                    model, by_history = varying, True
                settings.append(setting("Weights vary by history", "yes" if by_history else "no", "dev"))
        figures = {"description": description, "worth": worth, "by_history": by_history, "settings": settings}
        return model, figures

    def _pruned(self) -> Made:
        with notes.withheld():
            model = fstlm.prune(model_of(self.unpruned), size=self.recipe.size)
        return model, {"description": "The model above, cut to size"}


def _untuned_weights(own: int, corpora: int) -> list[float]:
    """For so many models of the domain, then so many of corpora. Each group divides its share equally."""
    groups = (1 - _UNTUNED_CORPUS_SHARE, own), (_UNTUNED_CORPUS_SHARE, corpora)
    return [share / count for share, count in groups for _ in range(count)]


def shown(name: str, among: Sequence[str] = ()) -> str:
    """A file as the report names it: without its folders, which differ from machine to machine."""
    base = os.path.basename(os.path.normpath(name))
    namesakes = [other for other in among if os.path.basename(other) == base]
    return f"{base} ({namesakes.index(name) + 1})" if len(namesakes) > 1 else base
