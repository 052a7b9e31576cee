"""Learning confusions from lists with references.

Each hypothesis is aligned with its reference, and counts as much as its posterior. For each pattern p,

    odds(p -> said) = weight(kind of p) * count(p should have been `said`) / (count(p was right) + prior)

so the sum over the kinds of pattern interpolates between estimates with more context and with less.
"""

from typing import NamedTuple

import numpy as np

from fstlm.base.arrays import Array, changes, group_rows, offsets_of, ranges
from fstlm.base.hashing import KeyIndex, distinct, distinct_spans
from fstlm.base.parallel import blocks
from fstlm.rescoring.alignment import Edits, spell
from fstlm.rescoring.confusions import ANY, KINDS, Confusions, Heard, PatternKeys, Spans
from fstlm.rescoring.lists import Lists, heaviest
from fstlm.rescoring.settings import CONFUSIONS, ConfusionSettings
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import UNKNOWN


class _Errors(NamedTuple):
    """Stretches of adjacent errors, a row for each."""

    heard: Spans  # of the hypotheses' tokens
    said: Spans  # of the references' tokens


def learn_confusions(
    lists: Lists, refs: Corpus, states: tuple[str, ...], settings: ConfusionSettings = CONFUSIONS
) -> Confusions:
    """From one reference for each list, in the lists' vocabulary. `states` are those that rules may name."""
    heard = Heard(lists, refs.vocabulary, states)
    all_errors = _aligned_errors(lists, refs, settings)
    errors = _learnable(all_errors, refs, settings)
    phrases, heard_phrases, said_phrases = _phrases(errors, heard.tokens, refs)

    # Each error is an event for each kind of pattern, so these arrays are (kinds * errors,).
    contexts, pattern_keys = heard.contexts(errors.heard), PatternKeys(phrases, states)
    keys = pattern_keys.of_each_kind(heard_phrases, contexts).ravel()
    event_kinds, event_errors = np.divmod(np.arange(len(keys)), max(len(contexts), 1))
    pattern_events, event_patterns = distinct(keys)
    weights = np.outer(_kind_weights(settings), heard.posteriors.take(errors.heard.starts)).ravel()

    # A rule is a pattern with a phrase that was said.
    rule_events, event_rules = group_rows(event_patterns, said_phrases.take(event_errors))
    patterns, said = event_patterns.take(rule_events), said_phrases.take(event_errors.take(rule_events))
    right_spans = _spans_without_errors(heard, all_errors.heard, settings)
    times_right = _count_matches(heard, right_spans, pattern_keys, KeyIndex.build(keys.take(pattern_events)))
    odds = np.bincount(event_rules, weights) / (times_right.take(patterns) + settings.prior_count)

    kept = heaviest(patterns, odds, settings.rules_per_pattern)
    kept = kept[odds.take(kept) >= settings.least_odds]
    opens_pattern = changes(patterns.take(kept))
    events = pattern_events.take(patterns.take(kept)[opens_pattern])
    looks, examples = KINDS.take(event_kinds.take(events), axis=0), event_errors.take(events)
    return Confusions(
        phrases,
        states,
        heard=heard_phrases.take(examples),
        contexts=np.where(looks, contexts.take(examples, axis=0), ANY).astype(np.int32),
        offsets=np.append(np.flatnonzero(opens_pattern), len(kept)),
        said=said.take(kept),
        odds=odds.take(kept).astype(np.float32),
        settings=settings,
    )


def _kind_weights(settings: ConfusionSettings) -> list[float]:
    """In the order of KINDS."""
    sides = [settings.weight_one_side] * 2
    return [settings.weight_anywhere, *sides, settings.weight_both_sides, settings.weight_in_state]


def _aligned_errors(lists: Lists, refs: Corpus, settings: ConfusionSettings) -> _Errors:
    hyps = np.flatnonzero(lists.posteriors >= settings.least_posterior)
    owners = lists.groups.owners.take(hyps)
    spelled_refs, spelled_hyps = spell(refs, lists.sentences)
    runs = Edits.between(spelled_refs.take(owners), spelled_hyps.take(hyps)).runs()
    hyp_starts = lists.sentences.offsets.take(hyps.take(runs.pairs)) + runs.hyp_starts
    ref_starts = refs.offsets.take(owners.take(runs.pairs)) + runs.ref_starts
    return _Errors(
        Spans(hyp_starts, runs.hyp_stops - runs.hyp_starts),
        Spans(ref_starts, runs.ref_stops - runs.ref_starts),
    )


def _learnable(errors: _Errors, refs: Corpus, settings: ConfusionSettings) -> _Errors:
    """Those that are short enough for a rule, and would not have it write `<unk>`."""
    heard, said = errors
    unknown_before = offsets_of(refs.tokens == UNKNOWN)
    kept = (heard.lengths <= settings.longest_heard) & (said.lengths <= settings.longest_said)
    kept &= unknown_before.take(said.starts) == unknown_before.take(said.starts + said.lengths)
    return _Errors(heard.take(kept), said.take(kept))


def _phrases(errors: _Errors, heard_tokens: Array, refs: Corpus) -> tuple[Corpus, Array, Array]:
    """The different phrases, and the number of the one heard and of the one said in each error."""
    tokens = np.concatenate([heard_tokens, refs.tokens])
    spans = Spans(
        np.concatenate([errors.heard.starts, len(heard_tokens) + errors.said.starts]),
        np.concatenate([errors.heard.lengths, errors.said.lengths]),
    )
    examples, numbers = distinct_spans(*spans.bytes_in(tokens))
    starts, lengths = spans.take(examples)
    heard, said = np.split(numbers, 2)
    return Corpus.from_words(refs.vocabulary, tokens.take(ranges(starts, lengths)), lengths), heard, said


def _spans_without_errors(heard: Heard, errors: Spans, settings: ConfusionSettings) -> Spans:
    """Those in which no word, and no gap between the words or at either end, needed an edit."""
    is_wrong = np.zeros(2 * len(heard.tokens), bool)  # at 2i the gap before token i, and at 2i + 1 the token
    is_wrong[ranges(2 * errors.starts, 2 * errors.lengths + 1)] = True
    wrong_before = offsets_of(is_wrong)
    starts, lengths = spans = heard.spans(settings)
    return spans.take(wrong_before.take(2 * starts) == wrong_before.take(2 * (starts + lengths) + 1))


def _count_matches(heard: Heard, spans: Spans, pattern_keys: PatternKeys, patterns: KeyIndex) -> Array:
    """For each pattern, the summed posterior of the spans that it matches."""
    counts = np.zeros(1 + len(patterns.keys))  # the first is for keys that are no pattern's
    for block in blocks(0, len(spans.starts)):
        matched, keys = pattern_keys.in_spans(heard, spans.take(block))
        weights = np.tile(heard.posteriors.take(matched.starts), len(KINDS))
        counts += np.bincount(patterns.find(keys.ravel()) + 1, weights, len(counts))
    return counts[1:]
