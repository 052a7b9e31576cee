"""Decoding with real recognizers."""
