"""How an attempt went, in words that cannot hold a URL or a password."""

import os
import re
import smtplib
import socket
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

REFUSALS = (400, 413, 422)  # these answers may be about one event, and not about the receiver
LONGEST_RETRY_AFTER_S = 3600.0  # a mistaken header must not silence alarms for a day


@dataclass(frozen=True)
class Attempt:
    """With no `error`, a delivery. `partial` is a message that reached only some of its addresses."""

    error: str | None = None
    status: int | None = None
    retry_after_s: float = 0.0
    partial: bool = False

    @property
    def refused(self) -> bool:
        return self.status in REFUSALS and not self.retry_after_s


def answered(status: int, headers: Mapping[str, str]) -> Attempt:
    if 200 <= status < 300:
        return Attempt()
    return Attempt(f"HTTP {status}", status, _retry_after_s(headers.get("retry-after", "").strip()))


def timed_out(limit_s: float) -> Attempt:
    return Attempt(f"no answer in {limit_s:g} s")


def failed(error: BaseException) -> Attempt:
    """Exceptions' own messages quote URLs, so only their types and codes are used."""
    cause: BaseException | None = error
    while cause:
        if words := _words(cause):
            return Attempt(words)
        cause = cause.__cause__ or cause.__context__
    return Attempt(type(error).__name__)


def _words(error: BaseException) -> str | None:
    match error:
        case ssl.SSLCertVerificationError():
            reason = error.verify_message.partition(",")[0]  # what follows is the host
            return f"its certificate is not trusted ({reason}); SOMWATCH_CA_FILE adds an authority"
        case ssl.SSLError():
            return f"TLS failed ({error.reason})"
        case smtplib.SMTPAuthenticationError():
            return f"SMTP {error.smtp_code}, the user or password is refused"
        case smtplib.SMTPResponseException():
            return f"SMTP {error.smtp_code}"
        case smtplib.SMTPRecipientsRefused():
            return f"SMTP {min(code for code, _ in error.recipients.values())}, an address is refused"
        case socket.gaierror():
            return "its host name is not found"
        case TimeoutError():
            return "no answer in time"
        case OSError(errno=int(number)):
            return os.strerror(number).lower()
    return None


def _retry_after_s(header: str) -> float:
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", header):
        return min(float(header), LONGEST_RETRY_AFTER_S)
    try:
        until = parsedate_to_datetime(header)
    except (ValueError, OverflowError):
        return 0.0
    wait = until.replace(tzinfo=until.tzinfo or UTC) - datetime.now(UTC)
    return min(max(0.0, wait.total_seconds()), LONGEST_RETRY_AFTER_S)
