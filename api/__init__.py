"""Context Lab."""
