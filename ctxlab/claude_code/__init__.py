"""The Claude Code plug-in. `register.ts` runs inside Claude Code, and calls `hook.py` to compact."""
