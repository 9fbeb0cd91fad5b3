"""The contradiction check: its training pairs, the command that fits it, and its measures."""
