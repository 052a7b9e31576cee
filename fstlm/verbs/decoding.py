"""`decode`: audio into turns with hypotheses."""

from fstlm.recognizers.decoding import decode

__all__ = ["decode"]
