"""Tuning a rescorer for the fewest word errors on transcribed lists.

1. Find the scale that makes the recognizer's scores log posteriors.
2. Measure dev with the models' features, and again with the confusions' too.
3. Cross-validate each set of features, and keep the larger only if it clearly helps.
4. Fit that set's weights on all of dev, and then the weight of the risk.
"""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fstlm.base import parallel, progress
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError
from fstlm.dialogue.utterances import place_of
from fstlm.grammar.tree import Grammar
from fstlm.modeling.folds import speaker_folds
from fstlm.ngram.protocol import LanguageModel
from fstlm.rescoring import features
from fstlm.rescoring.alignment import distances, spell
from fstlm.rescoring.alternatives import MarkedText, nearest_pair
from fstlm.rescoring.confusion_learning import learn_confusions
from fstlm.rescoring.evidence import learn_evidence
from fstlm.rescoring.features import numbered
from fstlm.rescoring.fitting import Problem, posterior_scale
from fstlm.rescoring.lists import LEAST_LOG_POSTERIOR, Groups, Lists
from fstlm.rescoring.pairing import first_text
from fstlm.rescoring.rescorer import Rescorer, check_case_of, in_batches
from fstlm.rescoring.settings import TUNING
from fstlm.rescoring.units import in_units
from fstlm.text.corpus import Corpus
from fstlm.text.turns import Turn
from fstlm.text.vocabulary import require_same_case
from fstlm.wfst.network import Network


def tune_rescorer(
    dev: Sequence[Turn],
    models: Sequence[LanguageModel] = (),
    training: Sequence[Turn] | None = None,
    grammar: Grammar | Network | None = None,
) -> Rescorer:
    """Weights from `dev`, and confusions from `training`. See `fstlm.tune`."""
    dev, training = _transcribed(dev), [] if training is None else _transcribed(training)
    if len(dev) < TUNING.folds:
        cause = f"tuning needs at least {TUNING.folds} turns"
        raise FstlmError(cause, remedy="a few hundred give sound weights")
    if not models and not training and grammar is None:
        raise FstlmError("there is nothing to tune", remedy="give --lm MODEL, or --confusions TURNS")
    for turns in filter(None, (dev, training)):
        check_case_of(turns, models)
    grammars = _by_state(grammar, [*dev, *training])
    with progress.task("tuning"):
        rescorer = Rescorer({"recognizer": 1.0}, tuple(models), grammars, scale=_scale(training or dev))
        tuner = _Tuner(dev, rescorer)
        trials = [tuner.trial(rescorer, tuner.names)]
        if training:
            rescorer = _with_confusions(rescorer, training)
            trials.append(tuner.trial(rescorer, [*tuner.names, *features.OF_CONFUSIONS], training))
        own_errors = trials[0].problem.errors_with({"recognizer": 1.0})
        chosen = _best_trial(trials, own_errors)
        rescorer = tuner.fitted(rescorer, chosen) if chosen else rescorer
    if chosen is None:
        progress.note("nothing clearly helps on dev, so the rescorer keeps the recognizer's order")
    elif chosen is not trials[-1]:
        progress.note("the confusions do not clearly help on dev, so they are not used")
    words = max(in_units(_references(dev)).lengths.sum(), 1)
    errors = chosen.held_out_errors if chosen else own_errors
    before, after = 100 * own_errors.sum() / words, 100 * errors.sum() / words
    progress.note(f"word error on dev: {before:.2f}% before, {after:.2f}% after (cross-validated)")
    return rescorer if "confusions" in rescorer.weights else replace(rescorer, evidence=None)


def _transcribed(given: Sequence[Turn]) -> list[Turn]:
    """The turns that have hypotheses and a reference. Of its alternatives, the nearest counts."""
    turns = [
        replace(turn, ref=nearest_pair(turn.ref, first_text(turn)).ref)
        if isinstance(turn.ref, MarkedText)
        else turn
        for turn in given
        if turn.hyps and turn.ref is not None
    ]
    place = place_of(given)
    if not turns:
        remedy = "give turns that have both, or name the transcripts with --ref"
        raise FstlmError("there is no turn with hyps and a ref to learn from", place, remedy)
    if unused := len(given) - len(turns):
        progress.note(f"{place}: {unused:,} of the turns lack hyps or a ref, and are left out")
    refs, hyps = _references(turns[:200]), Lists.of(turns[:200]).sentences
    require_same_case({f"{place} (ref)": refs.vocabulary, f"{place} (hyps)": hyps.vocabulary})
    return turns


def _references(turns: Sequence[Turn]) -> Corpus:
    return Corpus.of(turn.ref or "" for turn in turns)


def _by_state(grammar: Grammar | Network | None, turns: Sequence[Turn]) -> dict[str | None, Network]:
    """If no rule is named as a state, the whole grammar serves them all."""
    if grammar is None:
        return {}
    from fstlm.dialogue.induction import state_networks

    networks = state_networks(grammar, (turn.state for turn in turns))
    # Later turns may be in states that these lack.
    return state_networks(grammar) | networks if len(networks) > 1 else networks


def _errors(turns: Sequence[Turn], groups: Groups, sentences: Corpus) -> Array:
    """Of each sentence against its turn's reference, counted as `wer` counts them."""
    refs, spelled = spell(in_units(_references(turns)), in_units(sentences))
    return distances(refs.take(groups.owners), spelled)


def _scale(turns: Sequence[Turn]) -> float:
    lists = Lists.of(turns)
    errors = _errors(turns, lists.groups, lists.sentences)
    return TUNING.softening * posterior_scale(lists.groups, lists.scores, errors)


