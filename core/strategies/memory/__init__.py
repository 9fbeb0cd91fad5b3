"""`memory`: a chat's older messages become a note of quotes, made at checkpoints."""

from __future__ import annotations

from ctxlab.core.pruning.strategy import Planner, Services, Strategy, param


class Memory(Strategy):
    """For chats. Keep the newest messages, the facts of older ones, and the passages that bear on the question."""

    name = "memory"
    recalls = True

    budget: int = param(8_000, "The most tokens to send.", ge=1, tune=(2_000, 4_000, 8_000, 16_000, 32_000))
    embedding: bool = param(True, "Recall by meaning too, and remove what is surely outdated. This loads local models.")

    @property
    def needs_model(self) -> bool:  # type: ignore[override]
        return self.embedding

    def planner(self, services: Services) -> Planner:
        from ctxlab.core.strategies.memory.planner import MemoryPlanner  # `import ctxlab` does without its NumPy

        return MemoryPlanner(self.budget, services, use_models=self.embedding)
