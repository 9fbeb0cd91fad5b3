"""Reads the values in a claim: amounts with their signs and units, dates, times and names.

NLI models cannot tell that 90 seconds is 1.5 minutes, and barely see a minus or a currency sign.
"""

from __future__ import annotations

import math
import re
from typing import NamedTuple

from ctxlab.core.text.english import is_content, stem

_DAY = 86400.0
_YEAR = 365.25 * _DAY
# By kind, the spellings of each unit and its size in the kind's base unit.
_SIZES: dict[str, dict[str, float]] = {
    "time": {
        "ms millisecond": 0.001,
        "s sec second 秒": 1,
        "min minute 分": 60,
        "h hr hour 時間": 3600,
        "day 日間": _DAY,
        "week 週間": 7 * _DAY,
        "fortnight": 14 * _DAY,
        "month か月 ヶ月 カ月": _YEAR / 12,
        "year yr 年": _YEAR,
        "decade": 10 * _YEAR,
    },
    "length": {
        "mm": 0.001,
        "cm centimetre centimeter": 0.01,
        "m metre meter メートル": 1,
        "km kilometre kilometer": 1000,
        "inch inches": 0.0254,
        "ft foot feet": 0.3048,
        "mile mi": 1609.3,
    },
    "mass": {"mg milligram": 0.001, "g gram": 1, "kg kilo kilogram": 1000, "lb pound": 453.6, "oz ounce": 28.35},
    "volume": {"ml millilitre milliliter": 0.001, "l litre liter": 1, "gallon": 3.785},
    "data": {"kb kilobyte": 1e3, "mb megabyte": 1e6, "gb gigabyte": 1e9, "tb terabyte": 1e12},
    "share": {"% percent": 1},
    "temperature": {"°c celsius": 1, "°f fahrenheit": 5 / 9},
    "money": dict.fromkeys(("$ usd dollar buck", "€ eur euro", "£ gbp quid", "¥ jpy yen 円", "₹ inr rupee"), 1),
}
_UNITS = {
    name: (kind, names.split()[0], size)
    for kind, sizes in _SIZES.items()
    for names, size in sizes.items()
    for name in names.split()
}
_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBERS: dict[str, float] = {word: n for n, word in enumerate(_SMALL.split())} | {"a": 1, "an": 1, "half": -0.5}
_NUMBERS |= {word: 20 + 10 * n for n, word in enumerate(_TENS.split())}
_SCALES = {"k": 1e3, "thousand": 1e3, "grand": 1e3, "million": 1e6, "billion": 1e9, "hundred": 100, "dozen": 12}
_SCALES |= {"千": 1e3, "万": 1e4, "億": 1e8}
_PERIODS = {"hourly": "hour", "daily": "day", "weekly": "week", "monthly": "month", "yearly": "year", "annual": "year"}
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]}|t?\\.)?" for name in _MONTHS if name != "may") + "|(?-i:May)"
_DAY_NUMBER = r"[0-3]?\d(?:st|nd|rd|th)?\b(?![:%]|,\d{3})"

