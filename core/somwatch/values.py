"""What one cell means: a number, a switch word, a quality or a time.

Files, the stream, Telegraf and classify all read by these rules. The patterns suit both `re` and polars,
so that the reader of files can apply them to a whole column at once.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from enum import Enum
from functools import lru_cache
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

Numbers = TypeVar("Numbers", float, NDArray[np.float64])

_LONGEST = 500  # characters. Longer text is neither a number nor a quality, and is kept out of the caches
_LONGEST_STATE = 40

# Numbers

_GROUPS = r"^[-+]?[1-9][0-9]{0,2}(?:\%s[0-9]{3})"
UNCLEAR = {mark: _GROUPS % mark + "$" for mark in ".,"}  # 1.234 or 1,234
GROUPED = {".": _GROUPS % "." + r"+(?:,[0-9]*)?$", ",": _GROUPS % "," + r"+(?:\.[0-9]*)?$"}
THOUSANDS = r"[\s'\u2019]"
SPACED = rf"^[-+]?[0-9]{{1,3}}(?:{THOUSANDS}[0-9]{{3}})+(?:[.,][0-9]*)?$"  # 1 234,5 or 1'234.5
UNUSUAL_DIGITS = r"[\u2212\uff10-\uff19]"  # a true minus sign, and full-width digits
CURRENCY = r"^([-+(]?)[$€£¥₹] ?"  # before the number, as in -$0.25
NEGATIVE = r"^(?:([0-9][0-9.,]*)-|\(([0-9][0-9.,]*)\))$"  # 1.5- and (1.5)


def number(cell: object) -> float | None:
    """The number in a cell: NaN if it is empty or not finite, and None if it holds something else.

    A cell by itself has nothing to show its decimal mark, so 1.234 is a fraction and 1,234 is no number.
    """
    if isinstance(cell, str):
        try:
            value = _plain_number(cell)
        except ValueError:
            return _written_number(cell) if len(cell) <= _LONGEST else None
    elif cell is None:
        return math.nan
    elif isinstance(cell, bool):
        return None
    else:
        try:
            value = float(cell)  # type: ignore[arg-type]
        except (TypeError, OverflowError):
            return None
    return value if math.isfinite(value) else math.nan


def _plain_number(text: str) -> float:
    if "_" in text or not text.isascii():  # which Python would take, and no other program
        raise ValueError(text)
    return float(text)


@lru_cache(maxsize=1024)
def _written_number(text: str) -> float | None:
    text = text.strip()
    if text.lower() in ("", "null"):
        return math.nan
    if re.search(UNUSUAL_DIGITS, text):
        text = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    text = re.sub(NEGATIVE, r"-\1\2", re.sub(CURRENCY, r"\1", text))
    if re.match(SPACED, text):
        text = re.sub(THOUSANDS, "", text)
    if re.match(UNCLEAR[","], text) or re.search(",(?![0-9])", text):
        return None
    for mark in ",.":
        if re.match(GROUPED[mark], text) and not re.match(UNCLEAR[mark], text):
            text = text.replace(mark, "")
            break
    with suppress(ValueError):
        value = _plain_number(text.replace(",", ".", 1))
        return value if math.isfinite(value) else math.nan
    return None


# Switches

SWITCH_WORDS = {
    word: float(state)
    for pair in ("false true", "off on", "closed open", "stopped running", "no yes", "falsch wahr", "aus ein")
    for state, word in enumerate(pair.split())
}

States = tuple[str, ...]  # a switch's own words for 0, 1 and so on, as `state_word` gives them; or none
_MOST_STATES = 12

# What systems write in place of a value, and so is no state of a switch.
_NO_VALUE = re.compile(
    r"\b(?:bad|n/?a|nan|null|unavailable|unknown|undefined|invalid|unreliable|missing|stale|offline|time ?out"
    r"|comms?|no (?:data|value|signal|result|sample)|not connected|scan off|pt created|calc failed)\b|^#"
)
_AT_REST = re.compile(r"(?:un|in|dis|de|not? |non)|(?:normal|ok|stop|close|idle|low|stand ?by)\b")


class Trained(Protocol):
    """A model, as far as these rules need to know it."""

    @property
    def sensors(self) -> tuple[str, ...]: ...
    @property
    def normal_sample(self) -> NDArray[np.float64]: ...
    @property
    def states(self) -> Mapping[str, States]: ...
    @property
    def units(self) -> Mapping[str, str]: ...


def switches(model: Trained) -> dict[str, bool]:
    """For each sensor, whether it is a switch: it has words, or its normal values begin and end at 0 or 1."""
    normal = model.normal_sample
    ends = np.fmin.reduce(normal, initial=np.inf), np.fmax.reduce(normal, initial=-np.inf)
    ranges = zip(model.sensors, *ends, strict=True)
    return {sensor: {low, high} <= {0, 1} or sensor in model.states for sensor, low, high in ranges}


def state_word(text: str) -> str | None:
    """Text without its case, spacing and Unicode form, if it could name a state such as Auto."""
    return _state_word(text) if len(text) <= _LONGEST_STATE else None


@lru_cache(maxsize=1024)
def _state_word(text: str) -> str | None:
    word = " ".join(unicodedata.normalize("NFKC", text).casefold().replace("_", " ").split())
    is_name = word[:1].isalpha() or re.fullmatch(r"[0-9] ?[-:=(].*[^\W\d].*", word)  # or as in "1 - Auto"
    return word if is_name and not (_NO_VALUE.search(word) or is_quality_text(word)) else None


def own_states(texts: Mapping[str, int]) -> States:
    """The words for 0, 1 and so on of a sensor that has no numbers, from how often it gave each text.

    They are its two commonest and any that make one in a hundred, if together they make nineteen in twenty.
    There are none if the usual words suffice. Off and on keep their 0 and 1, which a live source may send.
    """
    words: Counter[str] = Counter()
    for text, count in texts.items():
        if word := state_word(text):
            words[word] += count
    common = words.most_common(_MOST_STATES)
    own = dict(common[:2]) | {word: count for word, count in common if 100 * count >= words.total()}
    if len(own) < 2 or 20 * sum(own.values()) < 19 * words.total() or own.keys() <= SWITCH_WORDS.keys():
        return ()
    ranked = sorted(own, key=lambda word: (SWITCH_WORDS.get(word, 0.5), not _AT_REST.match(word), word))
    if SWITCH_WORDS.get(ranked[-1]) == 1:
        ranked.insert(1, ranked.pop())
    return tuple(ranked)


def switch_word(cell: object, states: States = ()) -> float | None:
    """The place of a switch's own word; 1 or 0 for a word such as On or closed, or a boolean; else None."""
    word = state_word(str(cell).strip()) if isinstance(cell, str | bool) else None
    if word in states:
        return float(states.index(word))
    usual = SWITCH_WORDS.get(word or "")
    if usual is None or len(states) <= 2:
        return usual
    return usual if SWITCH_WORDS.get(states[int(usual)]) == usual else None  # On is neither Auto nor Hand


