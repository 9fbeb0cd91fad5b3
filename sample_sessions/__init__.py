"""Model-written sessions that an empty store offers."""
