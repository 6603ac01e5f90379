"""Handing one message to Apprise, in a process of its own.

Apprise blocks, cannot be interrupted, tells only whether it worked, takes no authority to trust, and logs
parts of URLs. A process can be ended at the time limit, and its libraries can be watched and adjusted
without touching the service's.
"""

import faulthandler
import logging
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import msgspec

from somwatch_service.delivery.attempt import Attempt, answered, failed, timed_out
from somwatch_service.delivery.trust import trusted

TIMEOUT_S = 30.0  # mail servers delay their greeting on purpose, and a URL may have many addresses

# Many chat services act on these even in plain text: a mention, a link with a label, and Slack's forms.
_LIVE = re.compile(r"((?<!\w)@(?=\S)|\](?=\()|<(?=[!#]|\w+:))")
_BREAK = "\N{ZERO WIDTH SPACE}"
_VERBATIM = ("mailto", "json", "xml", "form")  # services that act on nothing in plain text


@dataclass(frozen=True)
class Notification:
    """Plain text. `urgency` is one of Apprise's: info, warning or failure."""

    title: str
    body: str
    link: str | None
    urgency: str


@dataclass(frozen=True)
class Order:
    url: str = field(repr=False)
    message: Notification
    ca_file: str | None


def send(order: Order) -> Attempt:
    command = [sys.executable, "-P", "-m", __name__]
    try:
        # In a session of its own, so that Ctrl-C lets the message finish.
        done = subprocess.run(
            command,
            input=msgspec.json.encode(order),
            capture_output=True,
            timeout=TIMEOUT_S,
            start_new_session=True,
        )
        return msgspec.json.decode(done.stdout.rpartition(b"\n")[2], type=Attempt)
    except subprocess.TimeoutExpired:
        return timed_out(TIMEOUT_S)
    except msgspec.DecodeError:
        return Attempt(f"the sending process ended with status {done.returncode}")
    except OSError as error:
        return Attempt(f"no sending process could be started: {failed(error).error}")


def notify(order: Order) -> Attempt:
    """What the process does."""
    import apprise
    from apprise.conversion import text_to_markdown

    # A redirected POST becomes a GET, whose 200 would pass for a delivery.
    asset = apprise.AppriseAsset(app_id="somwatch", app_desc="somwatch", http_redirects=False)
    service: Any = apprise.Apprise.instantiate(order.url, asset, suppress_exceptions=False)
    service.optional, service.retry = False, 0  # the outbox has to hear of every failure
    message, form = order.message, apprise.NotifyFormat.TEXT
    # In a header, =? would begin an encoded word, which can hold any character.
    title, body = message.title.replace("=?", f"={_BREAK}?"), message.body
    if not order.url.lower().startswith(_VERBATIM):
        title, body = (_LIVE.sub(rf"\1{_BREAK}", text) for text in (title, body))
    if service.resolve_format(form) == apprise.NotifyFormat.MARKDOWN:
        # Apprise would escape the link along with the rest.
        form, body = apprise.NotifyFormat.MARKDOWN, text_to_markdown(body)  # type: ignore[no-untyped-call]
        title = title if service.title_maxlen else text_to_markdown(title)  # type: ignore[no-untyped-call]
        body += f"\n\n[Open in somwatch]({message.link})" if message.link else ""
    elif message.link:
        body += f"\n\n{message.link}"
    with _watching(service, order.ca_file) as witness:
        if apprise.Apprise(service, asset).notify(body, title, message.urgency, body_format=form):
            return Attempt()
    if witness.reached:
        return Attempt(f"only some addresses were reached: {witness.outcome.error}", partial=True)
    return witness.outcome


class _Witness(logging.Handler):
    """Keeps the first sign of trouble. Apprise logs while it handles an exception, so that shows here."""

    def __init__(self) -> None:
        super().__init__()
        self.reached = False
        self._failures: list[Attempt] = []

    @property
    def outcome(self) -> Attempt:
        return self._failures[0] if self._failures else Attempt("the service did not accept it")

    def note(self, outcome: Attempt) -> None:
        if outcome.error:
            self._failures.append(outcome)

    def emit(self, record: logging.LogRecord) -> None:
        if isinstance(error := sys.exception(), OSError):  # those of requests and smtplib too
            self.note(failed(error))
        elif str(record.msg).startswith("SMTP recipient"):  # a copy's address; the others have the mail
            self.note(Attempt("an address is refused"))
            self.reached = True


@contextmanager
def _watching(service: Any, ca_file: str | None) -> Iterator[_Witness]:
    from unittest.mock import patch

    from requests.adapters import HTTPAdapter

    witness, logger = _Witness(), logging.getLogger("apprise")
    request, pool = HTTPAdapter.send, HTTPAdapter.build_connection_pool_key_attributes
    mark = service.mark_delivered

    def watched_request(*arguments: Any, **options: Any) -> Any:
        reply = request(*arguments, **options)
        witness.note(answered(reply.status_code, reply.headers))
        return reply

    def trusting_pool(adapter: HTTPAdapter, prepared: Any, verify: Any, cert: Any = None) -> Any:
        host, options = pool(adapter, prepared, verify, cert)
        secure = verify and host["scheme"] == "https"
        return host, {**options, "ssl_context": trusted(ca_file)} if secure else options

    def watched_mark(*arguments: Any, **options: Any) -> None:
        witness.reached = True
        mark(*arguments, **options)

    service.mark_delivered = watched_mark
    logger.setLevel(logging.DEBUG)
    with (
        patch.multiple(logger, handlers=[witness], propagate=False),
        patch.multiple(HTTPAdapter, send=watched_request, build_connection_pool_key_attributes=trusting_pool),
        patch("ssl.create_default_context", lambda *_, **__: trusted.__wrapped__(ca_file)),
    ):
        yield witness


if __name__ == "__main__":
    faulthandler.dump_traceback_later(2 * TIMEOUT_S, exit=True)  # in case the service is killed meanwhile
    result = notify(msgspec.json.decode(sys.stdin.buffer.read(), type=Order))
    sys.stdout.buffer.write(b"\n" + msgspec.json.encode(result))