def _with_confusions(rescorer: Rescorer, training: Sequence[Turn]) -> Rescorer:
    refs = _references(training)
    lists = Lists.of(training, rescorer.scale, refs.vocabulary)
    states = tuple(sorted(set(filter(None, lists.states))))
    given = lists, refs.in_vocabulary(lists.sentences.vocabulary), states
    return replace(rescorer, confusions=learn_confusions(*given), evidence=learn_evidence(*given))


@dataclass(frozen=True, eq=False)
class _Trial:
    """One set of features on dev."""

    problem: Problem
    sentences: Corpus  # the candidates
    held_out_errors: Array  # of each turn, under weights from the other folds


def _best_trial(trials: Sequence[_Trial], own_errors: Array) -> _Trial | None:
    """By the one-standard-error rule: a trial must save that many errors over the best simpler one."""
    chosen, errors = None, own_errors
    for trial in trials:
        saved = errors - trial.held_out_errors
        if saved.sum() >= math.sqrt(len(saved)) * saved.std():
            chosen, errors = trial, trial.held_out_errors
    return chosen


class _Tuner:
    """Dev in its folds, with the features that it can support before any confusions."""

    def __init__(self, dev: Sequence[Turn], rescorer: Rescorer) -> None:
        folds = speaker_folds([turn.speaker for turn in dev], TUNING.folds)
        order = sorted(range(len(dev)), key=lambda row: (folds[row], dev[row].state or ""))
        self.turns, self.folds = [dev[row] for row in order], folds.take(order)
        self.rarest = list(map(features.rarest_over_unknown, rescorer.models))
        self.names = _feature_names(dev, rescorer)
        never_negative = ["grammar", *(numbered("lm", number) for number in range(len(rescorer.models)))]
        self.least = {"recognizer": TUNING.least_recognizer_weight} | dict.fromkeys(never_negative, 0.0)

    def trial(self, rescorer: Rescorer, names: Sequence[str], training: Sequence[Turn] = ()) -> _Trial:
        parts = self._held_out_parts(rescorer, training)
        jobs = ((one, batch) for one, turns in parts for batch in in_batches(turns))
        sizes, corpora, values = zip(*parallel.each(lambda job: self._measure(*job, names), jobs))
        groups, sentences = Groups(np.concatenate(sizes)), Corpus.concatenate(corpora)
        columns = {name: np.concatenate([part[name] for part in values], dtype=float) for name in names}
        problem = Problem(groups, _errors(self.turns, groups, sentences), columns)
        return _Trial(problem, sentences, problem.held_out_errors(self.folds, self.least))

    def fitted(self, rescorer: Rescorer, trial: _Trial) -> Rescorer:
        """With weights from all of dev, relative to that of the recognizer's own score."""
        weights, sharpness = trial.problem.fit(self.least), 1.0
        if "confusions" in weights:
            weights["risk"], sharpness = _fit_risk(trial, weights, rescorer.settings.contenders)
        for number, rarest in enumerate(self.rarest):  # `_measure` had put this part in the model's feature
            weights[numbered("unknown", number)] += rarest * weights[numbered("lm", number)]
        unit = weights["recognizer"] * rescorer.scale
        weights = {name: weight / unit for name, weight in weights.items() if weight} | {"recognizer": 1.0}
        return replace(rescorer, weights=weights, sharpness=sharpness * unit)

    def _held_out_parts(
        self, rescorer: Rescorer, training: Sequence[Turn]
    ) -> Iterator[tuple[Rescorer, Sequence[Turn]]]:
        """Dev in parts, each with a rescorer that did not learn from it, or confusions would seem perfect."""
        if set(map(_identity, training)).isdisjoint(map(_identity, self.turns)):
            yield rescorer, self.turns
            return
        for fold in np.unique(self.folds):
            turns = [self.turns[row] for row in np.flatnonzero(self.folds == fold)]
            held_out = set(map(_identity, turns))
            if not (others := [turn for turn in training if _identity(turn) not in held_out]):
                raise FstlmError("the turns for the confusions are a small part of dev", remedy="give others")
            yield _with_confusions(rescorer, others), turns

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


def _feature_names(dev: Sequence[Turn], rescorer: Rescorer) -> list[str]:
    lists = Lists.of(dev)
    ties = lists.groups.below_best(lists.scores)[lists.groups.places > 0] == 0
    names = ["recognizer", *features.of_models(len(rescorer.models)), "words"]
    if lists.has("lm"):
        names.append("recognizer_lm")
    if 2 * np.count_nonzero(ties) > len(ties):  # the order says more than the scores
        names.append("rank")
    if any(map(rescorer.grammar_for, set(lists.states))):
        names.append("grammar")
    return names


def _fit_risk(trial: _Trial, weights: dict[str, float], contenders: int) -> tuple[float, float]:
    """The risk's weight, and the sharpness. The risk depends on the other weights, so it is fitted last."""
    problem = trial.problem
    totals = problem.totals(weights)
    sharpness = posterior_scale(problem.groups, totals, problem.errors)
    safety = -features.risks(problem.groups, trial.sentences, sharpness * totals, contenders)
    second = replace(problem, features={"totals": totals, "safety": safety})
    both = second.fit({"totals": TUNING.least_recognizer_weight, "safety": 0.0})
    return -both["safety"] / both["totals"], sharpness


def _identity(turn: Turn) -> Hashable:
    return turn.id, turn.ref, *((hyp.text, hyp.score) for hyp in turn.hyps or ())
