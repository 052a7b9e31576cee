"""N-best lists and lattices: rescoring, tuning, choosing and error rates."""
