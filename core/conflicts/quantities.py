"""Reads amounts with their units, since NLI models cannot tell that 90 seconds is 1.5 minutes."""

from __future__ import annotations

import math
import re
import unicodedata
from typing import NamedTuple

_DAY = 86400.0
_YEAR = 365.25 * _DAY
# Each unit's dimension, and its size in that dimension's base unit.
_UNITS: dict[str, tuple[str, float]] = {
    name: (dimension, size)
    for dimension, sizes in {
        "time": {
            "ms millisecond": 0.001,
            "s sec second 秒": 1,
            "min minute 分": 60,
            "h hr hour 時間": 3600,
            "day 日間": _DAY,
            "week 週間": 7 * _DAY,
            "fortnight": 14 * _DAY,
            "month か月 ヶ月 カ月": _YEAR / 12,
            "quarter": _YEAR / 4,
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
            "mile": 1609.3,
        },
        "mass": {"mg milligram": 0.001, "g gram": 1, "kg kilo kilogram": 1000, "lb pound": 453.6, "oz ounce": 28.35},
        "volume": {"ml millilitre milliliter": 0.001, "l litre liter": 1, "gallon": 3.785},
        "data": {"kb kilobyte": 1e3, "mb megabyte": 1e6, "gb gigabyte": 1e9, "tb terabyte": 1e12},
    }.items()
    for names, size in sizes.items()
    for name in names.split()
}
_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBERS = {word: n for n, word in enumerate(_SMALL.split())} | {w: 20 + 10 * n for n, w in enumerate(_TENS.split())}
_SCALES = {
    "k": 1e3,
    "thousand": 1e3,
    "grand": 1e3,
    "million": 1e6,
    "billion": 1e9,
    "hundred": 100,
    "dozen": 12,
    "千": 1e3,
    "万": 1e4,
    "億": 1e8,
}
_PERIODS = {"hourly": "hour", "daily": "day", "weekly": "week", "monthly": "month", "yearly": "year", "annual": "year"}
_IDIOMS = {
    r"\bhalf an hour\b": "30 minutes",
    r"\ban hour and a half\b": "90 minutes",
    r"\bhalf a dozen\b": "6",
    r"\bhalf of\b": "50% of",
    r"\ba quarter of\b": "25% of",
    r"\bnoon\b|\bmidday\b": "12 pm",
    r"\bfortnightly\b": "every 2 weeks",
    r"\ba (?=dozen|hundred|thousand|million)": "1 ",
    r"\b(is|for|in|takes|lasts|within|after|over|under|about) an? (?=minute|hour|day|week|fortnight|month|year"
    r"|decade)": r"\1 1 ",
    r"(\d)時間半": r"\1.5時間",
}
_NUMBER_WORD = re.compile(rf"\b(?:({_TENS.replace(' ', '|')})[- ])?({'|'.join(_NUMBERS)})\b")
_UNIT = "|".join(sorted(_UNITS, key=len, reverse=True))
_AMOUNT = re.compile(
    r"(?<![a-z0-9_.])(?:(?P<hour>\d{1,2})(?::(?P<minute>\d\d) ?|(?= ?[ap]\.?m\b) ?)(?:(?P<half>[ap])\.?m\b)?"
    rf"|(?P<number>\d{{1,15}}(?:,\d{{3}})*(?:\.\d+)?)(?: ?(?P<scale>{'|'.join(_SCALES)})(?![a-z]))?"
    rf"(?:[ -]?(?P<unit>{_UNIT})s?(?![a-z]))?)"
)
_PERIOD = re.compile(
    rf"(?:\b(?:a|an|per|each|every) |/)(second|minute|hour|day|week|month|year)\b|\b({'|'.join(_PERIODS)})"
)
_AT_MOST = re.compile(r"(?:under|below|less than|fewer than) \W?$")
_AT_LEAST = re.compile(r"(?:over|above|more than|at least) \W?$")
_ABOUT = re.compile(r"(?:about|around|roughly|approximately|nearly|almost|~|約) ?\W?$")
_RANGE = re.compile(r"(?:between \W?[\d.]+ and|(?<![\d-])[\d.]+ ?(?:to|–|-)) ?\W?$")

CONVERSION_SLACK = 0.03  # covers 30-day months, 1024-byte kilobytes and rounded miles
ROUGHLY = 0.12  # how far "about" stretches


class Amount(NamedTuple):
    dimension: str  # empty for a bare number
    unit: str
    low: float
    high: float
    period: float  # seconds, for a rate; else 0


def amounts_in(text: str) -> list[Amount]:
    text = unicodedata.normalize("NFKC", text).lower()
    for idiom, plain in _IDIOMS.items():
        text = re.sub(idiom, plain, text)
    text = _NUMBER_WORD.sub(lambda m: str(_NUMBERS.get(m[1], 0) + _NUMBERS[m[2]]), text)
    rate = _PERIOD.search(text)
    period = _UNITS[rate[1] or _PERIODS[rate[2]]][1] if rate else 0
    found: list[Amount] = []
    for match in _AMOUNT.finditer(text):
        if match["hour"]:
            hour = (
                int(match["hour"]) % 12 + (12 if match["half"] == "p" else 0) if match["half"] else int(match["hour"])
            )
            minutes = hour * 60 + int(match["minute"] or 0)
            found.append(Amount("clock", "", minutes, minutes, 0))
            continue
        dimension, size = _UNITS.get(match["unit"], ("", 1))
        size *= _SCALES.get(match["scale"], 1)
        low = high = float(match["number"].replace(",", "")) * size
        before = text[max(match.start() - 24, 0) : match.start()]
        if _RANGE.search(before) and found and found[-1].low * size < high:
            low = found.pop().low * size
        elif _AT_MOST.search(before):
            low = 0
        elif _AT_LEAST.search(before):
            high = math.inf
        elif _ABOUT.search(before):
            low, high = low * (1 - ROUGHLY), high * (1 + ROUGHLY)
        found.append(Amount(dimension, match["unit"] or "", low, high, period))
    return found


def agree(a: Amount, b: Amount) -> bool:
    """Whether the two could be the same amount."""
    if a.dimension and b.dimension and a.dimension != b.dimension:
        return False
    rescaled = bool(a.period and b.period and a.period != b.period)
    factor = a.period / b.period if rescaled else 1
    slack = 1 + (CONVERSION_SLACK if rescaled or a.unit != b.unit else 1e-12)
    return a.low <= b.high * factor * slack and b.low * factor <= a.high * slack


def compare_amounts(a: list[Amount], b: list[Amount]) -> tuple[bool, bool]:
    """(each side has an amount that the other lacks, otherwise, they agree on one)."""
    clash = any(not any(agree(x, y) for y in b) for x in a) and any(not any(agree(x, y) for x in a) for y in b)
    return clash, not clash and any(agree(x, y) for x in a for y in b)
