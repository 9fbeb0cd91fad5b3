"""What providers require of a request. Each file holds one rule, which both checks a request and mends it."""

from __future__ import annotations

from ctxlab.core.model import Provider
from ctxlab.core.pruning.rules import (
    call_follows_user,
    calls_have_results,
    has_content,
    no_blank_text,
    results_first,
    system_in_place,
    thinking_first,
    thinking_is_signed,
    user_first,
    whole_characters,
)
from ctxlab.core.pruning.rules.rule import Rule

# In the order in which they mend: a message's parts, then whether it stays, then what must come before it.
RULES = (
    calls_have_results.RULE,
    results_first.RULE,
    thinking_is_signed.RULE,
    no_blank_text.RULE,
    whole_characters.RULE,
    has_content.RULE,
    system_in_place.RULE,
    user_first.RULE,
    call_follows_user.RULE,
    thinking_first.RULE,
)


def rules_of(provider: Provider) -> list[Rule]:
    return [rule for rule in RULES if provider in rule.providers]
