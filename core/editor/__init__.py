"""Pruning a session by hand."""
