"""`ctxlab proxy`: records, and may prune, the model calls of any app whose base URL points at it."""
