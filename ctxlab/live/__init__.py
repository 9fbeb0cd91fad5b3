"""Follows live requests: tells conversations apart, prunes them and records them. It loads no model."""
