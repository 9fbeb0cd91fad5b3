"""Claude through the `claude` program, for users who have a subscription and no key."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
import time

from ctxlab.core.backends.llm.base import ProviderLLM

# A transcript is untrusted, so the program gets no tools and no MCP servers. It keeps no log of the call, which would
# turn up as a session in a watched folder.
_FLAGS = ("-p", "--output-format", "text", "--tools", "", "--strict-mcp-config", "--no-session-persistence")
_FIRST_PAUSE = 0.5  # seconds before a retry, doubled each time


class ClaudeCLI(ProviderLLM):
    """Runs `claude -p` with the prompt on standard input."""

    provider = "claude-cli"

    def __init__(self, model: str = "sonnet", timeout: float = 120.0, *, retries: int = 1) -> None:
        super().__init__(model, timeout, retries)

    @property
    def destination(self) -> str:
        return "the claude program, which sends it to the provider it is signed in to"

    def _send(self, prompt: str) -> str:
        program = shutil.which("claude")
        if program is None:
            raise self._failure("it is not installed, or not on PATH")
        cause = ""
        for attempt in range(self.retries + 1):
            if attempt:
                time.sleep(_FIRST_PAUSE * 2 ** (attempt - 1))
            if self.consent:
                self.consent.check()
            try:
                # An empty folder, so that no project's instructions or hooks apply.
                with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                    done = subprocess.run(
                        [program, *_FLAGS, "--model", self.model],
                        input=prompt,
                        capture_output=True,
                        encoding="utf-8",
                        errors="replace",
                        timeout=self.timeout,
                        cwd=folder,
                    )
            except subprocess.TimeoutExpired:
                cause = "it timed out"
                continue
            except OSError as error:
                raise self._failure(f"it could not be started ({error.strerror})") from error
            if done.returncode == 0:
                return done.stdout.strip()
            cause = f"it exited with status {done.returncode} ({(done.stderr or done.stdout).strip()[:200]})"
        raise self._failure(cause)
