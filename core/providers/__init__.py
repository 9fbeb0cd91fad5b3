"""The shapes in which providers take and return messages."""
