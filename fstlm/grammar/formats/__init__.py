"""One module for each grammar format: text to the rule tree, and back."""