def sensor_value(cell: object, is_switch: bool, states: States = ()) -> float | None:
    """A sensor's value: NaN if it is missing, and None if it is, besides, text that no rule knows.

    Only a switch takes switch words. From a flow meter, "Off" is a status, and must not become a zero.
    """
    if type(cell) is float and math.isfinite(cell):  # nearly every one, so it is spared a call
        return cell
    value = number(cell)
    if value is not None:
        return value
    if isinstance(cell, str) and len(cell) <= _LONGEST and (flagged := re.match(FLAGGED, cell.strip())):
        good = quality(flagged[2]) is QualityCode.GOOD
        return sensor_value(flagged[1], is_switch, states) if good else math.nan
    if (state := switch_word(cell, states)) is not None:
        return state if is_switch else math.nan
    return math.nan if isinstance(cell, str) and is_quality_text(cell) else None


# Qualities

_GOOD_WORD = re.compile(r"(?:status)?good|ok|true|valid|normal|gut")
_BAD_WORD = re.compile(r"(?:status)?(?:bad|uncertain|questionable)")
_STATUS_CODE = re.compile(r"\(0x([0-9a-f]{1,8})\)$")  # ends the text that Telegraf and benthos-umh send
FLAGGED = r"^([^{}]+?)\s*(\{[^{}]*\})(?:\s*@.*)?$"  # 12.5 {ok}, and perhaps who set it
# Flags that tell of the plant or of the log, and leave the value true.
_HARMLESS_FLAG = re.compile(
    r"(?:un)?(?:in|acked)?alarm|overrid|manual|start|modified|interpolated|outoforder"
)
_OPC_DA_GOOD = range(192, 256)
_OPC_UA_INFO_BITS = 0x400  # OPC UA has no code between 0 and this
OPC_UA_UNCERTAIN = 0x40000000  # this and above is not good


