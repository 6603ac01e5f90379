"""What people are sent, and when."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from somwatch.alarms import Action, Kind
from somwatch.errors import InputError
from somwatch_service.channels import parse_channel
from somwatch_service.delivery import people, wording
from somwatch_service.settings import load_settings
from somwatch_service.store import DEFAULT_STREAM
from somwatch_service.store.outbox import Outbox
from somwatch_service.store.receivers import Receiver, Roll
from tests.delivery.plant import CAVITATION, SILENCE, accepted, raise_alarms, receivers, serving, until
from tests.servers import wait_for

pytestmark = pytest.mark.usefixtures("in_process")


def titles(pager):
    return [message["title"] for message in accepted(pager)]


def test_an_announcement_has_advice_and_a_link_and_other_changes_are_not_sent(store, pager):
    store.receivers.publish_address("https://plant.example/somwatch/")
    with serving(store, notify=pager.channel):
        alarm = raise_alarms(store, "Pump 3")[0].alarm
        until(store, delivered=1)
        store.alarms.act(alarm.id, Action.ACK, "ann")
        store.alarms.act(alarm.id, Action.UNACK, "bob", "not fixed")
        until(store, delivered=2, backlog=0)
    first, second = accepted(pager)
    assert (first["title"], first["type"]) == ("Pump 3: Fault, cavitation", "failure")
    assert first["message"].split("\n\n") == [
        "Pump 3 has cavitation.",
        "Advice: Check the suction strainer.",
        f"Raised {alarm.raised_at:%Y-%m-%d %H:%M:%S} UTC.",
        f"https://plant.example/somwatch/#/alarms/{alarm.id}",
    ]
    assert "bob has made it unacknowledged again: not fixed" in second["message"]


def test_a_message_that_had_to_wait_says_how_things_now_stand(store, pager):
    pager.answer = lambda _: 400 if "mistyped" in pager.request[0] else 200
    with serving(store, notify=f"{pager.channel}-mistyped"):
        alarm = raise_alarms(store, "Pump 3")[0].alarm
        until(store, set_aside=1)
    store.alarms.act(alarm.id, Action.ACK, "ann")
    with serving(store, notify=pager.channel):
        until(store, delivered=1, backlog=0)
    assert "Now acknowledged." in accepted(pager)[0]["message"]


def test_each_url_chooses_by_kind_and_asset(store, pager):
    chosen = ["?kinds=no_data", "?assets=Pump+*,Fan%2C%20east&kinds=fault,drift&:team=pumps"]
    with serving(store, notify=[pager.channel + query for query in chosen]):
        raise_alarms(store, "Pump 1", "Fan, east", "Fan, west")
        raise_alarms(store, "Pump 2", condition=SILENCE)
        wait_for(lambda: [to.backlog for to in receivers(store)] == [0, 0])
    assert sorted((message.get("team", ""), message["title"]) for message in accepted(pager)) == [
        ("", "Pump 2: No data"),
        ("pumps", "Fan, east: Fault, cavitation"),
        ("pumps", "Pump 1: Fault, cavitation"),
    ]


def test_a_name_with_brackets_chooses_only_that_asset(store, pager):
    with serving(store, notify=f"{pager.channel}?assets=Pump%20%5B1%5D"):
        raise_alarms(store, "Pump 1", "Pump [1]")
        wait_for(lambda: [to.backlog for to in receivers(store)] == [0])
    assert titles(pager) == ["Pump [1]: Fault, cavitation"]


def test_a_fault_that_was_announced_as_unknown_reaches_those_who_chose_faults(store, pager):
    with serving(store, notify=f"{pager.channel}?kinds=fault"):
        raise_alarms(store, "Pump 3", condition=replace(CAVITATION, kind=Kind.UNKNOWN, fault="unknown"))
        [named] = raise_alarms(store, "Pump 3")
        until(store, delivered=1, backlog=0)
    assert not named.announce
    assert titles(pager) == ["Pump 3: Fault, cavitation"]


def test_a_url_that_chooses_less_does_not_swallow_what_was_waiting(store, pager):
    with serving(store, notify=pager.channel):
        pass
    raise_alarms(store, "Pump 1")
    with serving(store, notify=f"{pager.channel}?assets=Fan*"):
        assert [(to.removed, to.backlog) for to in receivers(store)] == [(False, 0), (True, 1)]


def test_a_flood_is_a_digest_that_begins_with_the_worst(store, pager, monkeypatch):
    monkeypatch.setattr(people, "DIGEST_GAP_S", (0.05, 0.05))
    with serving(store, notify=pager.channel):
        pass
    raise_alarms(store, *(f"Meter {number}" for number in range(1200)), condition=SILENCE)
    raise_alarms(store, "Pump 1", "Pump 2")
    with serving(store, notify=pager.channel, public_url="https://plant.example"):
        until(store, delivered=1202)
        raise_alarms(store, "Pump 3", "Pump 4")
        until(store, delivered=1204, backlog=0)
    assert titles(pager) == ["1,202 alarms on 1,202 assets", "2 alarms on 2 assets"]
    _, worst, rest, link = accepted(pager)[0]["message"].split("\n\n")
    assert worst == "Fault, cavitation (2): Pump 1, Pump 2. Advice: Check the suction strainer."
    assert rest.startswith("No data (1,200): Meter 0, Meter 1, ")
    assert rest.endswith(f" and {1199 - rest.count(', ')} more.")
    assert link == "https://plant.example/#/alarms"


def test_a_digest_fits_a_small_service_and_counts_what_it_leaves_out(store):
    conditions = [replace(CAVITATION, fault=f"fault_{number}", advice="Look. " * 100) for number in range(30)]
    alarms = [raise_alarms(store, condition.fault, condition=condition)[0].alarm for condition in conditions]
    body = wording.digest(alarms, None, 1000).body
    assert len(body) < 800
    assert body.endswith(f"And {30 - body.count('Fault, ')} more.")


def test_a_digest_keeps_past_alarms_and_different_advice_apart(store):
    alarm = raise_alarms(store, "A")[0].alarm
    others = replace(alarm, id="b", asset="B", past=True), replace(alarm, id="c", asset="C", advice="")
    assert wording.digest([alarm, *others], None, 1000).body.split("\n\n")[1:] == [
        "Fault, cavitation (1): A. Advice: Check the suction strainer.",
        "Fault, cavitation (1): C.",
        "Fault, cavitation, in past readings (1): B. Advice: Check the suction strainer.",
    ]


@pytest.mark.parametrize(("every_s", "most_messages"), [(90, 40), (10, 48), (1, 48)])
def test_an_hour_of_alarms_makes_few_messages_and_none_waits_long(every_s, most_messages):
    start, recent, waiting, sizes = datetime.fromtimestamp(0, UTC), (), [], []
    for second in range(3600):
        now = start + timedelta(seconds=second)
        waiting += [second] * (second % every_s == 0)
        count, hold_s = people.pace(recent, len(waiting), now)
        if waiting and not hold_s:
            assert second - waiting[0] <= people.DIGEST_GAP_S[1]
            recent, waiting = people.noted(recent, count, now), waiting[count:]
            sizes.append(count)
    assert sizes[:10] == [1] * 10
    assert len(sizes) <= most_messages
    assert people.pace(recent, 1, now + timedelta(minutes=10)) == (1, 0)


def test_an_alarm_is_repeated_each_period_until_it_is_acknowledged(store, pager):
    lease, channel = store.lease(DEFAULT_STREAM, "worker", 5), parse_channel(f"{pager.channel}?kinds=fault")
    Roll(lease.server, lease.keys).enrol([Receiver(channel.name, "notify")])
    outbox = Outbox(lease.server, lease.keys, channel.name)
    route = people.PeopleRoute(channel, outbox, lambda: None, 1800, None)
    enrolled = outbox.standing().record.reminded_at
    wait_for(lambda: store.now() - enrolled > timedelta(milliseconds=5))
    first, second = (event.alarm for event in raise_alarms(store, "Pump 1", "Pump 2"))
    raise_alarms(store, "Meter", condition=SILENCE)

    def sent_at(now):
        pager.received.clear()
        route.remind(outbox.standing().record, now)
        return titles(pager)

    def sent_after(minutes):
        return sent_at(first.created_at + timedelta(minutes=minutes))

    assert sent_at(enrolled + timedelta(minutes=30)) == []  # the alarms are younger than that
    assert sent_after(31) == ["Still unacknowledged: 2 alarms on 2 assets"]
    assert sent_after(60) == []
    store.alarms.act(first.id, Action.ACK, "ann")
    pager.answer = lambda _: 503
    assert sent_after(62) == []
    pager.answer = lambda _: 200
    assert sent_after(63) == ["Still unacknowledged: Pump 2: Fault, cavitation"]
    store.alarms.act(second.id, Action.SHELVE, "ann", "later", 600)
    assert sent_after(100) == []


def test_a_worker_sends_the_reminders(store, pager):
    with serving(store, notify=pager.channel, remind_after_s=0.05):
        raise_alarms(store, "Pump 1")
        wait_for(lambda: len(pager.received) >= 3)
    assert set(titles(pager)) == {
        f"{again}Pump 1: Fault, cavitation" for again in ("", "Still unacknowledged: ")
    }


def test_a_variable_holds_several_urls_that_have_commas_of_their_own(monkeypatch):
    mail = "mailto://127.0.0.1?from=a@plant.example&to=b@plant.example,c@plant.example"
    monkeypatch.setenv("SOMWATCH_NOTIFY", f"{mail}&kinds=fault,drift, json://127.0.0.1\nform://127.0.0.1")
    first, *others = load_settings().channels()
    assert (first.url, first.selection.kinds) == (mail, (Kind.DRIFT, Kind.FAULT))
    assert [channel.url for channel in others] == ["json://127.0.0.1", "form://127.0.0.1"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"notify": "sesame"}, "begins with its service"),
        ({"notify": "pigeon://sesame"}, "cannot use the pigeon:// URL"),
        ({"notify": "slack://sesame/-/-"}, "cannot use the slack:// URL"),
        ({"notify": "json://127.0.0.1/sesame?kinds=faults"}, "'faults' is not a kind"),
        ({"notify": "json://127.0.0.1/sesame?assets="}, "`assets=` is empty"),
        ({"public_url": "plant.example"}, "SOMWATCH_PUBLIC_URL: It must be the dashboard's address"),
        ({"ca_file": __file__}, "holds no certificate"),
        ({"ca_file": "missing.pem"}, "No such file"),
    ],
)
def test_a_setting_that_cannot_work_is_refused_without_its_secret(settings, cause, caplog):
    with pytest.raises(InputError, match=cause) as refusal:
        load_settings(**settings)
    assert "sesame" not in str(refusal.value) + caplog.text


def test_links_lead_to_a_name_that_others_can_reach():
    assert load_settings(host="::1").address(81) == "http://[::1]:81"
    assert (
        load_settings(host="0.0.0.0", allowed_hosts="plant.example").address(81) == "http://plant.example:81"
    )
    assert load_settings(public_url="https://plant.example").address(81) == "https://plant.example"
