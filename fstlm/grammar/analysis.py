"""Names that the formats still import from here."""

from fstlm.grammar.masses import mass_of, rule_masses
from fstlm.grammar.recursion import embeds_itself, recursions
from fstlm.grammar.structure import is_cycle, references, required_rules, rule_groups

__all__ = [
    "embeds_itself",
    "is_cycle",
    "mass_of",
    "recursions",
    "references",
    "required_rules",
    "rule_groups",
    "rule_masses",
]
