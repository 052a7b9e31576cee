"""Decoding with PocketSphinx. Start at `decoding`, which takes these steps in order.

preparation               the acoustic model, and a pronunciation for each word in use
searches                  a grammar or a model as a file that PocketSphinx loads
recognition               every turn through `workers`, each a process that runs `recognizer`
ranking                   a lattice's best sentences under the full model
verification              whether the best path is what was said, at no further search
confidence                how well each hypothesis's phones fit, for choosing between two searches
settings                  the constants, and what chose them

`binary_models` reads Sphinx's own n-gram files.
"""
