"""For recognizers that copy each rule into its callers: unrolling self-embedding, and foreseeing the size."""

from functools import partial

from fstlm.base import limits
from fstlm.base.errors import FstlmError, Place, listed
from fstlm.grammar.analysis import mass_of, rule_masses
from fstlm.grammar.compiler import DEFAULT_DEPTH, require_unrollable
from fstlm.grammar.formats.draft import Draft
from fstlm.grammar.tree import VOID, Expression, Reference, rewrite, walk

_GROWTH = 100_000  # the default depth shrinks rather than let the expanded rules grow by more parts


def unroll(draft: Draft, groups: list[list[str]]) -> None:
    """Copy these cycles of rules to the grammar's depth. Deeper sentences are left out, with a note."""
    if not groups:
        return
    original, depth = dict(draft.bodies), draft.source.depth
    if depth is None:
        sizes = [_expanded_size(draft, groups, depth) for depth in range(1, DEFAULT_DEPTH + 1)]
        depth = sum(size <= 2 * sizes[0] + _GROWTH for size in sizes)
    require_unrollable(draft.source, depth, sum(map(len, groups)))
    for group in groups:
        deeper = dict.fromkeys(group, VOID)
        for level in range(depth, -1, -1):
            copies: dict[str, Expression] = {}
            for name in reversed(group):
                draft.current = name
                # A reference to a later rule of the group stays on its level; any other goes deeper.
                body = rewrite(original[name], partial(_replaced, {**deeper, **copies}))
                if level:
                    copies[name] = draft.helper(body)
                else:
                    draft.bodies[name], copies[name] = body, Reference(name)
            deeper = copies
    left_out = max(1 - mass_of(draft.start, rule_masses(draft.grammar())), 0)
    if left_out == 1:
        cause = f"the grammar has no sentence within depth {depth}"
        raise FstlmError(cause, Place(draft.source.name), "give a larger --depth")
    draft.prune()
    draft.note(
        f"rules that embed themselves ({listed([group[0] for group in groups])}) are unrolled "
        f"to --depth {depth}, which leaves out {left_out:.3g} of the probability"
    )


def note_if_huge(draft: Draft, program: str, network_format: str) -> None:
    if _expanded_size(draft, [], 0) > limits.ARCS:
        cause = f"{program} copies a rule wherever it is used, which comes to over {limits.ARCS:,} arcs here"
        draft.note(f"{cause}; give it {network_format} instead")


def _replaced(replacements: dict[str, Expression], part: Expression) -> Expression:
    return replacements.get(part.name, part) if isinstance(part, Reference) else part


def _expanded_size(draft: Draft, cycles: list[list[str]], depth: int) -> int:
    """Of the largest rule, with every reference replaced by the rule that it names."""
    sizes: dict[str, int] = {}
    for group in draft.groups():
        for name in group[::-1] * (depth + 1 if group in cycles else 1):
            parts = walk(draft.bodies[name])
            sizes[name] = sum(sizes.get(part.name, 0) if isinstance(part, Reference) else 1 for part in parts)
    return max(sizes.values())
