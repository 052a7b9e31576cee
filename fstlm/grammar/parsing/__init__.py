"""Sentences against a grammar: their meanings, its coverage, and weights from examples."""
