"""For recognizers that copy each rule into its callers: unrolling self-embedding, and foreseeing the size."""

from dataclasses import replace

from fstlm.base import limits
from fstlm.base.errors import listed
from fstlm.grammar import unrolling
from fstlm.grammar.formats.draft import Draft
from fstlm.grammar.masses import mass_of, rule_masses
from fstlm.grammar.recursion import CallSites
from fstlm.grammar.structure import can_match, rule_groups, unproductive_rules
from fstlm.grammar.tree import VOID, Grammar, Reference, walk


def unroll(draft: Draft, groups: list[list[str]]) -> None:
    """Copy these cycles of rules to the grammar's depth. Deeper sentences are left out, with a note."""
    if not groups:
        return

    def helper_for(name: str) -> str:
        draft.current = name
        return draft.helper(VOID).name

    sites = CallSites(replace(draft.grammar(), roots=tuple(draft.bodies), name=draft.source.name))
    depth = draft.source.depth
    if depth is None:
        depth = unrolling.default_depth(lambda depth: _expanded_size(unrolling.unroll(sites, groups, depth)))
    unrolled = unrolling.unroll(sites, groups, depth, name_copy=helper_for)
    if not can_match(draft.start, set(unproductive_rules(unrolled))):
        raise unrolling.too_shallow(draft.source, depth)
    left_out = max(1 - mass_of(draft.start, rule_masses(unrolled)), 0)
    draft.bodies.update({name: rule.body for name, rule in unrolled.rules.items()})
    draft.prune()
    draft.note(
        f"rules that embed themselves ({listed([group[0] for group in groups])}) are unrolled "
        f"to --depth {depth}, which leaves out {left_out:.3g} of the probability"
    )


def note_if_huge(draft: Draft, program: str, network_format: str) -> None:
    """Say so, if the program that reads the draft will make more of it than a network may hold."""
    if _expanded_size(draft.grammar()) > limits.ARCS:
        cause = f"{program} copies a rule wherever it is used, which comes to over {limits.ARCS:,} arcs here"
        draft.note(f"{cause}; give it {network_format} instead")


def _expanded_size(grammar: Grammar) -> int:
    """The parts of the largest rule, with every reference replaced by the rule that it names."""
    sizes: dict[str, int] = {}
    for group in rule_groups(grammar, grammar.rules):
        for name in reversed(group):
            parts = walk(grammar.rules[name].body)
            sizes[name] = sum(sizes.get(part.name, 0) if isinstance(part, Reference) else 1 for part in parts)
    return max(sizes.values())
