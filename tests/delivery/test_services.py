"""Apprise against real mail and HTTP servers."""

import email
import email.policy
import json
from dataclasses import replace

import pytest
from aiosmtpd.controller import Controller

from somwatch_service.cli import main
from somwatch_service.delivery import sending
from tests.delivery.plant import CAVITATION, accepted, raise_alarms, serving, until
from tests.pager import SECRET, running_pager

MESSAGE = sending.Notification("Title", "Body", "https://plant.example/#/alarms", "info")
NASTY = "<b>P</b> <!channel> @all [x](https://plant.example) =?utf-8?q?=0ABcc:_eve?="


class Mailbox:
    def __init__(self):
        self.mails, self.unknown = [], set()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.unknown:
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(
            (envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.SMTP))
        )
        return "250 OK"


@pytest.fixture
def mailbox(authority, free_port):
    box = Mailbox()
    server = Controller(
        box, "127.0.0.1", free_port, server_hostname="plant.example", tls_context=authority[1]
    )
    box.url = f"mailto://127.0.0.1:{free_port}?from=somwatch@plant.example&to=ann@plant.example"
    server.start()
    yield box
    server.stop()


def test_mail_goes_over_tls_from_a_process_of_its_own_and_text_stays_text(store, mailbox, authority):
    url = mailbox.url.replace("mailto:", "mailtos:")
    assert "certificate is not trusted" in sending.notify(sending.Order(url, MESSAGE, None)).error
    condition = replace(CAVITATION, fault="wear\r\nBcc: eve@plant.example")
    with serving(store, notify=url, ca_file=authority[0]):
        raise_alarms(store, NASTY, condition=condition)
        until(store, delivered=1)
    ((addresses, mail),) = mailbox.mails
    assert (addresses, mail["bcc"], mail.get_content_type()) == (["ann@plant.example"], None, "text/plain")
    assert (
        mail["subject"].replace("\N{ZERO WIDTH SPACE}", "") == f"{NASTY}: Fault, wear Bcc: eve@plant.example"
    )
    assert mail.get_content().startswith(f"{NASTY} has wear  Bcc: eve@plant.example.")


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize("field", [",", "&cc="])
def test_one_bad_address_neither_floods_nor_blocks_the_others_and_can_be_resent(store, mailbox, field):
    mailbox.unknown = {"bob@plant.example"}
    with serving(store, notify=f"{mailbox.url}{field}bob@plant.example"):
        raise_alarms(store, "Pump 1", "Pump 2")
        receiver = until(store, set_aside=2)
        assert "only some addresses were reached" in receiver.refusal
        assert [addresses for addresses, _ in mailbox.mails] == [["ann@plant.example"]] * 2
        mailbox.unknown = set()
        store.receivers.resend(receiver.name)
        until(store, backlog=0, error=None)
    assert "bob@plant.example" in mailbox.mails[-1][0]
    assert "Pump 1, Pump 2" in mailbox.mails[-1][1].get_content()


@pytest.mark.parametrize("form", ["mmost://{}/token", "json://{}?format=markdown", "json://{}?format=html"])
def test_markup_and_mentions_are_not_live(pager, form):
    url = form.format(f"127.0.0.1:{pager.server_port}")
    assert not sending.notify(sending.Order(url, replace(MESSAGE, body=NASTY), None)).error
    (sent,) = accepted(pager)
    text = sent.get("text") or sent["message"]
    live = ["<!channel>", "[x](", "@all"] if "text" in sent else ["<!channel>", "<b>"]
    assert [markup for markup in live if markup in text] == []
    assert MESSAGE.link in text


def test_teams_gets_a_card_with_a_working_link(authority):
    with running_pager(authority[1]) as teams:
        url = f"workflow://127.0.0.1:{teams.server_port}/flow/signature"
        order = sending.Order(url, replace(MESSAGE, body="<at>Ann</at> *now*"), None)
        assert "certificate is not trusted" in sending.notify(order).error
        assert not sending.notify(replace(order, ca_file=authority[0])).error
    card = accepted(teams)[0]["attachments"][0]["content"]
    assert card["body"][-1]["text"] == f"\\<at\\>Ann\\</at\\> \\*now\\*\n\n[Open in somwatch]({MESSAGE.link})"
    assert "entities" not in card["msteams"]


def test_neither_a_redirect_nor_an_optional_url_passes_for_a_delivery(pager):
    pager.answer, pager.reply_headers = lambda _: 302, {"Location": pager.url}
    assert sending.notify(sending.Order(f"{pager.channel}?optional=yes", MESSAGE, None)).error == "HTTP 302"


def test_the_time_limit_is_on_the_whole_call(dripping, monkeypatch):
    monkeypatch.setattr(sending, "TIMEOUT_S", 0.8)
    assert sending.send(sending.Order(f"json://{dripping}", MESSAGE, None)).error == "no answer in 0.8 s"


@pytest.mark.usefixtures("in_process")
def test_the_command_tries_every_receiver_and_names_each_failure(pager, free_port, monkeypatch, capsys):
    monkeypatch.setenv(
        "SOMWATCH_NOTIFY", f"mailto://ann:sesame@127.0.0.1:{free_port}?from=a@plant.example,{pager.channel}"
    )
    monkeypatch.setenv("SOMWATCH_WEBHOOKS", pager.url)
    monkeypatch.setenv("SOMWATCH_WEBHOOK_SECRET", SECRET)
    with pytest.raises(SystemExit, match="Not every"):
        main(["notify", "test"])
    out = capsys.readouterr().out
    assert [line.partition(": ")[2] for line in out.splitlines()] == [
        "failed, connection refused",
        "sent",
        "sent",
    ]
    assert "sesame" not in out
    message, event = accepted(pager)
    assert (message["title"], event["action"], event["announce"]) == (
        "Test message from somwatch",
        "test",
        False,
    )

    with pytest.raises(SystemExit) as ended:
        main(["notify", "test", pager.channel])
    assert (ended.value.code, len(pager.received)) == (0, 3)
    assert "This is a test" in json.loads(pager.request[2])["message"]
