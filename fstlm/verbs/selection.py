"""`select`: the lines of a large pool of text that suit a domain."""

from fstlm.api.coercion import as_grammar, as_model_or_source, as_text
from fstlm.api.types import Source
from fstlm.base.workspace import Workspace, budget
from fstlm.modeling import data_selection as selection
from fstlm.modeling.data_selection import Selection


def select(
    *pool: Source,
    like: Source | None = None,
    keywords: Source | None = None,
    keep: int | None = None,
    dev: Source | None = None,
    order: int = 3,
    memory: int | str | None = None,
    scheduler: str | None = None,
) -> Selection:
    """The lines of the pool that are most like the domain.

    Args:
        pool: Texts of any size.
        like: A text, model or grammar of the domain.
        keywords: Only lines with one of these qualify: words and phrases, or a grammar to draw them from.
        keep: The number of lines. Without it `dev` finds one, or else all that plainly fit stay.
        dev: Held-out text of the domain.
        order: As for `train`, and so are `memory` and `scheduler`.

    Example:
        >>> list(fstlm.select(["it may rain", "play some jazz", "call me"], keywords=["jazz"]))
        ['play some jazz']
    """
    with budget(memory):
        return selection.select(
            list(map(as_text, pool)),
            Workspace(memory, scheduler),
            like=None if like is None else as_model_or_source(like),
            keywords=None if keywords is None else as_grammar(keywords),
            keep=keep,
            dev=None if dev is None else as_text(dev),
            order=order,
        )
