"""What is wrong with a model that loads."""

import numpy as np

from fstlm.base.errors import Finding, FstlmError, Place
from fstlm.ngram.backoff import BackoffNgrams
from fstlm.ngram.masses import TOLERANCE, Masses
from fstlm.ngram.trie import ROOT
from fstlm.text.vocabulary import END


def check_model(model: BackoffNgrams, name: str) -> list[Finding]:
    """A warning if any history does not sum to 1. `name` is the model's file."""
    trie = model.trie
    sums = Masses.of(model).sums
    errors = np.abs(sums - 1) * (trie.words[: len(sums)] != END)
    if errors.max() <= TOLERANCE:
        return []
    worst = int(errors.argmax())
    where = "the unigrams sum" if worst == ROOT else f"the words after {trie.spell(worst)!r} sum"
    cause = (
        f"{np.count_nonzero(errors > TOLERANCE):,} histories do not sum to 1; {where} to {sums[worst]:.4g}"
    )
    remedy = "perplexities under this model are not comparable; fstlm mix with this model alone normalizes it"
    return [Finding("warning", FstlmError(cause, Place(name), remedy))]
