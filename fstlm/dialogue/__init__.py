"""Models and grammars for dialogue states and moves."""
