"""A joint-sequence model: an n-gram over graphones, which guesses the phones of words that it has not seen.

The n-gram is a backoff WFST from letters to phones, since each graphone is a letter with its phones. A guess
is a best path of its composition with the word, which is built on the fly, with backoff as failure.
"""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fstlm.base import parallel, progress
from fstlm.base.arrays import Array, changes, offsets_of, ranges
from fstlm.lexicon.pronouncing_alignment import Entry, aligned, graphone_parts
from fstlm.ngram.counting import count
from fstlm.ngram.estimation import estimate
from fstlm.ngram.model import Model
from fstlm.text.vocabulary import END, MARKERS


class GuessSettings(NamedTuple):
    """Chosen on the dev words of scripts/reproduce/pronouncing.py."""

    order: int = 8  # 25.8% are wrong, and 25.9% at order 6
    beam: int = 20  # paths that are kept for a word after each letter
    log10_beam: float = 4  # how far behind the best they may be; at 5, the errors are the same
    most_letters: int = 200  # of a word that is guessed


GUESSING = GuessSettings()
_BATCH = 500  # words that are searched together


def learn(entries: Sequence[Entry]) -> Model:
    """A Kneser-Ney model of the entries' graphones, which reads words from their last letter to their first.

    That direction gets 25.8% of the dev words wrong, and the other 26.1%.
    """
    backward = [(word[::-1], " ".join(phones.split()[::-1])) for word, phones in entries]
    return estimate(count([aligned(backward)], GUESSING.order), closed=True)


class Guesser:
    """Guesses pronunciations with a model from `learn`."""

    def __init__(self, model: Model) -> None:
        self.model = model
        parts = list(map(graphone_parts, model.vocabulary.words[len(MARKERS) :]))
        self._phones = [""] * len(MARKERS) + [" ".join(phones[::-1]) for _, phones in parts]
        # Ids follow byte order, so the graphones of one letter are a range: its first id, and its size.
        self._graphones: dict[str, tuple[int, int]] = {}
        for graphone, (letter, _) in enumerate(parts, len(MARKERS)):
            first, size = self._graphones.get(letter, (graphone, 0))
            self._graphones[letter] = first, size + 1

    def guess(self, words: Sequence[str], nbest: int = 1) -> list[list[str]]:
        """Up to `nbest` pronunciations of each lower-case word, likeliest first.

        A letter that the model lacks is read without its accent. If it lacks that too, the word gets none.
        """
        spellings = list(map(self._spelling, words))
        batches = [spellings[start : start + _BATCH] for start in range(0, len(words), _BATCH)]
        guesses: list[list[str]] = []
        with progress.task("guessing pronunciations", len(words)) as advance:
            for found in parallel.stream(lambda batch: self._search(batch, nbest), batches):
                guesses += found
                advance(len(found))
        return guesses

    def _spelling(self, word: str) -> str:
        """In the model's letters, or empty. Marks that it lacks, such as an apostrophe, are passed over."""
        letters = "".join(
            letter if letter in self._graphones else unicodedata.normalize("NFKD", letter.casefold())
            for letter in word
        )
        is_readable = not any(letter.isalnum() for letter in set(letters) - self._graphones.keys())
        if not is_readable or len(letters) > GUESSING.most_letters:
            return ""
        return "".join(filter(self._graphones.__contains__, letters))

    def _search(self, spellings: list[str], nbest: int) -> list[list[str]]:
        """A beam search in which all the words advance together. Paths with the same phones add up."""
        lengths = np.fromiter(map(len, spellings), np.int64)
        # Each word is its letters' ranges of graphones, from the last letter on, and then END alone.
        steps = [one for word in spellings for one in (*map(self._graphones.get, word[::-1]), (END, 1))]
        (firsts, sizes), starts = np.array(steps).T, offsets_of(lengths + 1)
        totals: list[dict[str, float]] = [{} for _ in spellings]

        owners = np.flatnonzero(lengths)
        states, log10_probs = np.full(len(owners), self.model.start), np.zeros(len(owners))
        paths = np.empty((len(owners), 0), np.int64)
        while len(owners):
            step = starts.take(owners) + paths.shape[1]
            parents = np.repeat(np.arange(len(owners)), sizes.take(step))
            graphones = ranges(firsts.take(step), sizes.take(step))
            gains, states = self.model.step(states.take(parents), graphones)
            owners, log10_probs = owners.take(parents), log10_probs.take(parents) + gains
            kept = _within_beam(owners, log10_probs, max(GUESSING.beam, 4 * nbest))
            paths = np.column_stack([paths[parents.take(kept)], graphones.take(kept)])
            owners, states, log10_probs = owners.take(kept), states.take(kept), log10_probs.take(kept)

            ended = paths[:, -1] == END
            for owner, path, total in zip(*(one[ended].tolist() for one in (owners, paths, log10_probs))):
                if phones := " ".join(filter(None, map(self._phones.__getitem__, path[::-1]))):
                    totals[owner][phones] = totals[owner].get(phones, 0) + 10**total
            owners, states, log10_probs, paths = (one[~ended] for one in (owners, states, log10_probs, paths))
        return [sorted(found, key=found.__getitem__, reverse=True)[:nbest] for found in totals]


def _within_beam(owners: Array, log10_probs: Array, beam: int) -> Array:
    """The rows of each owner's best paths, best first. `owners` is sorted."""
    opens = changes(owners)
    best = np.maximum.reduceat(log10_probs, np.flatnonzero(opens)).take(np.cumsum(opens) - 1)
    near = np.flatnonzero(log10_probs >= best - GUESSING.log10_beam)
    near = near.take(np.lexsort((-log10_probs.take(near), owners.take(near))))
    ranks = np.arange(len(near)) - owners.take(near).searchsorted(owners.take(near))
    return near[ranks < beam]
