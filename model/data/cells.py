"""What a table's cell means: nothing, a number (with either decimal mark), or text."""

import math
import re

MISSING = frozenset(["", "?", "-", "–", "—", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"])  # noqa: RUF001
SIGNS = str.maketrans({"\N{MINUS SIGN}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"})


def _number_pattern(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{group}'\s]\d{{3}})+|\d+)"
    return re.compile(rf"[-+]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?")


NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
GROUPING = {".": re.compile(r"[,'\s]"), ",": re.compile(r"[.'\s]")}


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that makes a number of it."""
    text = cell.strip().translate(SIGNS)
    if text.lower().lstrip("+-") in ("inf", "infinity"):
        return dict.fromkeys(NUMBER, math.inf)
    return {
        mark: float(GROUPING[mark].sub("", text).replace(mark, "."))
        for mark, pattern in NUMBER.items()
        if pattern.fullmatch(text)
    }


def is_number(cell: str) -> bool:
    return bool(readings(cell))
