"""Replay: what a strategy would have cost and lost on a recorded session."""
