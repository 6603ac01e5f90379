"""One call of a webhook: its signature, time limit and trust."""

import base64
import threading
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
import standardwebhooks

from somwatch_service.delivery import webhooks
from somwatch_service.delivery.attempt import LONGEST_RETRY_AFTER_S, answered
from somwatch_service.worker_options import WorkerOptions
from tests.pager import SECRET, running_pager
from tests.servers import wait_for
from tests.store.test_docs import examples

BODY = '{"asset": "Pömp 1"}'.encode()
KEY = b"a key of some length"
STANDARD = "whsec_" + base64.b64encode(KEY).decode()


def route(url, secret=SECRET, ca_file=None):
    (webhook,) = WorkerOptions(webhooks=url, webhook_secret=secret).receivers()
    return webhooks.WebhookRoute(webhook, ca_file)


@pytest.mark.parametrize("secret", [STANDARD, STANDARD.rstrip("="), "0123456789abcdef" * 3])
def test_the_library_verifies_with_the_secret_as_it_was_given(pager, secret):
    answers = []

    def verify(_):
        try:
            standardwebhooks.Webhook(secret).verify(pager.request[2], dict(pager.request[1]))
            answers.append(200)
        except standardwebhooks.WebhookVerificationError:
            answers.append(401)
        return answers[-1]

    pager.answer, hook = verify, route(pager.url, secret)
    assert [hook.post(f"id-{number}", BODY).error for number in range(5)] == [None] * 5
    assert answers.count(401) == (0 if secret.startswith("whsec_") else webhooks.CONVINCING)


@pytest.mark.parametrize(("secret", "key"), [(SECRET, SECRET.encode()), (STANDARD, KEY)])
def test_the_documented_check_passes_at_the_first_request_even_after_refusals(pager, secret, key):
    documented, hook = {}, route(pager.url, secret)
    exec(examples("notifications.md", "python")[0], documented)
    pager.answer = lambda _: 400
    assert all(hook.post("id", BODY).refused for _ in range(3))
    pager.answer = lambda _: 200
    assert not hook.post("id", BODY).error
    assert documented["is_genuine"](key, *pager.received[0])


def test_the_time_limit_is_on_the_whole_call(dripping, monkeypatch):
    monkeypatch.setattr(webhooks, "TIMEOUT_S", 0.15)
    assert route(f"http://{dripping}/").post("id", BODY).error == "no answer in 0.15 s"
    wait_for(
        lambda: all(thread.name != "somwatch-call" for thread in threading.enumerate()), "the call to end"
    )


def test_a_plants_own_authority_is_trusted_from_the_setting_or_the_system(authority, monkeypatch):
    file, context = authority
    with running_pager(context) as pager:
        assert "certificate is not trusted" in route(pager.url).post("id", BODY).error
        assert not route(pager.url, ca_file=file).post("id", BODY).error
        monkeypatch.setenv("SSL_CERT_FILE", file)  # where OpenSSL looks for the system's
        monkeypatch.setattr(webhooks, "trusted", webhooks.trusted.__wrapped__)
        assert not route(pager.url).post("id", BODY).error


def test_a_failure_names_its_cause(free_port):
    assert route(f"http://127.0.0.1:{free_port}/").post("id", BODY).error == "connection refused"


def test_retry_after_is_seconds_or_a_date_within_reason():
    def wait_s(header):
        return answered(503, {"retry-after": header}).retry_after_s

    assert [wait_s(text) for text in ("7", "9" * 400, "-1", "nan", "", "Mon, 01 Jan 2001 00:00:00 GMT")] == [
        *(7, LONGEST_RETRY_AFTER_S, 0, 0, 0, 0)
    ]
    assert round(wait_s(format_datetime(datetime.now(UTC) + timedelta(minutes=20), usegmt=True)) / 600) == 2
