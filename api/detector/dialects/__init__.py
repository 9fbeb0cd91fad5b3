"""One file for each provider API that the detector follows."""
