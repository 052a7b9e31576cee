"""Class models: an n-gram over words and class tokens, and a stochastic network for each class."""
