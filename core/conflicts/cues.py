"""The English and Japanese turns of phrase that show what a sentence is doing."""

from __future__ import annotations

import re


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns).replace("'", "['’]"), re.IGNORECASE)


_ASKS = r"(?:is|are|was|were|do|does|did|can|could|would|will|should|shall|may|have|has)(?:n't)?"
_ASKED = r"(?:i|we|you|it|he|she|they|there|that|this|the|my|our|your)"
_WH = r"(?:what|which|who|how|why|where|when)"

# Chat often leaves the question mark out. "Do the ..." and "Have the ..." are commands.
QUESTION_OPENING = _any(
    rf"(?!(?:do|have)(?:n't)? (?:it|that|this|the|my|our|your)\b){_ASKS} {_ASKED}\b",
    rf"{_WH}(?:'?s\b| {_ASKS}\b| (?:about|if|much|many|long|often|time|kind|else)\b)",
)
QUESTION_TAIL = _any(rf"(?:[,;:]| [-–—]) (?:(?:so|and|but) )?(?:{_ASKS} {_ASKED}\b|{_WH}\b(?=.*\?|'?s\b| (?:would|should|do) (?:i|you|we)\b))", rf" (?:{_WH} )(?:{_ASKS}|about) (?:you|u|your)\b| (?<!so )(?:do|did|are) (?:you|u)\b")
QUESTION_ENDING = _any(r"[?？][!\"’”)*_]*$", r"(?:ます|です|でしょう|ません)か[。]?$")

# The sentence after one of these is still inside the supposition if it refers back.
SUPPOSING = _any(
    r"\b(?:hypothetical(?:ly)?|for the sake of argument|what if|in theory|let's (?:say|assume|imagine)|supposing)\b",
    r"(?:^|[,:] )(?:(?:now|just|ok|but|and|so) )*(?:suppose|imagine|pretend|assuming|say (?:i|we|you))\b",
    r"仮に|もし(?!もし)|としたら|とすると|だったら",
)
HYPOTHETICAL = _any(
    r"^\W*(?:(?:and|but|so|even|however|also|just curious|otherwise),? )?(?:if|unless|in case|should you|had (?:i|we)|were (?:i|we))\b",
    r"^[^,;]*(?:\bwould|\bcould|'d)\b(?! like| love| prefer| rather)[^,;]*\bif\b",
    r"^(?:maybe|perhaps|i wonder|i(?:'m| am| was) (?:just )?wondering|(?:i|we) might|(?:i|we)(?:'m|'re| am| are) (?:thinking (?:about|of)|considering))\b",
    r"かもしれ",
)
QUOTED_SPEECH = _any(
    r"(?:\b(?:said|says?|told \w+|wrote|writes|reads|replied|asked),?|:) [\"“](?:[^\"”\s]+ ){2}",
    r"^[\"“][^\"”]*[\"”]\W*$",
    r"」と(?:言|話|書|述)",
)
PLEASANTRY = _any(
    r"^(?:(?:ok|okay|oh|yes|no|great|perfect|alright|hi|hello|sure)\W+)*(?:thank(?:s| you)(?! to\b)|you're welcome(?! to)|i appreciate"
    r"|i apologi[sz]e|no (?:problem|worries)|have an? (?:great|good|nice|wonderful|safe)|safe travels|sounds good"
    r"|got it|will do|that's (?:all|everything)|i understand|good luck|you're (?:absolutely )?right)\b(?!.*[,;] (?:but|my|i|we|our|the)\b)",
    r"\b(?:let me know|feel free to|(?:happy|glad|here) to (?:help|assist)|i can (?:help|assist))\b",
    r"^(?:承知|かしこまり|わかりました|了解|ありがとう|よろしく|(?:それで)?お願いします|少々お待ち|いいですね)",
)
_STEPS = (
    r"(?:add|analy[sz]|appl|archiv|build|check|clean|compar|compil|creat|debug|delet|deploy|draft|edit|examin|explor"
    r"|fetch|fix|generat|going through|implement|inspect|install|investigat|load|look|mak|merg|mov|open|pars|prepar"
    r"|process|pull|push|read|refactor|remov|renam|replac|rerun|re-run|retry|review|run|sav|scan|search|send|sett"
    r"|start|switch|test|translat|try|updat|upload|verif|wait|writ)"
)
NARRATION = _any(
    r"\blet(?: me|'s| us)\b",
    rf"\bi(?:'ll| will|'m going to| need to| should| can)(?: (?:now|also|first|then|just|next))? (?:{_STEPS}(?:e|y)?|proceed|use|need to|go ahead|set)\b",
    rf"(?:^|\bi(?:'m| am) )(?:(?:now|also|first|just|currently|still) )?{_STEPS}(?:[ynp]?ing\b|(?<=through))(?! (?:is|are|was|has|takes|costs|for (?:a|an)\b|forward))",
    r"^(?:(?:ok|okay|good|great|perfect|right)\W+)?(?:now|next|first|then|finally),? i\b",
    rf"^(?:i(?:'ve| have)? (?:(?:now|also|just|successfully) )?)?{_STEPS}i?ed (?:the|a|an|all|it|your|both)\b",
    r"^(?:thought:|step \d)|^(?:please )?confirm\b",
    r"^(?:まず|次に|続いて|今は|今から|これから|では)|(?:確認|実行|調査|検索|修正)(?:します|しています|中です)",
)
FIELD = _any(r"[^:.]{1,40}:")  # "Price: $12" in a list says nothing without the item above it
PERSONA = _any(r"you(?: are|'re) (?:an?|the) [^,;]*$", r"あなたは")
CODE = re.compile(r"[{};]$|[=!]=|=>|::|:=|\w\(.*\)[;:{]|^\w[\w.]* = |</?\w+[^>]*>|^\S+:\d+|^(?:at|File|import|from|def) \S+[.(\"]\S")
SPEAKER = re.compile(
    r"\[(\w[\w .]{0,20})\]:? |(?!(?:Note|Update|Correction|Reminder|Also|Context|Important|Actually|Rule|Edit|Btw|Fyi"
    r"|Remember|Background|Again|Sorry|Change|Fact|Preference|Instruction)\b)([A-Z][a-z]+(?: [A-Z][a-z]+)?): (?=.*\b(?:I|[Mm]y|[Ww]e|me)\b)"
)
REFERS_BACK = _any(r"(?:it|its|they|he|she)\b")

PREFERENCE = _any(
    r"\b(?:prefer\w*|favou?rite|rather|can't stand)\b",
    r"\b(?:i|we) (?:\S+ ){0,2}(?<!'d )(?<!would )(?:like|love|hate|dislike|enjoy)\b",
    r"好き|嫌い|苦手|好み",
)
RULE = _any(r"\b(?:must|should|from now on|make sure)\b", r"ください|必ず|しないで|禁止|すること")
ADDITION = _any(r"\b(?:too|as well)\W*(?:$|,)", r"\w (?:also|additionally)\b", r"\b(?:in addition|(?:have|got|add|need|want) (?:another|a second))\b", r"(?<![でてとに日])も(?![のうしっらち])")
JAPANESE_NEGATION = _any(r"ません|ない|なかった|ずに")
