"""From written words to what is said, and on to a recognizer's tokens or phones."""
