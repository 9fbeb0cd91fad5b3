"""The readers of the transcript formats. `registry` lists them."""
