"""How the search's loops are compiled.

Numba caches a function by its own file's date, so after a change to `automaton`, touch `beam` too.
"""

import numba

# The loops allocate nothing, so they do without Numba's runtime, whose reference counts would slow them.
compiled = numba.njit(cache=True, _nrt=False, error_model="numpy")
inlined = numba.njit(_nrt=False, error_model="numpy", forceinline=True, no_cpython_wrapper=True)
