"""Models and grammars for dialogue states and moves.

utterances             what callers said, by state
adaptation             `adapt`, which makes the StateModel of `model`
components, weighting  the models that a state mixes, and their weights
moves                  the part of a grammar that belongs to a state or move
induction              `induce`, and finding a state's rule in a grammar
prompts, clustering    `states` and its table, and how prompts are grouped
"""