_VALUE = re.compile(
    rf"""(?<![a-z0-9_.])(?:
      (?P<iso>\d{{4}}-\d\d-\d\d)
    | (?:(?P<day>{_DAY_NUMBER})\ (?:of\ )?)?(?P<month>{_MONTH})(?![a-z])
      (?:\ (?P<day_after>{_DAY_NUMBER})(?:[-–]\d\d?\b)?)?
      (?:\ ?,?\ (?P<year>\d{{4}})\b)?
    | (?P<weekday>(?:mon|tues|wednes|thurs|fri|satur|sun)day)s?\b
    | (?P<noon>noon|midday)\b
    | (?P<hour>\d\d?)(?::(?P<minute>\d\d)|(?=\ ?[ap]\.?m\b))(?:\ ?(?P<half_day>[ap])\.?m\b)?
    | (?P<code>\#\w+|[a-z]+(?:\+\+|\#)|v?\d+(?:\.\d+){{2,}}|\d+(?:/\d+)+
        |[a-z][a-z_]*-?\d[\w.]*\b|\w+\.[a-z]{{2,4}}\b|[a-z]+_\w+)
    | (?P<sign>[-−]|minus\ |negative\ )?(?:(?P<currency>[$€£¥₹])\ ?)?
      (?:(?P<digits>\d{{1,15}}(?:,\d{{3}})*(?:\.\d+)?)(?:st|nd|rd|th)?
        |(?P<words>(?:(?:{_TENS.replace(" ", "|")})[-\ ])?(?:{"|".join([*_SMALL.split(), *_TENS.split()])})\b
          |(?:half\ )?an?(?=\ (?:dozen|hundred|thousand|million|minute|hour|day|week|fortnight|month|year|decade)\b)))
      (?:\ ?(?P<scale>{"|".join(_SCALES)})(?![a-z]))?
      (?:(?:\ degrees)?[\ -]?(?P<unit>{"|".join(map(re.escape, sorted(_UNITS, key=len, reverse=True)))})s?(?![a-z]))?
      (?P<and_half>半|\ and\ a\ half)?
    | (?P<name>(?-i:[A-Z][^\W\d_]*(?:[-\ ](?!(?i:{_MONTH})\b)[A-Z][^\W\d_]+)*))(?![\w+\#])
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_PERIOD = re.compile(
    rf"(?:\b(?:a|an|per|each|every) |/)(second|minute|hour|day|week|month|year)\b|\b({'|'.join(_PERIODS)})"
)
_COUNTED = re.compile(r"[ -]([^\W\d]+)")
_AT_MOST = re.compile(r"(?:under|below|less than|fewer than) $")
_AT_LEAST = re.compile(r"(?:over|above|more than|at least) $")
_ABOUT = re.compile(r"(?:about|around|roughly|approximately|nearly|almost|~|約) ?$")
_RANGE = re.compile(r"(?:between \S+ and|\d ?(?:to|–|-)) ?$")

CONVERSION_SLACK = 0.03  # covers 30-day months, 1024-byte kilobytes and rounded miles
ROUGHLY = 0.12  # how far "about" stretches
YEARS = range(1000, 2100)


class Value(NamedTuple):
    kind: str  # a key of `_SIZES`, or number, date, weekday, clock, code or name
    start: int
    end: int
    text: str
    unit: str = ""  # for a number, what it counts
    low: float = 0
    high: float = 0
    period: float = 0  # seconds, for a rate
    date: tuple[int, int, int] = (0, 0, 0)  # 0 for a part that is not given

    @property
    def is_amount(self) -> bool:
        return self.kind == "number" or self.kind in _SIZES


def values_in(text: str) -> list[Value]:
    rate = _PERIOD.search(text.lower())
    period = _UNITS[rate[1] or _PERIODS[rate[2]]][2] if rate else 0
    found: list[Value] = []
    for match in _VALUE.finditer(text):
        value = Value("", match.start(), match.end(), match[0])
        if match["iso"]:
            year, month, day = map(int, match["iso"].split("-"))
            found.append(value._replace(kind="date", date=(year, month, day)))
        elif match["month"]:
            month = [name[:3] for name in _MONTHS].index(match["month"][:3].casefold()) + 1
            day = int(re.sub(r"\D", "", match["day"] or match["day_after"] or "0"))
            found.append(value._replace(kind="date", date=(int(match["year"] or 0), month, day)))
        elif match["hour"] or match["noon"]:
            hour = int(match["hour"] or 12)
            hour = hour % 12 + 12 * (match["half_day"].lower() == "p") if match["half_day"] else hour
            found.append(value._replace(kind="clock", unit=f"{hour}:{match['minute'] or '00'}"))
        elif match["weekday"] or match["code"]:
            kind = "code" if match["code"] else "weekday"
            found.append(value._replace(kind=kind, unit=match[kind].lower().lstrip("#")))
        elif match["name"]:
            words = [word for word in re.split("[- ]", match[0].lower()) if is_content(word)]
            # A capital that only opens the sentence makes no name.
            if len(words) > (not text[: match.start()].strip(" \"'“(")):
                found.append(value._replace(kind="name", unit=" ".join(words)))
        elif amount := _amount(match, value._replace(period=period), found):
            found.append(amount)
    return found


def _amount(match: re.Match[str], value: Value, earlier: list[Value]) -> Value | None:
    """Takes the lower end of a range off `earlier`."""
    words, before = (match["words"] or "").casefold(), match.string[max(match.start() - 24, 0) : match.start()].lower()
    rate = words in ("a", "an") and not match["scale"] and any(each.is_amount for each in earlier)
    if rate or (words == "one" and not match["unit"]):  # "$5 a day", "that one"
        return None
    figure = sum(_NUMBERS.get(word, 0) for word in re.split("[- ]", words))
    figure += float((match["digits"] or "0").replace(",", "")) + (0.5 if match["and_half"] else 0)
    kind, unit, size = _UNITS.get(match["currency"] or (match["unit"] or "").casefold(), ("number", "", 1))
    scale = size * _SCALES.get((match["scale"] or "").casefold(), 1)
    low = high = ((-figure if match["sign"] else figure) - (32 if unit == "°f" else 0)) * scale
    if kind == "number" and (counted := _COUNTED.match(match.string, match.end())) and is_content(counted[1].lower()):
        unit = stem(counted[1].lower())
    if kind == "number" and match[0].isdecimal() and int(match[0]) in YEARS:
        value = value._replace(date=(int(match[0]), 0, 0))
    elif _RANGE.search(before) and earlier and earlier[-1].kind == "number" and earlier[-1].low * scale < high:
        first = earlier.pop()
        low, value = first.low * scale, value._replace(start=first.start, text=match.string[first.start : value.end])
    elif _AT_MOST.search(before):
        low = -math.inf
    elif _AT_LEAST.search(before):
        high = math.inf
    elif _ABOUT.search(before):
        low, high = low - abs(low) * ROUGHLY, high + abs(high) * ROUGHLY
    return value._replace(kind=kind, unit=unit, low=low, high=high)


def comparable(a: Value, b: Value) -> bool:
    """Whether the two could be values of one property."""
    if a.date[0] and b.date[0]:
        return True
    kinds = {a.kind, b.kind}
    if (a.date[0] or b.date[0]) and "time" in kinds:
        return False
    return (
        len(kinds) == 1
        or kinds == {"name", "code"}
        or (a.is_amount and b.is_amount and ("number" in kinds or a.low == b.low))
    )


def agree(a: Value, b: Value) -> bool:
    """Whether the two could be the same value."""
    if not comparable(a, b):
        return False
    if "date" in (a.kind, b.kind):
        return all(x == y for x, y in zip(a.date, b.date, strict=True) if x and y)
    if not a.is_amount:
        first, second = set(a.unit.split()), set(b.unit.split())
        return first <= second or second <= first
    if a.kind != b.kind:  # "5" may be "5 minutes"
        if "number" not in (a.kind, b.kind):
            return False
        bare, other = (a, b) if a.kind == "number" else (b, a)
        size = _UNITS[other.unit][2]
        return agree(bare._replace(kind=other.kind, unit=other.unit, low=bare.low * size, high=bare.high * size), other)
    if a.kind == "money" and a.unit != b.unit:
        return False
    if a.kind == "number" and a.low == b.low and "." in a.text and "." in b.text:
        return a.text == b.text  # versions 3.1 and 3.10
    factor = a.period / b.period if a.period and b.period else 1
    converted = factor != 1 or (a.kind != "number" and a.unit != b.unit)
    gap = max(a.low - b.high * factor, b.low * factor - a.high)
    return gap <= (CONVERSION_SLACK if converted else 1e-12) * min(abs(a.low), abs(a.high))


def unmatched(values: list[Value], others: list[Value]) -> list[Value]:
    return [value for value in values if not any(agree(value, other) for other in others)]
