"""Data selection: the lines of a large pool of text that suit a domain, and how many of them to keep."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from fstlm.base import progress
from fstlm.base.arrays import Array
from fstlm.base.errors import FstlmError, Place
from fstlm.base.workspace import Workspace, budget
from fstlm.grammar.tree import Grammar
from fstlm.modeling.mixture import Mixture, fit_mixture, require_known_words
from fstlm.modeling.model_edits import EditableModel
from fstlm.modeling.pooling import pool_counts
from fstlm.modeling.sources import TrainingSource, check_case, dev_corpus, listed_phrases, phrases_of
from fstlm.modeling.training import train
from fstlm.ngram import counting
from fstlm.ngram.estimation import estimate
from fstlm.ngram.mixing import best_weights, mixture_perplexity, token_probabilities
from fstlm.ngram.protocol import LanguageModel
from fstlm.ngram.scoring import score_text
from fstlm.ngram.selection.amount import search_amount
from fstlm.ngram.selection.grading import LIKELY, Grader, Keywords, sampled, telling_words
from fstlm.ngram.selection.line_pool import BARRED, LOWEST, LinePool, Part, Ranking
from fstlm.ngram.trie import check_order
from fstlm.text.corpus import Corpus, Text
from fstlm.wfst.network import Network

Seed = TrainingSource | LanguageModel


@dataclass(frozen=True, eq=False)
class Selection:
    """Iterating gives the selected lines as they were, in the pool's order. They are read as they are needed.

    Attributes:
        kept: How many lines were selected.
        total: How many the pool has.
        curve: The dev perplexity for each amount that was tried, where 0 is the pool undivided.
        keywords: The phrases of which a line needed one, if any.
    """

    kept: int
    total: int
    curve: dict[int, float]
    keywords: tuple[str, ...] = field(repr=False)
    selected: Part = field(repr=False)
    remaining: Part = field(repr=False)
    seed: Seed | None = field(repr=False)
    dev: Text | None = field(repr=False)
    order: int = field(repr=False)
    memory: int = field(repr=False)

    def __iter__(self) -> Iterator[str]:
        return (line for block in self.selected.blocks() for line in block.split("\n")[:-1])

    def printed(self) -> Iterable[bytes]:
        """UTF-8 lines, many at a time."""
        return self.selected.pieces()

    def mixture(self) -> Mixture:
        """The seed, the selected lines and the others, with weights tuned on dev."""
        sources = [] if self.seed is None else [self.seed]
        if self.kept > 0:
            sources.append(self.selected)
        if self.kept < self.total:
            sources.append(self.remaining)
        with budget(self.memory):
            return fit_mixture(sources, Workspace(), dev=self.dev, order=self.order)

    def model(self) -> EditableModel:
        """The mixture as one model. Weights by history win back what splitting the pool costs.

        With dev, fixed weights are taken if they do better there.
        """
        with budget(self.memory):
            mixture = self.mixture()
            model = mixture.merged(by_history=True)
            if self.dev is not None and mixture.perplexity is not None:
                if (perplexity := score_text(model, self.dev).perplexity) >= mixture.perplexity:
                    return mixture.merged()
                progress.note(f"with weights by history, it is {perplexity:.2f}")
            return model


def select(
    texts: Sequence[Text],
    workspace: Workspace,
    *,
    like: Seed | None = None,
    keywords: Grammar | Network | None = None,
    keep: int | None = None,
    dev: Text | None = None,
    order: int = 3,
) -> Selection:
    """Rank the lines by how much likelier the seed finds them than the pool does, and keep the best."""
    check_order(order)
    if not texts or (like is None and keywords is None):
        raise FstlmError("select needs a pool, and something to look for", remedy="give --like or --keywords")
    if keep is not None and keep < 1:
        raise FstlmError(f"cannot keep {keep} lines", remedy="give a number above zero")
    check_case(*texts, like, keywords, dev)
    like = _held_in_memory(like) if isinstance(like, Text) else like
    dev = None if dev is None else _held_in_memory(dev)
    held_out = None if dev is None else dev_corpus(dev)
    seed_model = None if like is None else _model_of(like, order)

    lines = LinePool.read(texts, workspace)
    sample = sampled(lines)
    phrases = None if keywords is None else _keywords(keywords, sample)
    grader = Grader.of(lines.reading, sample, seed_model, None if phrases is None else Keywords.of(phrases))
    ranking = _ranked(lines, grader, workspace)
    total, eligible = ranking.count(BARRED), ranking.count(LOWEST)
    if not total:
        raise FstlmError("there are no sentences to select from", Place(lines.name))

    if like is None and keywords is not None and not listed_phrases(keywords):
        # A grammar that gave the keywords describes the domain too, so it joins the mixture.
        like, seed_model = keywords, None if dev is None else _model_of(keywords, order)
    kept = min(keep or (ranking.count(LIKELY) if grader.seed else eligible), eligible)
    curve: dict[int, float] = {}
    if dev is not None and held_out is not None and keep is None and eligible:
        first_guess = max(kept, eligible // 100, 1)
        kept, curve = _tuned_amount(ranking, seed_model, held_out, dev.name, first_guess, order, workspace)
    advice = "; none plainly fits, so give --keep" if eligible and not kept else ""
    progress.note(f"kept {kept:,} of {total:,} lines{advice}")
    return Selection(
        kept,
        total,
        curve,
        keywords=() if phrases is None else tuple(phrases),
        selected=ranking.part(kept),
        remaining=ranking.part(kept, best=False),
        seed=like,
        dev=dev,
        order=order,
        memory=workspace.memory,
    )


def _held_in_memory(text: Text) -> Text:
    """A text may come from a pipe, and the mixture needs it again."""
    lines = bytes(text.corpus().to_bytes())
    return Part((), pieces=lambda: [lines], title=text.name)


def _model_of(seed: Seed, order: int) -> LanguageModel:
    return seed if isinstance(seed, LanguageModel) else train([seed], Workspace(), order=order)


def _keywords(grammar: Grammar | Network, sample: Corpus) -> Corpus:
    """A list's phrases, or the words of a grammar that are rare in this sample of the pool."""
    if listed_phrases(grammar):
        return phrases_of(grammar)[0]
    words = telling_words(pool_counts([grammar], 1, None, None, Workspace()).counts, sample)
    if not len(words):
        cause = "every word of the grammar is common in the pool"
        raise FstlmError(cause, Place(grammar.name), "give it to --like, or list the keywords")
    progress.note(f"{len(words):,} keywords were drawn from {grammar.name}")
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
    seed_model: LanguageModel | None,
    dev: Corpus,
    dev_name: str,
    first_guess: int,
    order: int,
    workspace: Workspace,
) -> tuple[int, dict[int, float]]:
    """The number of lines that suits dev best, and the perplexity at each number that was tried.

    The whole pool's model stands in for that of the remaining lines, so that it is trained only once.
    """

    def column(part: Part) -> Array:
        model = estimate(counting.count([part], order, workspace=workspace), workspace=workspace)
        return token_probabilities([model], dev)

    fixed = column(ranking.part(0, best=False))
    if seed_model is not None:
        fixed = np.hstack([token_probabilities([seed_model], dev), fixed])
    require_known_words(fixed, dev, dev_name)

    def perplexity(amount: int) -> float:
        probabilities = np.hstack([fixed, column(ranking.part(amount))]) if amount else fixed
        return mixture_perplexity(probabilities, best_weights(probabilities))

    with progress.task("finding how much to keep"):
        kept, curve = search_amount(perplexity, first_guess, ranking.count(LOWEST))
    lowest = min(curve, key=curve.__getitem__)
    progress.note(
        f"perplexity on {dev_name}: {curve[0]:.2f} with the pool undivided, "
        f"{curve[kept]:.2f} with {kept:,} lines"
        + (f", {curve[lowest]:.2f} with {lowest:,}" if lowest > kept else "")
    )
    return kept, curve
