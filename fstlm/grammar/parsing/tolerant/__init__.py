"""Meanings for sentences that are near a grammar, by error-correcting parsing."""
