"""From a history and a chain of strategies to a valid context: plans, protection, repair and audits."""
