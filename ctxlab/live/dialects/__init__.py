"""One file for each provider API that can be captured."""
