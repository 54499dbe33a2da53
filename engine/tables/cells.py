"""One cell as people and laboratory systems write it: a number, a quantity, a gap, a unit or a total."""

import math
import re
import unicodedata
from dataclasses import dataclass
from typing import Literal

Mark = Literal[".", ","] | None  # The decimal mark; None where either may be it.

_MISSING = {
    *("", "?", "na", "n/a", "n.a.", "<na>", "nan", "null", "\\n", ".", "missing"),
    *("-", "--", "---", "–", "—", "−", "－"),
    *("#n/a", "#nv", "#n/d", "#n/b", "#i/t", "#saknas!", "#puuttuu!", "#yok", "#н/д"),  # Excel's #N/A.
    *("'--", "not reported", "[not available]", "[not applicable]", "[not evaluated]", "[not reported]"),
    *("[unknown]", "[discrepancy]", "[pending]", "[completed]"),  # These two lines are TCGA's.
}
_DIGITS = r"[+-]?(?:\d+{0}?\d*|{0}\d+)(?:[eE][+-]?\d+)?"
_PLAIN = {".": re.compile(_DIGITS.format(r"\.")), ",": re.compile(_DIGITS.format(","))}
# In threes, or as in India: 1,23,456.
_GROUPS = r"[+-]?[1-9](?:\d{{0,2}}(?:[{1} '’\u00a0\u2009\u202f]\d{{3}})+|\d?(?:,\d\d)+,\d{{3}})(?:{0}\d*)?"
_GROUPED = {".": re.compile(_GROUPS.format(r"\.", ",")), ",": re.compile(_GROUPS.format(",", "."))}
_AS_ASCII = str.maketrans("−－．，٫０１２３４５６７８９", "--.,.0123456789")
_LONGEST = 40

# As `_folded` gives them: µ is Greek, and ² is 2.
_UNIT = (
    r"%|‰|(?:[cmμun]m)[23]?|[kmμunp]g|g|[dmμuf]l|mmhg|°c|years?|yrs?|months?|weeks?|days?|岁"
    r"|(?:[x×*]? ?10[\^*e]?\d\d? ?|[a-zμ]{0,5})/(?:[dmμun]?l|mm[23]|(?:10 ?)?hpf|h|min|k?g|m2)"
)
_IS_UNIT = re.compile(rf"{_UNIT}|[(\[].*[)\]]|n|m|px|pixels?|a|y|jahre|ans|años|anni|-+")
# A result may end in its unit, and in a laboratory's flag for high or low.
_QUANTITY = re.compile(
    r"'?(?P<bound>[<>]=?|[≤≥≦≧=])? ?(?P<number>[-+−]?[.,]?\d(?:[\d.,'’ ]*?\d)??(?:e[-+]?\d+)?) ?"
    rf"(?P<unit>{_UNIT})? ?(?:\*+|!|[↑↓]+|(?<= )(?:hh?|ll?)|\((?:hh?|ll?)\))?"
)
_BOUNDS = {"≤": "<", "≦": "<", "≥": ">", "≧": ">"}

_STATISTICS = """
    total totals subtotal sum mean average avg median sd std stdev stddev deviation se sem variance var cv
    min minimum max maximum range count n iqr q1 q3 25% 50% 75%
    summe gesamt gesamtergebnis ergebnis mittelwert mittel durchschnitt stabw standardabweichung anzahl
    somme moyenne médiane écart suma promedio media mediana desviación mínimo máximo soma média desvio
    totale somma minimo massimo totaal gemiddelde summa medel razem średnia celkem průměr toplam ortalama
    итого всего сумма среднее медиана мин макс
    合计 总计 小计 合計 總計 小計 平均 平均值 平均値 均值 中位数 中央値 标准差 標準偏差
    最小值 最大值 最小値 最大値 합계 평균
"""
_SUMMARY = frozenset(_STATISTICS.split())
_BESIDE_SUMMARY = {"grand", "overall", "standard", "dev", "error", "of", "type", "value", "all", "cases"}
_BESIDE_SUMMARY |= {"for", "in", "group", "class", "patients", "reference", "normal"}


@dataclass(frozen=True)
class Quantity:
    """A number with more than its digits: `35%`, `<0.5`, `12 mm`, `5.2 H`."""

    number: str
    bound: str  # "<" or ">" for a limit, "=" for a value that is said to be exact, or "".
    unit: str


def is_missing(text: str) -> bool:
    return text.strip().casefold() in _MISSING


def readings(text: str) -> dict[str, float]:
    """What `text` is worth under each decimal mark that fits it: 1,234 has two readings."""
    text, found = text.strip().translate(_AS_ASCII), {}
    for mark in ".," if len(text) <= _LONGEST else "":
        if _PLAIN[mark].fullmatch(text):
            found[mark] = float(text.replace(",", "."))
        elif _GROUPED[mark].fullmatch(text) and text.count(mark) <= 1:
            found[mark] = float(re.sub(rf"[^\d{mark}+-]", "", text).replace(",", "."))
    return {mark: value for mark, value in found.items() if math.isfinite(value)}


def has_two_readings(text: str) -> bool:
    return len(set(readings(text).values())) == 2


def shown_mark(text: str) -> Mark:
    """The decimal mark, if `text` can be read in only one way."""
    found = readings(text)
    return None if len(found) != 1 else "." if "." in found else ","


def to_number(text: str, mark: Mark) -> float:
    """The number in `text`, or NaN. With no mark to go by, both 1.234 and 1,234 are decimals."""
    found = readings(text)
    if mark in found:
        return found[mark]
    return min(found.values(), key=abs, default=math.nan)


def quantity(text: str) -> Quantity | None:
    """Parse a number with a limit, unit or flag. None for a plain number, and for other text."""
    found = _QUANTITY.fullmatch(_folded(text)) if len(text) <= _LONGEST else None
    if found is None or found["number"] == found[0] or not readings(found["number"]):
        return None
    bound = (found["bound"] or "")[:1]
    return Quantity(found["number"], _BOUNDS.get(bound, bound), (found["unit"] or "").replace(" ", ""))


def number_in(text: str) -> str:
    """A quantity's digits, and any other text as it is."""
    return found.number if (found := quantity(text)) else text


def is_value(text: str) -> bool:
    return bool(readings(text) or quantity(text))


def is_unit(text: str) -> bool:
    return bool(_IS_UNIT.fullmatch(_folded(text)))


def names_unit(heading: str, unit: str) -> bool:
    """Whether a heading such as “size (mm)” or “Ki67%” states that unit."""
    edge = "" if unit == "%" else r"(?<![^\W\d_])"
    return bool(re.search(rf"{edge}{re.escape(unit)}(?![\w/])", _folded(heading)))


def is_summary(text: str) -> bool:
    """Whether it names a row of statistics: “Total”, “Mean ± SD”, “Summe (n = 40)”."""
    plain = re.sub(r"\(.*\)|[:=].*", "", _folded(text[:80]))
    words = set(re.findall(r"[\w%]+", plain))
    return bool(words & _SUMMARY) and words <= _SUMMARY | _BESIDE_SUMMARY


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))
