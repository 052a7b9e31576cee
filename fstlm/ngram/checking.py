"""What is wrong with a model that loads."""

import numpy as np

from fstlm.base.errors import Finding, FstlmError, Place
from fstlm.ngram.model import Model
from fstlm.ngram.normalization import history_sums
from fstlm.ngram.trie import ROOT
from fstlm.text.vocabulary import END

_TOLERANCE = 2e-3  # toolkits print as few as four decimals


def check_model(model: Model, name: str) -> list[Finding]:
    trie = model.trie
    sums, _ = history_sums(model)
    errors = np.abs(sums - 1) * (trie.words[: len(sums)] != END)
    if errors.max() <= _TOLERANCE:
        return []
    worst = int(errors.argmax())
    where = "the unigrams sum" if worst == ROOT else f"the words after {trie.spell(worst)!r} sum"
    cause = (
        f"{np.count_nonzero(errors > _TOLERANCE):,} histories do not sum to 1; {where} to {sums[worst]:.4g}"
    )
    remedy = "perplexities under this model are not comparable; fstlm mix with this model alone normalizes it"
    return [Finding("warning", FstlmError(cause, Place(name), remedy))]
