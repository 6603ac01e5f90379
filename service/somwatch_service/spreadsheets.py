"""Text and times in the CSV that somwatch writes."""

import csv
import io
import re
from collections.abc import Iterable
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

from somwatch.errors import InputError

BYTE_ORDER_MARK = "\ufeff"  # without it, Excel does not take a file for UTF-8

# Where a cell can begin. A spreadsheet that splits on semicolons or tabs does not see the quotes around
# a field in the middle of a line, so a line break inside one begins a cell as well.
_FORMULA = re.compile(r'\A(?=[\t\r])|(?:\A|(?<=[;\t\r\n]))(?=[\s"]*[=+\-@])')


def as_plain_text(text: str) -> str:
    """A spreadsheet would run a cell that begins like a formula. An apostrophe before it keeps it text."""
    return _FORMULA.sub("'", text)


def as_spreadsheet_time(time: datetime, zone: tzinfo) -> str:
    """Excel reads this as a date in every language. With a `T` or an offset it would stay text."""
    return time.astimezone(zone).replace(tzinfo=None).isoformat(" ", "seconds")


def named_zone(name: str) -> tzinfo:
    try:
        return UTC if name == "UTC" else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(f"There is no time zone {name!r}. Name one such as Europe/Oslo.") from None


def as_csv(rows: Iterable[Iterable[object]], delimiter: str) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()
