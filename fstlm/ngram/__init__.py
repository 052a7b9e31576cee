"""Counts, smoothing and the backoff model, with all that is done to one."""
