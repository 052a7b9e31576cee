"""Models and grammars for dialogue states and moves.

utterances             what callers said, by state
adaptation             the steps of `adapt`, which makes the StateModel of `model`
components, weighting  the models that a state mixes, and their weights
moves                  the part of a grammar that belongs to a state or move
induction              a grammar from each state's frequent utterances, and finding a state's rule in one
prompts, clustering    the table of states, and how prompts are grouped
"""
