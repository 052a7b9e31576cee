"""Finding the lines of a large pool of text that suit a domain."""
