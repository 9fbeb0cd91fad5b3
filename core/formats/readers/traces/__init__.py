"""Traces: `spans` turns model calls into sessions, and each other file reads one tracer's spans."""
