"""`select`: the lines of a large pool of text that suit a domain."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fstlm.base import progress
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place
from fstlm.base.workspace import Workspace
from fstlm.ngram import counting
from fstlm.ngram.estimation import estimate
from fstlm.ngram.mixing import best_weights, mixture_perplexity, token_probabilities
from fstlm.ngram.model import LanguageModel
from fstlm.ngram.scoring import score_text
from fstlm.ngram.selection.amount import search_amount
from fstlm.ngram.selection.grading import LIKELY, Grader, Keywords, sampled, telling_words
from fstlm.ngram.selection.pool import BARRED, LOWEST, LinePool, Part, Ranking
from fstlm.ngram.trie import check_order
from fstlm.text.corpus import Corpus, Text
from fstlm.verbs.loading import as_grammar, as_model, as_source, as_text, check_case, listed_phrases, name_of
from fstlm.verbs.mixture import Mixture, is_model, mixture, require_known_words
from fstlm.verbs.training import count, dev_corpus, train
from fstlm.verbs.workshop import phrases_of


@dataclass(frozen=True, eq=False)
class Selection:
    """Iterating gives the selected lines as they were, in the pool's order. They are read as they are needed.

    `curve` has the dev perplexity for each amount that was tried, where 0 is the pool undivided.
    """

    kept: int
    total: int
    curve: dict[int, float]
    keywords: tuple[str, ...] = field(repr=False)
    selected: Part = field(repr=False)
    remaining: Part = field(repr=False)
    _seeds: tuple[Any, ...] = field(repr=False)
    _settings: dict[str, Any] = field(repr=False)

    def __iter__(self) -> Iterator[str]:
        return (line for block in self.selected.blocks() for line in block.split("\n")[:-1])

    def printed(self) -> Iterable[bytes]:
        """UTF-8 lines, many at a time."""
        return self.selected.pieces()

    def mixture(self) -> Mixture:
        """The seed, the selected lines and the others, with weights tuned on dev."""
        parts = [self.selected] * (self.kept > 0) + [self.remaining] * (self.kept < self.total)
        return mixture(*self._seeds, *parts, **self._settings)

    def model(self) -> LanguageModel:
        """The mixture as one model. Weights by history win back what splitting the pool costs.

        With dev, fixed weights are taken if they do better there.
        """
        parts, dev = self.mixture(), self._settings["dev"]
        model = parts.merged(by_history=True)
        if parts.perplexity is not None:
            if (perplexity := score_text(model, dev).perplexity) >= parts.perplexity:
                return parts.merged()
            progress.note(f"with weights by history, it is {perplexity:.2f}")
        return model


def select(
    *pool: Any,
    like: Any = None,
    keywords: Any = None,
    keep: int | None = None,
    dev: Any = None,
    order: int = 3,
    memory: int | str | None = None,
    scheduler: str | None = None,
) -> Selection:
    """The lines of the pool's texts that are most `like` a seed text, model or grammar.

    Only lines with one of the `keywords` qualify: words and phrases, or a grammar to draw them from.
    `keep` is the number of lines. Without it `dev` finds one, or else all that plainly fit stay.
    """
    check_order(order)
    if not pool or (like is None and keywords is None):
        raise FstlmError("select needs a pool, and something to look for", remedy="give --like or --keywords")
    if keep is not None and keep < 1:
        raise FstlmError(f"cannot keep {keep} lines", remedy="give a number above zero")
    texts, workspace = list(map(as_text, pool)), Workspace(memory, scheduler)
    like = None if like is None else as_source(like)
    keywords = None if keywords is None else as_grammar(keywords)
    dev = None if dev is None else as_text(dev)
    check_case(*texts, like, keywords, dev)
    like, dev = _repeatable(like), _repeatable(dev)
    held_out = None if dev is None else dev_corpus(dev)
    seed = None if like is None else _seed_model(like, order)

    lines = LinePool.read(texts, workspace)
    sample = sampled(lines)
    phrases = None if keywords is None else _keywords(keywords, sample)
    grader = Grader.of(lines.reading, sample, seed, None if phrases is None else Keywords.of(phrases))
    ranking = _ranked(lines, grader, workspace)
    total, most = ranking.count(BARRED), ranking.count(LOWEST)
    if not total:
        raise FstlmError("there are no sentences to select from", Place(lines.name))

    if like is None and not listed_phrases(keywords):
        like, seed = keywords, None if dev is None else _seed_model(keywords, order)
    kept = min(keep or (ranking.count(LIKELY) if grader.seed else most), most)
    curve: dict[int, float] = {}
    if held_out is not None and keep is None and most:
        start = max(kept, most // 100, 1)
        kept, curve = _tuned_amount(ranking, seed, held_out, dev.name, start, order, workspace)
    advice = "; none plainly fits, so give --keep" if most and not kept else ""
    progress.note(f"kept {kept:,} of {total:,} lines{advice}")
    seeds, settings = () if like is None else (like,), {"dev": dev, "order": order, "memory": memory}
    found = () if phrases is None else tuple(phrases)
    parts = ranking.part(kept), ranking.part(kept, best=False)
    return Selection(kept, total, curve, found, *parts, seeds, settings)


def _repeatable(source: Any) -> Any:
    """A text may come from a pipe, and the mixture needs it again."""
    if not isinstance(source, Text):
        return source
    lines = bytes(source.corpus().to_bytes())
    return Part((), pieces=lambda: [lines], title=source.name)


def _seed_model(source: Any, order: int) -> LanguageModel:
    return as_model(source) if is_model(source) else train(source, order=order)


def _keywords(grammar: Any, sample: Corpus) -> Corpus:
    if listed_phrases(grammar):
        return phrases_of(grammar)[0]
    words = telling_words(count(grammar, order=1), sample)
    if not len(words):
        cause = "every word of the grammar is common in the pool"
        raise FstlmError(cause, Place(name_of(grammar)), "give it to --like, or list the keywords")
    progress.note(f"{len(words):,} keywords were drawn from {name_of(grammar)}")
    return words


def _ranked(lines: LinePool, grader: Grader, workspace: Workspace) -> Ranking:
    with progress.task("scoring", lines.size) as advance:

        def blocks() -> Iterator[str]:
            for block in lines.blocks():
                advance(len(block))
                yield block

        return Ranking(lines, list(map(workspace.keep, workspace.shards(grader, blocks()))))


def _tuned_amount(
    ranking: Ranking,
    seed: LanguageModel | None,
    dev: Corpus,
    name: str,
    start: int,
    order: int,
    workspace: Workspace,
) -> tuple[int, dict[int, float]]:
    """The whole pool's model stands in for that of the remaining lines, so that it is trained only once."""

    def column(part: Part) -> Array:
        model = estimate(counting.count([part], order, workspace=workspace), workspace=workspace)
        return token_probabilities([model], dev)

    fixed = np.hstack(
        [*([token_probabilities([seed], dev)] if seed else []), column(ranking.part(0, best=False))]
    )
    require_known_words(fixed, dev, name)

    def perplexity(amount: int) -> float:
        probabilities = np.hstack([fixed, column(ranking.part(amount))]) if amount else fixed
        return mixture_perplexity(probabilities, best_weights(probabilities))

    with progress.task("finding how much to keep"):
        kept, curve = search_amount(perplexity, start, ranking.count(LOWEST))
    lowest = min(curve, key=curve.__getitem__)
    progress.note(
        f"perplexity on {name}: {curve[0]:.2f} with the pool undivided, {curve[kept]:.2f} with {kept:,} lines"
        + (f", {curve[lowest]:.2f} with {lowest:,}" if lowest > kept else "")
    )
    return kept, curve
