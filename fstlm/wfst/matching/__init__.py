"""Sentences run through a network: the forward algorithm, trellises, and a chart parser."""
