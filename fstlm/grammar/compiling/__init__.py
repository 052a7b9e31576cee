"""From rules to a network. Start at `compiler`."""
