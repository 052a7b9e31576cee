"""Counts, smoothing and the backoff model, with all that is done to one.

`trie` numbers n-grams, and both `counts` and `backoff` hang arrays on it. `counting` makes counts, through
`runs` and `run_merging`. `estimation` smooths them into a `model` by the formulas in `smoothers`. `mixing`,
`pruning`, `editing` and `respelling` change a finished model, and `masses` and `normalization` keep its
histories summing to 1.
"""
