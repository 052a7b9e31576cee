"""The verbs that take any source, be it a path, a text, a grammar, a network or a model."""
