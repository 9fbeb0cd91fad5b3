"""One module for each provider's API, and the code that they share. `registry` lists them."""
