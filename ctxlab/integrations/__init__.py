"""Pruning for agent frameworks, one module each. Each needs the extra of its name."""
