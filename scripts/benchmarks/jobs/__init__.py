"""One module for each area. Its `JOBS` lists the sizes and the targets."""
