"""The pages. Each is a script that asks the workspace, then lays out panels."""
