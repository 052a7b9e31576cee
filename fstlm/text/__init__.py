"""Files in and out, words, corpora and turn records."""
