"""`rescore`, and the Rescorer: a weighted sum of features, with all that is needed to measure them."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from typing import Any

import numpy as np

from fstlm.base import parallel, progress
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError
from fstlm.dialogue.utterances import place_of
from fstlm.ngram.classes import records
from fstlm.ngram.classes.networks import network_from_record, network_record
from fstlm.ngram.model import LanguageModel
from fstlm.rescoring import features, formats, lattices
from fstlm.rescoring.candidates import Candidates
from fstlm.rescoring.confusions import Confusions
from fstlm.rescoring.evidence import Evidence
from fstlm.rescoring.explaining import explanations
from fstlm.rescoring.features import numbered
from fstlm.rescoring.lists import Lists, batches
from fstlm.text import files
from fstlm.text.corpus import Corpus
from fstlm.text.store import Record
from fstlm.text.turns import Hypothesis, Turn
from fstlm.text.vocabulary import MARKERS, UNKNOWN, require_same_case
from fstlm.verbs import stored
from fstlm.verbs.loading import as_grammar, as_model, as_source, as_turns, name_of, wrong_kind
from fstlm.wfst.lattice import Lattice
from fstlm.wfst.network import Network

_BATCH = 4_000  # hypotheses
_SHOWN = 10  # a new sentence is listed if it is among this many best
_WHOLE_SENTENCE = ("rank", "grammar", "confusions")  # features that no lattice can carry


@dataclass(frozen=True, eq=False)
class Rescorer:
    """Call it with one turn to get that turn with its `hyps` best first. `tune` makes one."""

    weights: dict[str, float]  # by feature
    models: tuple[LanguageModel, ...] = ()
    grammars: dict[str | None, Network] = field(default_factory=dict)  # by state, and whole under None
    confusions: Confusions | None = None  # in use if `confusions` has a weight
    evidence: Evidence | None = None
    scale: float = 1.0  # turns the recognizer's scores into log posteriors
    sharpness: float = 1.0  # does the same for our totals, to find the risk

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
            weights[numbered("unknown", number)] = max(weight, 0) * min(
                features.rarest_over_unknown(model), 0
            )
        return cls({name: weight for name, weight in weights.items() if weight}, tuple(models))

    @classmethod
    def from_record(cls, record: Record) -> "Rescorer":
        confusions: Any = (
            None if record["confusions"] is None else Confusions.from_record(record["confusions"])
        )
        evidence = record["evidence"]
        if evidence is not None:
            evidence = Evidence.from_record(evidence, confusions.vocabulary, confusions.states)
        models = tuple(map(stored.from_record, record["models"]))
        grammars = {state: network_from_record(network) for state, network in record["grammars"]}
        weights = {name: float(weight) for name, weight in record["weights"].items()}
        records.numbers([*weights.values()], -1e100, 1e100)
        scales = records.numbers([record["scale"], record["sharpness"]], 1e-100, 1e100).tolist()
        known = {"recognizer", "acoustic", "recognizer_lm", "rank", "words", "grammar", "risk"}
        known |= {numbered(name, number) for name in ("lm", "unknown") for number in range(len(models))}
        known |= set(features.OF_CONFUSIONS if evidence and "confusions" in weights else ())
        records.require(weights.keys() <= known and weights.keys() & {"recognizer", "acoustic"})
        records.require(not any(isinstance(model, cls) for model in models))
        records.require(not grammars or None in grammars)
        records.names([state for state in grammars if state is not None])
        return cls(weights, models, grammars, confusions, evidence, *scales)

    def to_record(self) -> Record:
        return {
            "weights": self.weights,
            "models": list(map(stored.to_record, self.models)),
            "grammars": [(state, network_record(network)) for state, network in self.grammars.items()],
            "confusions": self.confusions and self.confusions.to_record(),
            "evidence": self.evidence and self.evidence.to_record(),
            "scale": self.scale,
            "sharpness": self.sharpness,
        }

    def __repr__(self) -> str:
        return f"<Rescorer {', '.join(f'{name} {weight:.3g}' for name, weight in self.weights.items())}>"

    def describe(self) -> Record:
        parts = {"models": list(map(stored.kind_of, self.models))}
        rules = {"confusion_rules": len(self.confusions.odds)} if self.confusions else {}
        return {**parts, **rules, **{f"weight_{name}": weight for name, weight in self.weights.items()}}

    def __call__(self, turn: Turn | Mapping[str, Any], *, explain: bool = False) -> Turn:
        return self.rescore_turns(as_turns([turn]), explain)[0]

    @property
    def states(self) -> tuple[str, ...]:
        """Those that have a model of their own."""
        return tuple(dict.fromkeys(state for model in self.models for state in getattr(model, "states", ())))

    def prepare(self) -> "Rescorer":
        """Do now what the first turn in each state would wait for, such as mixing that state's model."""
        for state in dict.fromkeys([None, *self.grammars, *self.states]):
            self(Turn("", state=state, hyps=[Hypothesis(MARKERS[UNKNOWN], 0.0, 0.0, 0.0)]))
        return self

    def rescore_turns(self, turns: Sequence[Turn], explain: bool = False, grammar: Any = None) -> list[Turn]:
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
        if self.grammars:
            from fstlm.dialogue.induction import network_for

            return network_for(self.grammars, state)
        own = (model.grammar_for(state) for model in self.models if hasattr(model, "grammar_for"))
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

    def _ranked(self, turns: Sequence[Turn], explain: bool, grammar: Any) -> Iterator[list[Hypothesis]]:
        candidates, values = self.measure(turns, self.weights)
        groups, sentences, is_new = candidates.groups, candidates.sentences, candidates.is_new
        parts = {name: weight * values[name] for name, weight in self.weights.items() if name != "risk"}
        totals = np.sum(list(parts.values()), axis=0)
        if "risk" in self.weights:
            parts["risk"] = self.weights["risk"] * features.risks(groups, sentences, self.sharpness * totals)
            totals += parts["risk"]
        rows = groups.ranked(totals)
        rows = rows[(groups.places < _SHOWN) | ~is_new.take(rows)]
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


