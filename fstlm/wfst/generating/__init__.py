"""Sentences out of a network: random walks, and every path once."""
