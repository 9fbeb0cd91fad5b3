"""Asks a model for its next step with the whole context and with the pruned one.

`sampling` picks the turns, `requests` words them, `asking` sends them, `marks` judges each answer and `report` sums up.
"""

USUAL_TURNS = 30
USUAL_CAP = 5.0  # dollars
