"""Choosing one reading of a text: from the left, the longest member; of equally long ones, the likeliest."""

import numpy as np

from fstlm.base.arrays import Array, changes, offsets_of, ranges
from fstlm.ngram.classes.lexicon import BATCH, Lexicon, Matches, ids_in
from fstlm.text.corpus import Corpus
from fstlm.text.vocabulary import Vocabulary
from fstlm.wfst.forward import in_batches
from fstlm.wfst.graph import merge_rows


def find_members(lexicon: Lexicon, corpus: Corpus) -> Matches:
    """Members that do not overlap, in order. A tie in probability goes to the first class."""

    def of_batch(batch: Corpus) -> tuple[Matches, int]:
        return _leftmost(_longest(lexicon.matches(batch.tokens, len(batch) > 1))), len(batch.tokens)

    known = Corpus(lexicon.vocabulary, ids_in(lexicon.vocabulary, corpus))
    batches, sizes = zip(*(list(in_batches(of_batch, known, BATCH)) or [of_batch(known)]))
    moved = [
        batch._replace(starts=batch.starts + first, stops=batch.stops + first)
        for batch, first in zip(batches, offsets_of(np.array(sizes)))
    ]
    return Matches(*map(np.concatenate, zip(*moved)))


def with_tokens(corpus: Corpus, members: Matches, tokens: tuple[str, ...]) -> Corpus:
    """Each member replaced by its class's token. The vocabulary keeps every word, and gains every token."""
    vocabulary, (ids, _) = Vocabulary.merge([corpus.vocabulary, Vocabulary.of(tokens)])
    words = ids.take(corpus.tokens)
    words[members.starts] = vocabulary.ids(tokens).take(members.classes)
    return Corpus(
        vocabulary, np.delete(words, ranges(members.starts + 1, members.stops - members.starts - 1))
    )


def _longest(matches: Matches) -> Matches:
    whole = matches.take(np.flatnonzero(matches.is_whole))
    costs, starts, stops, classes = merge_rows(whole.costs, whole.starts, whole.stops, whole.classes)
    order = np.lexsort((costs.round(9), -stops, starts))
    return Matches(starts, stops, classes, costs, np.ones(len(order), bool)).take(order[changes(starts)])


def _leftmost(matches: Matches) -> Matches:
    """Follow each match to the first one after it. Doubling the jump covers the chain in few rounds."""
    count = len(matches.starts)
    jumps: Array = np.append(matches.starts.searchsorted(matches.stops), count)
    # A match that no earlier one reaches into is surely on the chain.
    taken = np.ones(count + 1, bool)
    taken[1:count] = np.maximum.accumulate(matches.stops)[:-1] <= matches.starts[1:]
    while not taken[reached := jumps[taken]].all():
        taken[reached], jumps = True, jumps.take(jumps)
    return matches.take(np.flatnonzero(taken[:count]))
