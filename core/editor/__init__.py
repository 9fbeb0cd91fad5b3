"""Pruning a session by hand.

`hand_plan` holds the user's choices, `context` applies them, `bulk` makes many at once and `workbench` measures them.
"""
