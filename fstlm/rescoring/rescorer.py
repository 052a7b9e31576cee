"""The Rescorer: a log-linear model over a recognizer's results, with all that its features need."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from typing import ClassVar

import numpy as np

from fstlm.base import parallel, progress
from fstlm.base.arrays import Array
from fstlm.base.errors import Finding, FstlmError, Place
from fstlm.dialogue.state_model import StateModel
from fstlm.dialogue.utterances import place_of
from fstlm.grammar.tree import Grammar
from fstlm.ngram.classes.class_model import ClassModel
from fstlm.ngram.classes.member_networks import network_from_record, network_record
from fstlm.ngram.model import Model
from fstlm.ngram.protocol import LanguageModel
from fstlm.rescoring import features, lattices
from fstlm.rescoring.candidates import Candidates
from fstlm.rescoring.confusions import Confusions
from fstlm.rescoring.evidence import Evidence
from fstlm.rescoring.explaining import explanations
from fstlm.rescoring.features import numbered
from fstlm.rescoring.lists import Lists, batches
from fstlm.rescoring.settings import RANKING, RankingSettings
from fstlm.text import store
from fstlm.text.corpus import Corpus
from fstlm.text.store import Record, checks
from fstlm.text.turns import Hypothesis, Turn
from fstlm.text.vocabulary import MARKERS, UNKNOWN, Vocabulary, require_same_case
from fstlm.wfst.lattice import Lattice
from fstlm.wfst.network import Network

_BATCH = 4_000  # hypotheses
_STORED_MODELS: tuple[type[Model | ClassModel | StateModel], ...] = (Model, ClassModel, StateModel)
_WHOLE_SENTENCE = ("rank", "grammar", "confusions")  # features that no lattice can carry


@dataclass(frozen=True, eq=False)
class Rescorer:
    """A sentence's total is the sum of its features times their weights. `fstlm.tune` makes one.

    Example:
        >>> shorter_first = fstlm.Rescorer({"recognizer": 1, "words": -1})
        >>> shorter_first({"hyps": ["uh yes", "yes"]}).hyps[0].text
        'yes'
    """

    kind: ClassVar[str] = "rescorer"

    weights: dict[str, float]  # by feature
    models: tuple[LanguageModel, ...] = ()
    grammars: dict[str | None, Network] = field(default_factory=dict)  # by state, and whole under None
    confusions: Confusions | None = None  # in use if `confusions` has a weight
    evidence: Evidence | None = None
    scale: float = 1.0  # turns the recognizer's scores into log posteriors
    sharpness: float = 1.0  # does the same for our totals, to find the risk
    settings: RankingSettings = RANKING
    name: str = field(default="<rescorer>", kw_only=True)  # the file, for messages

    @classmethod
    def untuned(
        cls,
        models: Sequence[LanguageModel],
        lm_weights: Sequence[float] = (),
        word_bonus: float = 0.0,
        replace_lm: bool = False,
    ) -> "Rescorer":
        """Adds each model's weighted ln probability, with no unknown word likelier than the rarest known."""
        if len(lm_weights) not in (0, len(models)):
            cause = f"the number of weights, {len(lm_weights)}, is not that of the models, {len(models)}"
            raise FstlmError(cause, remedy="give one --lm-weight for each --lm")
        if not all(abs(weight) < 1e9 for weight in (*lm_weights, word_bonus)):
            raise FstlmError("a weight must be a number of ordinary size")
        weights = {"acoustic" if replace_lm else "recognizer": 1.0, "words": float(word_bonus)}
        for number, (model, weight) in enumerate(zip(models, lm_weights or [1.0] * len(models))):
            weights[numbered("lm", number)] = float(weight)
            # A model that is being taken out of the scores put no such penalty in.
            penalty = min(features.rarest_over_unknown(model), 0) if weight > 0 else 0
            weights[numbered("unknown", number)] = weight * penalty
        return cls({name: weight for name, weight in weights.items() if weight}, tuple(models))

    @classmethod
    def from_record(cls, record: Record) -> "Rescorer":
        confusions = evidence = None
        if record["confusions"] is not None:
            confusions = Confusions.from_record(record["confusions"])
            if record["evidence"] is not None:
                evidence = Evidence.from_record(record["evidence"], confusions.vocabulary, confusions.states)
        models = tuple(store.restore(model, *_STORED_MODELS) for model in record["models"])
        grammars = {state: network_from_record(network) for state, network in record["grammars"]}
        checks.require(not grammars or None in grammars)
        checks.names([state for state in grammars if state is not None])

        weights = {name: float(weight) for name, weight in record["weights"].items()}
        checks.numbers([*weights.values()], -1e100, 1e100)
        known = {"recognizer", "acoustic", "recognizer_lm", "rank", "words", "grammar", "risk"}
        known.update(features.of_models(len(models)))
        known.update(features.OF_CONFUSIONS if evidence and "confusions" in weights else ())
        checks.require(weights.keys() <= known and weights.keys() & {"recognizer", "acoustic"})
        scale, sharpness = checks.numbers([record["scale"], record["sharpness"]], 1e-100, 1e100).tolist()
        settings = RankingSettings.from_record(record["settings"])
        return cls(weights, models, grammars, confusions, evidence, scale, sharpness, settings)

    def to_record(self) -> Record:
        return {
            "weights": self.weights,
            "models": list(map(_model_record, self.models)),
            "grammars": [(state, network_record(network)) for state, network in self.grammars.items()],
            "confusions": self.confusions and self.confusions.to_record(),
            "evidence": self.evidence and self.evidence.to_record(),
            "scale": self.scale,
            "sharpness": self.sharpness,
            "settings": self.settings.to_record(),
        }

    def __repr__(self) -> str:
        return f"<Rescorer {', '.join(f'{name} {weight:.3g}' for name, weight in self.weights.items())}>"

    def describe(self) -> Record:
        """Figures for `info`."""
        parts = {"models": [model.kind for model in self.models]}
        rules = {"confusion_rules": len(self.confusions.odds)} if self.confusions else {}
        return {**parts, **rules, **{f"weight_{name}": weight for name, weight in self.weights.items()}}

    def check(self) -> list[Finding]:
        """What is wrong with any model inside it."""
        return [
            Finding(severity, FstlmError(f"in model {number}: {found.cause}", Place(self.name), found.remedy))
            for number, model in enumerate(self.models, 1)
            for severity, found in model.check()
        ]

    def respelled(self, spoken: Callable[[str], str]) -> "Rescorer":
        """Itself, if `spoken` changes none of its words. Its weights would not hold for other spellings."""
        learned = [self.confusions.vocabulary] if self.confusions else []
        for vocabulary in (*self.vocabularies, *learned):
            words = "\n".join(vocabulary.words[len(MARKERS) :])
            if spoken(words) != words:
                cause = "--lower or --strip-punctuation would change words that it was tuned on"
                raise FstlmError(cause, Place(self.name), "leave that out, or tune again with it")
        return self

    def __call__(self, turn: Turn | Mapping[str, object], *, explain: bool = False) -> Turn:
        """One live turn, with its `hyps` best first. Nothing is kept from one call to the next.

        Args:
            turn: A Turn, or a dictionary with the fields of one. Only `hyps` and `state` are looked at.
            explain: Add each score by feature, and each parse.
        """
        return self.rescore_turns([turn if isinstance(turn, Turn) else Turn.from_json(turn)], explain)[0]

    @property
    def states(self) -> tuple[str, ...]:
        """Those that have a model of their own."""
        return tuple(dict.fromkeys(state for model in self.models for state in model.states))

    @property
    def vocabularies(self) -> tuple[Vocabulary, ...]:
        """The words that its models and grammars say."""
        spoken = (model.spoken_vocabulary for model in self.models)
        return (*spoken, *(network.vocabulary for network in self.grammars.values()))

    def prepare(self) -> "Rescorer":
        """Do now what the first turn in each state would wait for, such as mixing that state's model."""
        for state in dict.fromkeys([None, *self.grammars, *self.states]):
            self(Turn("", state=state, hyps=[Hypothesis(MARKERS[UNKNOWN], 0.0, 0.0, 0.0)]))
        return self

    def rescore_turns(
        self, turns: Sequence[Turn], explain: bool = False, grammar: Grammar | Network | None = None
    ) -> list[Turn]:
        """New turns in the same order. A `grammar` gives the parses, in place of the states' own."""
        # With each state's turns together, a batch needs few models and grammars.
        rows = sorted(
            (row for row, turn in enumerate(turns) if turn.hyps), key=lambda row: turns[row].state or ""
        )
        parts = in_batches([turns[row] for row in rows])
        ranked = parallel.stream(lambda part: self._ranked(part, explain, grammar), parts)
        results = list(turns)
        with progress.task("rescoring", len(rows)) as advance:
            for row, hyps in zip(rows, chain.from_iterable(ranked)):
                results[row] = replace(turns[row], hyps=hyps)
                advance(1)
        return results

    def rescore_lattices(self, given: Sequence[Lattice]) -> list[Lattice]:
        """The same paths and acoustic costs, with the rest of each new total in the graph costs."""
        if lost := [name for name in _WHOLE_SENTENCE if name in self.weights]:
            cause = f"this rescorer weighs {' and '.join(lost)}, which a lattice cannot hold"
            raise FstlmError(cause, remedy="write turns, or tune with models alone")
        return lattices.reweighted(given, self.models, self.weights)

    def lists_of(self, given: Sequence[Lattice], count: int) -> list[Turn]:
        """The best sentences under our models; or the recognizer's own, which are what confusions mend."""
        if "confusions" in self.weights:
            return lattices.best_turns(given, count)
        return lattices.best_turns(given, count, self.models, self.weights)

    def grammar_for(self, state: str | None) -> Network | None:
        """The state's part of the grammar that tuning was given, or else a model's own for it."""
        if self.grammars:
            from fstlm.dialogue.induction import network_for

            return network_for(self.grammars, state)
        own = (model.grammar_for(state) for model in self.models)
        return next(filter(None, own), None)

    def measure(self, turns: Sequence[Turn], names: Collection[str]) -> tuple[Candidates, dict[str, Array]]:
        """The candidates of turns that have hypotheses, and their features, the named ones among them."""
        confusions = self.confusions if "confusions" in names else None
        lists = Lists.of(turns, self.scale, confusions.vocabulary if confusions else None)
        candidates = Candidates.of(lists, confusions)
        own = {"recognizer": lists.scores, "rank": np.log1p(lists.groups.places)}
        if "acoustic" in names:
            own["acoustic"] = lists.part("am")
        if "recognizer_lm" in names:
            own["recognizer_lm"] = lists.near_best(lists.part("lm"))
        values = {name: scores.take(candidates.sources) for name, scores in own.items()}
        values |= features.of_sentences(
            candidates, self.models, self.grammar_for if "grammar" in names else None
        )
        if confusions and self.evidence:
            values |= {"confusions": candidates.log_shares, "rewritten": candidates.is_new}
            values["heard"], values["said"] = self.evidence.support(candidates)
        return candidates, values

    def _weighted(self, candidates: Candidates, values: dict[str, Array]) -> dict[str, Array]:
        """Each feature times its weight. The risk is taken under the posteriors that the others give."""
        parts = {name: weight * values[name] for name, weight in self.weights.items() if name != "risk"}
        if "risk" in self.weights:
            log_posteriors = self.sharpness * np.sum(list(parts.values()), axis=0)
            contenders = self.settings.contenders
            risks = features.risks(candidates.groups, candidates.sentences, log_posteriors, contenders)
            parts["risk"] = self.weights["risk"] * risks
        return parts

    def _ranked(
        self, turns: Sequence[Turn], explain: bool, grammar: Grammar | Network | None
    ) -> Iterator[list[Hypothesis]]:
        """Each turn's hypotheses and its best new sentences, best first."""
        candidates, values = self.measure(turns, self.weights)
        groups, sentences, is_new = candidates.groups, candidates.sentences, candidates.is_new
        parts = self._weighted(candidates, values)
        totals = np.sum(list(parts.values()), axis=0)
        rows = groups.ranked(totals)
        rows = rows[(groups.places < self.settings.shown) | ~is_new.take(rows)]
        given = [hyp for turn in turns for hyp in turn.hyps or ()]
        new_texts = iter(sentences.take(rows[is_new.take(rows)]) if is_new.any() else ())
        columns = (candidates.sources.take(rows), totals.take(rows), is_new.take(rows))
        hyps = [
            _rescored(given[source], round(total, 6), next(new_texts) if new else None)
            for source, total, new in zip(*(column.tolist() for column in columns))
        ]
        if explain:
            grammar_for = self.grammar_for if grammar is None else lambda state: grammar
            for hyp, more in zip(hyps, explanations(candidates, rows, parts, self.models, grammar_for)):
                hyp.extra |= more
        bounds = groups.owners.take(rows).searchsorted(np.arange(len(turns) + 1)).tolist()
        return (hyps[first:stop] for first, stop in pairwise(bounds))


def in_batches(turns: Sequence[Turn]) -> list[Sequence[Turn]]:
    return batches(turns, [len(turn.hyps or ()) for turn in turns], _BATCH)


def _rescored(source: Hypothesis, total: float, new_text: str | None) -> Hypothesis:
    if new_text is not None:
        return Hypothesis(new_text, total, extra={"rewritten_from": source.text})
    own = source.score if source.score > -math.inf else None  # JSON has no infinity
    return Hypothesis(source.text, total, source.am, source.lm, {"recognizer_score": own, **source.extra})


def _model_record(model: LanguageModel) -> Record:
    if not isinstance(model, _STORED_MODELS):
        cause = f"a .fstlm file holds no code, so it cannot hold a model of the class {type(model).__name__}"
        raise FstlmError(cause, remedy="pickle the rescorer, or tune it each time the program starts")
    return store.record_of(model)


def check_case_of(turns: Sequence[Turn], models: Sequence[LanguageModel]) -> None:
    """Stop if the first hypotheses are in capitals and a model is not, or the other way around."""
    heard = Corpus.of(hyp.text for turn in turns[:200] for hyp in turn.hyps or ()).vocabulary
    require_same_case({place_of(turns).file: heard} | {model.name: model.vocabulary for model in models})
