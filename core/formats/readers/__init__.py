"""One file or folder for each transcript format. `registry` lists them."""
