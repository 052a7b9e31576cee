"""`tune`: a rescorer whose weights give the fewest word errors on transcribed lists."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fstlm.base import parallel, progress
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place
from fstlm.dialogue.utterances import place_of
from fstlm.rescoring import features, lattices
from fstlm.rescoring.alignment import distances, spell
from fstlm.rescoring.confusions import learn_confusions
from fstlm.rescoring.evidence import learn_evidence
from fstlm.rescoring.features import numbered
from fstlm.rescoring.fitting import Problem, posterior_scale
from fstlm.rescoring.lists import LEAST_LOG_POSTERIOR, Groups, Lists
from fstlm.rescoring.rescorer import Rescorer, as_models, as_results, check_case_of, in_batches
from fstlm.text.corpus import Corpus
from fstlm.text.turns import Turn
from fstlm.text.vocabulary import require_same_case
from fstlm.verbs.loading import as_grammar
from fstlm.wfst.network import Network

_FOLDS = 3
_SOFTENING = 0.65  # lower hypotheses say more about the words than their chance of being best suggests
_LEAST_RECOGNIZER_WEIGHT = 0.05  # on its log posterior, so that a hopeless score always loses


def tune(dev: Any, lm: Any = (), *, confusions: Any = None, grammar: Any = None) -> Rescorer:
    """Weights for the recognizer's scores, one or more models, length, and the states' grammars.

    `confusions` are transcribed lists to learn the recognizer's errors from. The models, and then the
    confusions, are used only if they lower the errors of dev turns that had no part in the weights.
    """
    turns, models = _transcribed(dev), as_models(lm)
    lessons = None if confusions is None else _transcribed(confusions)
    if len(turns) < _FOLDS:
        raise FstlmError(f"tuning needs at least {_FOLDS} turns", remedy="a few hundred give sound weights")
    if not models and lessons is None and grammar is None:
        raise FstlmError("there is nothing to tune", remedy="give --lm MODEL, or --confusions TURNS")
    check_case_of(turns, models)
    rescorer = Rescorer({"recognizer": 1.0}, tuple(models), _by_state(grammar, [*turns, *(lessons or ())]))
    with progress.task("tuning"):
        lists = Lists.of(lessons or turns)
        errors = _errors(lists.turns, lists.groups, lists.sentences)
        rescorer = replace(rescorer, scale=_SOFTENING * posterior_scale(lists.groups, lists.scores, errors))
        tuner = _Tuner(turns, rescorer)
        plain = tuner.trial(rescorer, tuner.names)
        trials = [plain]
        if lessons is not None:
            check_case_of(lessons, models)
            rescorer = _taught(rescorer, lessons)
            trials.append(tuner.trial(rescorer, [*tuner.names, *features.OF_CONFUSIONS], lessons))
        own_errors = errors = plain.problem.errors_with({"recognizer": 1.0})
        chosen = None
        for trial in trials:
            if _is_no_worse(trial.held_out_errors, errors):
                chosen, errors = trial, trial.held_out_errors
        rescorer = tuner.fitted(rescorer, chosen) if chosen else rescorer
    if chosen is None:
        progress.note("nothing clearly helps on dev, so the rescorer keeps the recognizer's order")
    elif chosen is not trials[-1]:
        progress.note("the confusions do not clearly help on dev, so they are not used")
    words = max(Corpus.of(turn.ref or "" for turn in turns).lengths.sum(), 1)
    before, after = (100 * part.sum() / words for part in (own_errors, errors))
    progress.note(f"word error on dev: {before:.2f}% before, {after:.2f}% after (cross-validated)")
    return rescorer if "confusions" in rescorer.weights else replace(rescorer, evidence=None)


def _transcribed(source: Any) -> list[Turn]:
    given = as_results(source)
    turns = [] if lattices.are_lattices(given) else [t for t in given if t.hyps and t.ref is not None]
    name = place_of([] if lattices.are_lattices(given) else given).file
    if not turns:
        remedy = "give turns that have both, or name the transcripts with --ref"
        raise FstlmError("there is no turn with hyps and a ref to learn from", Place(name), remedy)
    refs, hyps = Corpus.of(turn.ref for turn in turns[:200]), Lists.of(turns[:200]).sentences
    require_same_case({f"{name} (ref)": refs.vocabulary, f"{name} (hyps)": hyps.vocabulary})
    return turns


def _by_state(grammar: Any, turns: Sequence[Turn]) -> dict[str | None, Network]:
    """If no rule is named as a state, the whole grammar serves them all."""
    if grammar is None:
        return {}
    from fstlm.dialogue.induction import state_networks

    grammar = as_grammar(grammar)
    networks = state_networks(grammar, (turn.state for turn in turns))
    # Later turns may be in states that these lack.
    return state_networks(grammar) | networks if len(networks) > 1 else networks


def _errors(turns: Sequence[Turn], groups: Groups, sentences: Corpus) -> Array:
    refs, spelled = spell(Corpus.of(turn.ref or "" for turn in turns), sentences)
    return distances(refs.take(groups.owners), spelled)


def _taught(rescorer: Rescorer, lessons: Sequence[Turn]) -> Rescorer:
    refs = Corpus.of(turn.ref or "" for turn in lessons)
    lists = Lists.of(lessons, rescorer.scale, refs.vocabulary)
    states = tuple(sorted(set(filter(None, lists.states))))
    given = lists, refs.in_vocabulary(lists.sentences.vocabulary), states
    return replace(rescorer, confusions=learn_confusions(*given), evidence=learn_evidence(*given))


def _is_no_worse(errors: Array, others: Array) -> bool:
    """Whether the errors saved are at least their own standard error."""
    saved = others - errors
    return bool(saved.sum() >= math.sqrt(len(saved)) * saved.std())


@dataclass(frozen=True, eq=False)
class _Trial:
    """One set of features on dev."""

    problem: Problem
    sentences: Corpus
    held_out_errors: Array


class _Tuner:
    def __init__(self, turns: Sequence[Turn], rescorer: Rescorer) -> None:
        folds = _folds(turns)
        order = sorted(range(len(turns)), key=lambda row: (folds[row], turns[row].state or ""))
        self.turns, self.folds = [turns[row] for row in order], folds.take(order)
        self.rarest = list(map(features.rarest_over_unknown, rescorer.models))
        numbers = range(len(rescorer.models))
        helpful = ("grammar", *(numbered("lm", one) for one in numbers))
        self.least = {"recognizer": _LEAST_RECOGNIZER_WEIGHT} | dict.fromkeys(helpful, 0.0)
        lists = Lists.of(turns)
        ties = lists.groups.below_best(lists.scores)[lists.groups.places > 0] == 0
        optional = {
            "recognizer_lm": lists.has("lm"),
            "rank": 2 * np.count_nonzero(ties) > len(ties),  # the order says more than the scores
            "grammar": any(map(rescorer.grammar_for, set(lists.states))),
        }
        self.names = [
            "recognizer",
            *(numbered(name, one) for one in numbers for name in ("lm", "unknown")),
            "words",
            *(name for name, is_known in optional.items() if is_known),
        ]

    def trial(self, rescorer: Rescorer, names: Sequence[str], lessons: Sequence[Turn] = ()) -> _Trial:
        shares = (
            (one, batch) for one, turns in self._fair_shares(rescorer, lessons) for batch in in_batches(turns)
        )
        measured = parallel.each(lambda share: self._measure(*share, names), shares)
        sizes, corpora, values = zip(*measured)
        groups, sentences = Groups(np.concatenate(sizes)), Corpus.concatenate(corpora)
        columns = {name: np.concatenate([part[name] for part in values], dtype=float) for name in names}
        problem = Problem(groups, _errors(self.turns, groups, sentences), columns)
        return _Trial(problem, sentences, problem.held_out_errors(self.folds, self.least))

    def fitted(self, rescorer: Rescorer, trial: _Trial) -> Rescorer:
        """With weights from all of dev, relative to that of the recognizer's own score."""
        problem, weights = trial.problem, trial.problem.fit(self.least)
        unit, sharpness = weights["recognizer"] * rescorer.scale, 1.0
        if "confusions" in weights:
            totals = problem.totals(weights)
            sharpness = posterior_scale(problem.groups, totals, problem.errors)
            safety = -features.risks(problem.groups, trial.sentences, sharpness * totals)
            second = replace(problem, features={"totals": totals, "safety": safety})
            both = second.fit({"totals": _LEAST_RECOGNIZER_WEIGHT, "safety": 0.0})
            weights["risk"] = -both["safety"] / both["totals"]
        for number, rarest in enumerate(self.rarest):
            weights[numbered("unknown", number)] += rarest * weights[numbered("lm", number)]
        weights = {name: weight / unit for name, weight in weights.items() if weight} | {"recognizer": 1.0}
        return replace(rescorer, weights=weights, sharpness=sharpness * unit)

    def _fair_shares(
        self, rescorer: Rescorer, lessons: Sequence[Turn]
    ) -> Iterator[tuple[Rescorer, Sequence[Turn]]]:
        """Dev in parts, each with a rescorer that did not learn from it, or confusions would seem perfect."""
        if set(map(_identity, lessons)).isdisjoint(map(_identity, self.turns)):
            yield rescorer, self.turns
            return
        for fold in np.unique(self.folds):
            turns = [self.turns[row] for row in np.flatnonzero(self.folds == fold)]
            held_out = set(map(_identity, turns))
            if not (others := [turn for turn in lessons if _identity(turn) not in held_out]):
                raise FstlmError("the turns for the confusions are a small part of dev", remedy="give others")
            yield _taught(rescorer, others), turns

    def _measure(
        self, rescorer: Rescorer, turns: Sequence[Turn], names: Sequence[str]
    ) -> tuple[Array, Corpus, dict[str, Array]]:
        """Features with no outliers: hopeless scores are raised, and an unknown word is as the rarest."""
        candidates, values = rescorer.measure(turns, names)
        groups = candidates.groups
        log_posteriors = rescorer.scale * groups.below_best(values["recognizer"])
        values["recognizer"] = np.maximum(log_posteriors, LEAST_LOG_POSTERIOR)
        for number, rarest in enumerate(self.rarest):
            values[numbered("lm", number)] += rarest * values[numbered("unknown", number)]
        return groups.sizes, candidates.sentences, values


def _identity(turn: Turn) -> tuple[Any, ...]:
    return turn.id, turn.ref, *((hyp.text, hyp.score) for hyp in turn.hyps or ())


def _folds(turns: Sequence[Turn]) -> Array:
    """Speakers stay whole if there are enough of them. If not, runs of turns do."""
    names = dict.fromkeys(turn.speaker for turn in turns)
    speakers = {name: number for number, name in enumerate(names)}
    if len(speakers) >= 2 * _FOLDS:
        return np.array([speakers[turn.speaker] % _FOLDS for turn in turns])
    return np.arange(len(turns)) * _FOLDS // len(turns)
