"""Follows a running app's model calls: tells conversations apart, prunes them and records them. It loads no model."""
