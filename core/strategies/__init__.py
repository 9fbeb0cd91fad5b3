"""Pruning strategies, one per file. `registry` lists them and `spec` names them."""
