"""What every layer leans on: errors, limits, progress, array helpers, threads and the memory budget."""
