"""Models and grammars for dialogue states and moves.

utterances             what callers said, by state
adaptation             the steps of `adapt`, which makes the StateModel of `state_model`
components, weighting  the models that a state mixes, and their weights
moves                  the part of a grammar that belongs to a state or move
habits, induction      each state's frequent utterances, a grammar of them, and a state's rule in a grammar
prompts, clustering    the table of states, and how prompts are grouped
"""
