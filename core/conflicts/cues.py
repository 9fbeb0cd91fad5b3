"""The English and Japanese turns of phrase that show what a sentence is doing."""

from __future__ import annotations

import re

from ctxlab.core.text.clauses import ASKS, WH
from ctxlab.core.text.english import any_of

QUESTION_TAIL = any_of(rf" (?:{WH} )(?:{ASKS}|about) (?:you|u|your)\b| (?<!so )(?:do|did|are) (?:you|u)\b")
QUESTION_ENDING = any_of(r"[?？][!\"’”)*_]*$", r"(?:ます|です|でしょう|ません)か[。]?$")

# The sentence after one of these is still inside the supposition if it refers back.
SUPPOSING = any_of(
    r"\b(?:hypothetical(?:ly)?|for the sake of argument|what if|in theory|let's (?:say|assume|imagine)|supposing)\b",
    r"(?:^|[,:] )(?:(?:now|just|ok|but|and|so) )*(?:suppose|imagine|pretend|assuming|say (?:i|we|you))\b",
    r"仮に|もし(?!もし)|としたら|とすると|だったら",
)
HYPOTHETICAL = any_of(
    r"^\W*(?:(?:and|but|so|even|however|also|just curious|otherwise),? )?(?:if|unless|in case|should you|had "
    r"(?:i|we)|were (?:i|we))\b",
    r"^[^,;]*(?:\bwould|\bcould|'d)\b(?! like| love| prefer| rather)[^,;]*\bif\b",
    r"^(?:maybe|perhaps|i wonder|i(?:'m| am| was) (?:just )?wondering|(?:i|we) might|(?:i|we)(?:'m|'re| am"
    r"| are) (?:thinking (?:about|of)|considering))\b",
    r"かもしれ",
)
QUOTED_SPEECH = any_of(
    r"(?:\b(?:said|says?|told \w+|wrote|writes|reads|replied|asked),?|:) [\"“](?:[^\"”\s]+ ){2}",
    r"^[\"“][^\"”]*[\"”]\W*$",
    r"^according to (?!(?:the|your|our) (?:policy|records?|terms|contract|lease))",
    r"」と(?:言|話|書|述)",
)
PLEASANTRY = any_of(
    r"^(?:(?:ok|okay|oh|yes|no|great|perfect|alright|hi|hello|sure)\W+)*(?:thank(?:s| you)(?! to\b)"
    r"|you're welcome(?! to)|i appreciate"
    r"|i apologi[sz]e|no (?:problem|worries)|have an? (?:great|good|nice|wonderful|safe)|safe travels|sounds good"
    r"|got it|will do|that's (?:all|everything)|i understand|good luck|you're (?:absolutely )?right)\b"
    r"(?!.*[,;] (?:but|my|i|we|our|the)\b)",
    r"\b(?:let me know|feel free to|(?:happy|glad|here) to (?:help|assist)|i can (?:help|assist))\b",
    r"^(?:承知|かしこまり|わかりました|了解|ありがとう|よろしく|(?:それで)?お願いします|少々お待ち|いいですね)",
)
NOT_KNOWING = any_of(
    r"\b(?:(?:don't|do not|can't|cannot) (?:\w+ )?(?:remember|recall)|not (?:\w+ )?sure|(?:couldn't|could not"
    r"|unable to) (?:find|locate))\b",
    r"\b(?:don't|do not) (?:have|know)\b.*\b(?:handy|with me|on hand|at hand|offhand|in front of me|id"
    r"|at the moment|right now)\b",
    # Nor does the reader know which one.
    r"^(?:that|this) one\b|\b(?:that|this|the(?: right| wrong| correct| other)?) one(?:\W*$|,)",
)
_STEPS = (
    r"(?:add|analy[sz]|appl|archiv|build|check|clean|compar|compil|creat|debug|delet|deploy|draft|edit|examin|explor"
    r"|fetch|fix|generat|going through|implement|inspect|install|investigat|load|look|mak|merg|mov|open|pars|prepar"
    r"|process|pull|push|read|refactor|remov|renam|replac|rerun|re-run|retry|review|run|sav|scan|search|send|sett"
    r"|start|switch|test|translat|try|updat|upload|verif|wait|writ)"
)
NARRATION = any_of(
    r"\blet(?: me|'s| us)\b",
    rf"\bi(?:'ll| will|'m going to| need to| should| can)(?: (?:now|also|first|then|just|next))? (?:{_STEPS}"
    r"(?:e|y)?|proceed|use|need to|go ahead|set|execute|finali[sz]e)\b",
    rf"(?:^|\bi(?:'m| am) )(?:(?:now|also|first|just|currently|still) )?{_STEPS}(?:[ynp]?ing\b|(?<=through))"
    r"(?! (?:is|are|was|has|takes|costs|for (?:a|an)\b|forward))",
    r"^(?:(?:ok|okay|good|great|perfect|right)\W+)?(?:now|next|first|then|finally),? i\b",
    rf"^(?:i(?:'ve| have)? (?:(?:now|also|just|successfully) )?)?{_STEPS}i?ed (?:the|a|an|all|it|your|both)\b",
    r"^(?:i (?:can )?(?:see|notice) (?:that|the)|thought:|step \d)|^(?:please )?confirm\b",
    r"^(?:まず|次に|続いて|今は|今から|これから|では)|(?:確認|実行|調査|検索|修正)(?:します|しています|中です)",
)
FIELD = any_of(r"[^:.]{1,40}:")  # "Price: $12" in a list says nothing without the item above it
LABEL = any_of(r"\w: ")
PERSONA = any_of(
    r"you (?!must|should|may|can|cannot|do|never|always|only|have|will)(?!.*(?:\d|\b(?:not|no|only|never)\b))[^;]*$",
    r"you're (?:an?|the) [^,;]*$",
    r"あなたは",
)
CODE = re.compile(
    r"^[(\[].*[)\]]$|[{};]$|[=!]=|=>|::|:=|\w\(.*\)[;:{]|^\w[\w.]* = |</?\w+[^>]*>|^\S+:\d+|^(?:at|File|import"
    r"|from|def) \S+[.(\"]\S"
)
SPEAKER = re.compile(
    r"\[(\w[\w .]{0,20})\]:? |(?!(?:Note|Update|Correction|Reminder|Also|Context|Important|Actually|Rule|Edit|Btw|Fyi"
    r"|Remember|Background|Again|Sorry|Change|Fact|Preference|Instruction)\b)([A-Z][a-z]+(?: [A-Z][a-z]+)?): "
    r"(?=.*\b(?:I|[Mm]y|[Ww]e|me)\b)"
)
INTRODUCTION = re.compile(
    r"(?:(?:Hi|Hello|Hey),? )?(?:[Tt]his is|[Ii]t['’]s) ([A-Z][a-z]+)(?: again| now)?[.,!]|([A-Z][a-z]+) here\b"
)
# Where a statement may begin inside a command: "Draft the invite, the party is on Friday."
EMBEDDED = any_of(r"(?:[,;:]|\b(?:that|because|since|as|say|saying|mention)) (?=(?:the|my|our|your|i|we|each|all)\b)")
# What a question takes for granted: "How do I spend my budget of $50?", "Can you note that I moved?"
GIVEN = any_of(
    r"(?<=\w )(?:that|since|because|now that) (?=(?:the|my|our|i|we|it)\b)",
    rf"(?<=\w )(?=(?:the|my|our|that) (?:(?!(?:{ASKS}|be|to|the|my|our)\b)[\w-]+ ){{0,4}}[$€£¥₹]?\d)",
)
UNREAL = any_of(r"\b(?:if|would|could|should|whether|suppose|instead)\b")
PHRASE_OPENING = any_of(r"((?:\b(?:in|on|at|for|to|from|with|by|near|via|until|and|but)|,) )")
ONE_OF_MANY = any_of(r"\b(?:also|too|as well|(?:support|work|fail|affect|accept|include|cover|need|stop|build)s)\b")
CHANGE = any_of(
    r"\b(?:now|actually|instead|correction|sorry|mistake|meant|update|(?:chang|mov|rais|lower|switch|reschedul)ed)\b"
)
UNDOING = any_of(
    r"\b(?:(?:scrap|scratch|ignore|forget|undo|disregard) (?:that|my last|what i)|(?:go|going|switch|change it) back\b"
    r"|revert|never ?mind|(?:original|first|old|previous) \w+ (?:stands|was right)|after all|as (?:it was )?before)",
    r"元に戻|やっぱり",
)
REFERS_BACK = any_of(r"(?:it|its|they|he|she|which|who)\b")
# Words that lean on the clause before them: an opening pronoun or connective, or a short remark with "it" in it.
LEANING = any_of(
    r"[ ,;—–-]*(?:(?:and|but|so) )?(?:it|its|they|their|he|she|his|her|that|this|these|those|both|which|who|because"
    r"|since|(?:al)?though|otherwise|except|then|その|それ|そこ)(?![a-z])(?![^.!\n]*\?)",
    r"[ ,;]*(?:[^\s.!?]+ ){1,7}(?:it|that|them|this|then|there)[.!]",
)
THING = any_of(r"\b(?:an?|the|my|our|room|hall|floor|version)\b")
SUBJECT_PRONOUN = any_of(r"[ ,;]*(?:and )?(?:it|he|she|they)(?:('s)|('re))?(?= )(?! (?:got|been)\b)")

WORK = any_of(
    r"`|(?-i:[a-z][A-Z]\w|[a-z]_[a-z])|\w\.(?:py|go|ts|js|rs|md)\b|\w/\w",
    r"\b(?:now|still|already|tests?|pass(?:es|ed|ing)?|fail\w*|errors?|bugs?|fix\w*|issues?|build|lint\w*"
    r"|compiles?|commit\w*|branch"
    r"|files?|changes?|code|clean|done|complete\w*|works|working|updated|modified|found)\b",
)
PREFERENCE = any_of(
    r"\b(?:prefer\w*|favou?rite|rather|can't stand)\b",
    r"\b(?:i|we) (?:\S+ ){0,2}(?<!'d )(?<!would )(?:like|love|hate|dislike|enjoy)\b",
    r"好き|嫌い|苦手|好み",
)
RULE = any_of(r"\b(?:must|should|from now on|make sure)\b", r"ください|必ず|しないで|禁止|すること")
JAPANESE_NEGATION = any_of(r"ません|ない|なかった|ずに")
