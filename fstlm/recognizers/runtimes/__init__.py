"""Writers of what other people's decoders load. `api/runtimes.py` has the table of them."""
