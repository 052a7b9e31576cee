"""`compose`, `combine` and `epsilon_error`: a grammar and a model together."""

from fstlm.api.coercion import as_grammar, as_model, as_text
from fstlm.api.types import Source
from fstlm.modeling import combining
from fstlm.modeling.combining import EpsilonError
from fstlm.wfst.network import Network


def compose(
    network: Source, model: Source, *, keep_weights: bool = False, state: str | None = None
) -> Network:
    """The network's sentences, each with exactly the model's probability, so they sum to less than 1.

    Args:
        network: A grammar, network or list of phrases. A wildcard becomes every word of the model.
        model: Any model.
        keep_weights: Multiply by the network's own probabilities.
        state: The dialogue state of a per-state model.

    Example:
        >>> weighted = fstlm.compose("player.jsgf", fstlm.train(["play jazz", "play jazz", "play rock"]))
        >>> list(fstlm.enumerate(weighted, best_first=True, limit=1))
        ['play jazz']
    """
    return combining.compose(as_grammar(network), as_model(model, state), keep_weights)


def combine(
    grammar: Source,
    model: Source,
    weight: float = 0.5,
    *,
    exact: bool | None = None,
    state: str | None = None,
) -> Network:
    """One network that favors the grammar's sentences, and still accepts the model's.

    The grammar's sentences keep their tags and slots: in `parse`, and in a file saved with `tags=True`.

    Args:
        grammar: A grammar, network or list of phrases. The model fills its wildcards.
        model: Any model.
        weight: The grammar's share, from 0 to 1.
        exact: True gives an arc for every word in every state of the model. False makes its backoff epsilon
            arcs, as `epsilon_error` measures. By default it is exact where that is small.
        state: The dialogue state of a per-state model.

    Example:
        >>> both = fstlm.combine("player.jsgf", fstlm.train(["how is the weather"]), 0.8)
        >>> [parse["accepted"] for parse in fstlm.parse(both, ["play jazz", "the weather"])]
        [True, True]
    """
    return combining.combine(as_grammar(grammar), as_model(model, state), weight, exact)


def epsilon_error(model: Source, text: Source, *, state: str | None = None) -> EpsilonError:
    """How wrong a text's scores become when a recognizer may back off past an n-gram that exists.

    Args:
        model: Any model.
        text: Sentences. Unknown words are scored as `<unk>`, and sentences with no path are left out.
        state: The dialogue state of a per-state model.

    Example:
        >>> error = fstlm.epsilon_error(fstlm.train("player.jsgf"), ["play jazz"])
        >>> error.summed_perplexity < error.perplexity
        True
    """
    return combining.epsilon_error(as_model(model, state), as_text(text))
