"""The command line. A command loads, calls and writes; it holds no logic."""