class QualityCode(Enum):
    """What a quality says. A bare number needs its source's help: 0 is good in OPC UA and bad in OPC DA."""

    # Whether it is good from a source that speaks OPC DA, and from any other; and whether it shows the first.
    GOOD = True, True, False
    BAD = False, False, False
    OPC_DA_GOOD = True, True, True
    OPC_UA_GOOD = False, True, False

    def __init__(self, good_in_opc_da: bool, good_elsewhere: bool, shows_opc_da: bool) -> None:
        self._good = good_elsewhere, good_in_opc_da
        self.shows_opc_da = shows_opc_da

    def is_good(self, opc_da: bool) -> bool:
        """`opc_da`: whether the source has sent a code that shows it."""
        return self._good[opc_da]


def quality(cell: object) -> QualityCode:
    """No quality at all is good."""
    if cell is None:
        return QualityCode.GOOD
    if isinstance(cell, dict | list):  # which as text would look like flags
        return QualityCode.BAD
    text = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
    return _quality(text) if len(text) <= _LONGEST else QualityCode.BAD


@lru_cache(maxsize=1024)
def _quality(text: str) -> QualityCode:
    text = text.strip().lower()
    if (flags := _flags(text)) is not None:
        return QualityCode.GOOD if _are_good(flags) else QualityCode.BAD
    if _BAD_WORD.match(text):
        return QualityCode.BAD
    if coded := _STATUS_CODE.search(text):  # the words before it can say "good" of a value that is not
        return QualityCode.GOOD if int(coded[1], 16) < OPC_UA_UNCERTAIN else QualityCode.BAD
    code = int(text, 16) if re.fullmatch(r"0x[0-9a-f]{1,8}", text) else number(text)
    if code is None:
        return QualityCode.GOOD if _GOOD_WORD.match(text) else QualityCode.BAD
    if math.isnan(code):
        return QualityCode.GOOD
    if code in _OPC_DA_GOOD:
        return QualityCode.OPC_DA_GOOD
    ua_good = code == 0 or _OPC_UA_INFO_BITS <= code < OPC_UA_UNCERTAIN
    return QualityCode.OPC_UA_GOOD if ua_good else QualityCode.BAD


def _flags(text: str) -> list[str] | None:
    """The flags in text such as `{down,stale}` or `[ok]`. None if it is no list of flags."""
    if not re.fullmatch(r"\{[\w\s,;|-]*\}|\[(?:[a-z][a-z\s,;|_-]*)?\]", text):
        return None
    return [flag for part in re.split("[,;|]", text[1:-1]) if (flag := re.sub(r"[\s_-]", "", part))]


def _are_good(flags: list[str]) -> bool:
    if len(flags) == 4 and set(flags) <= {"0", "1", "f", "t", "false", "true"}:
        # BACnet's status flags: in alarm, fault, overridden, out of service.
        return all(flag[0] in "0f" for flag in flags[1::2])
    return all(_HARMLESS_FLAG.match(flag) or _GOOD_WORD.match(flag) for flag in flags)


def is_no_value(text: str) -> bool:
    """Whether text says that there is no value, as Offline and No Data do."""
    return bool(_NO_VALUE.search(text.strip().lower().replace("_", " ")))


def is_quality_text(text: str) -> bool:
    """Whether text can only be a quality. OK and Normal may be a machine's state."""
    text = text.strip().lower()
    worded = _BAD_WORD.match(text) or text.startswith(("good", "statusgood")) or _STATUS_CODE.search(text)
    return bool(worded) or (text.startswith("{") and _flags(text) is not None)


# Times

_EARLIEST, _LATEST = -2_208_988_800.0, 1e11  # seconds since the epoch: the years 1900 and 5138


def epoch_seconds(count: Numbers) -> Numbers:
    """Seconds, from a count of seconds, ms, µs or ns since the epoch. Its size tells which."""
    thousands = 1 * (count >= _LATEST) + (count >= _LATEST * 1e3) + (count >= _LATEST * 1e6)
    seconds: Numbers = count / 1000.0**thousands
    return seconds


def is_moment(seconds: float | NDArray[np.float64]) -> Any:
    """Whether seconds since the epoch can be a reading's time, or for an array, which can."""
    return (seconds >= _EARLIEST) & (seconds < _LATEST)


def moment(cell: Any) -> float:
    """Seconds since the epoch, from a count or from ISO 8601, UTC unless it says. NaN if it is neither."""
    try:
        if isinstance(cell, bytes):
            cell = cell.decode()
        if isinstance(cell, str) and "-" in cell[4:5]:
            cell = datetime.fromisoformat(cell)
        if isinstance(cell, datetime):
            seconds = (cell if cell.tzinfo else cell.replace(tzinfo=UTC)).timestamp()
        else:
            seconds = epoch_seconds(float(cell))
    except (ValueError, TypeError, OverflowError):
        return math.nan
    return seconds if is_moment(seconds) and not isinstance(cell, bool) else math.nan
