"""Network and lattice files. Weights are read and written as they are."""
