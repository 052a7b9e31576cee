"""The rule tree, its compiler, and a grammar as a corpus."""
