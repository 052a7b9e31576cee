"""Sentences from a grammar, and measures of its language."""
