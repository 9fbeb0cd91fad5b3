"""Elements that show untrusted text. Whatever it holds, it stays text."""
