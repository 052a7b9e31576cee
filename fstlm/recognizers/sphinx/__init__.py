"""Decoding with PocketSphinx. Start at `decoding`, which takes these steps in order.

preparation               the acoustic model, and a pronunciation for each word in use
searches                  a grammar or a model as a file that PocketSphinx loads
recognition               every turn through `workers`, each a process that runs `recognizer`
ranking, confidence       a lattice's best sentences under the full model, and how well their phones fit
settings                  the constants, and what chose them
"""