def rescore(
    nbest: Any,
    rescorer: Any = None,
    *,
    lm: Any = (),
    lm_weight: float | Sequence[float] = (),
    word_bonus: float = 0.0,
    replace_lm: bool = False,
    explain: bool = False,
    grammar: Any = None,
    count: int = lattices.NBEST,
    as_lattices: bool = False,
) -> list[Any]:
    """Turns with their `hyps` best first, by a tuned rescorer or by any models with given weights.

    `score` becomes the new total, and `recognizer_score` keeps the old. A lattice gives a turn of its
    `count` best sentences, or with `as_lattices` a lattice again. `replace_lm` starts from the acoustic
    score alone. `explain` adds each score by feature and each parse, by the `grammar` if there is one.
    """
    models, lm_weights = as_models(lm), np.atleast_1d(lm_weight).tolist()
    if rescorer is None:
        rescorer = Rescorer.untuned(models, lm_weights, word_bonus, replace_lm)
    elif models or lm_weights or word_bonus or replace_lm:
        raise FstlmError("a rescorer has its own models and weights", remedy="give either --with or --lm")
    elif not isinstance(rescorer := as_source(rescorer), Rescorer):
        raise wrong_kind(rescorer, "a rescorer", "fstlm tune makes one, and a model goes after --lm")
    given = as_results(nbest)
    check_case_of(given, rescorer.models)
    if not rescorer.models and rescorer.weights == lattices.OWN_WEIGHTS:
        progress.note("the scores are the recognizer's own; --lm or a tuned rescorer adds a model's")
    if as_lattices:
        if given and not lattices.are_lattices(given):
            raise FstlmError("only lattices can be written as lattices", remedy="write turns")
        return rescorer.rescore_lattices(given)
    turns = rescorer.lists_of(given, count) if lattices.are_lattices(given) else given
    if turns and rescorer.states and not any(turn.state for turn in turns):
        progress.note("no turn has a state, so the general model is used; fstlm states --apply labels turns")
    grammar = None if grammar is None else as_grammar(grammar)
    return rescorer.rescore_turns(turns, explain or grammar is not None, grammar)


def as_models(source: Any) -> list[LanguageModel]:
    return list(map(as_model, source if isinstance(source, list | tuple) else [source]))


def as_results(source: Any) -> list[Any]:
    """Turns or lattices."""
    source = formats.read(source) if isinstance(source, files.PATH_TYPES) else source
    return list(source) if lattices.are_lattices(source) else as_turns(source)


def check_case_of(results: Sequence[Any], models: Sequence[LanguageModel]) -> None:
    if lattices.are_lattices(results):
        heard = {results[0].network.name: results[0].network.vocabulary}
    else:
        texts = [hyp.text for turn in results[:200] for hyp in turn.hyps or ()]
        heard = {place_of(results).file: Corpus.of(texts).vocabulary}
    require_same_case(heard | {name_of(model): model.vocabulary for model in models})
