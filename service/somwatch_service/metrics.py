"""Prometheus metrics. All come from Redis, so every replica reports the same and no counter falls."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from somwatch.alarms import Alarm, Kind, State
from somwatch.alarms.alarm import HELD
from somwatch_service.store import Asset, Health, Store, Unavailable

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

ASSET_STATES = ("fault", "unknown", "no_data", "drifting", "stopped", "normal")  # worst first
ALARM_SERIES = 5_000  # in each of the two metrics that name an alarm's asset

_UNACKNOWLEDGED = (State.UNACKNOWLEDGED, State.RETURNED)

_Samples = Iterable[tuple[str, float | None]]  # labels as `_labels` writes them, and a value if there is one


def asset_state(asset: Asset) -> str:
    """An asset that has fallen silent is not in the state of its last verdict."""
    return "no_data" if asset.silent or not asset.verdict else asset.verdict["state"]


def worst_first(assets: Iterable[Asset]) -> list[Asset]:
    """By standing condition, then state, then name: an order that holds still while scores flicker."""

    def rank(asset: Asset) -> tuple[int, bool, str]:
        conditions = asset.verdict["alarms"] if asset.verdict else ()
        state = next((kind for kind in ("fault", "unknown") if kind in conditions), asset_state(asset))
        return ASSET_STATES.index(state), not conditions, asset.asset

    return sorted(assets, key=rank)


def exposition(store: Store, version: str, max_assets: int) -> str:
    """One scrape. It is written directly, since a client library's objects cost ten times as much."""
    health = store.health()
    families: list[str] = []
    redis_up = health.redis_up
    if redis_up:
        try:
            families = [*_service(health), *_plant(store, max_assets)]
        except Unavailable:
            redis_up = False
    own = [
        _family("build_info", "The running version.", [(_labels(version=version), 1)]),
        _family("redis_up", "Whether Redis answers. While 0, no alarm is reported.", [("", redis_up)]),
        _family("ready", "Whether readings are being scored, as /readyz.", [("", redis_up and health.ready)]),
    ]
    return "".join(own + families)


def _service(health: Health) -> Iterator[str]:
    yield _family("redis_memory_used_bytes", "Memory in use by Redis.", [("", health.memory_used)])
    yield _family("redis_memory_max_bytes", "Redis's maxmemory; 0 for none.", [("", health.memory_max)])

    streams = [(_labels(stream=stream.stream), stream) for stream in health.streams]
    yield _family(
        "worker_up", "Whether a worker holds the stream.", ((k, bool(s.worker)) for k, s in streams)
    )
    yield _family("stream_lag_entries", "Entries not yet scored.", ((k, s.lag) for k, s in streams))
    yield _family("stream_lag_seconds", "Age of the oldest such entry.", ((k, s.lag_s) for k, s in streams))
    for name, count, meaning in (
        ("readings_total", "readings", "Readings scored."),
        ("readings_skipped_total", "skipped", "Readings that were late or repeated."),
        ("entries_rejected_total", "dead_letters", "Entries sent to the dead-letter stream."),
        ("entries_lost_total", "lost", "Entries that were trimmed away before they were read."),
        ("stream_resets_total", "resets", "Times that the stream was deleted and made again."),
    ):
        yield _family(name, meaning, ((key, getattr(stream.counts, count)) for key, stream in streams))
    raised = ((_labels(kind=kind), sum(s.counts.alarms.get(kind, 0) for _, s in streams)) for kind in Kind)
    yield _family("alarms_raised_total", "Alarms raised.", raised)

    hooks = [(_labels(stream=s.stream, webhook=hook.name), hook) for _, s in streams for hook in s.webhooks]
    waiting = ((key, hook.waiting_s) for key, hook in hooks)
    yield _family("webhook_waiting_seconds", "Age of the oldest undelivered change.", waiting)
    yield _family("webhook_failures_total", "Deliveries that failed.", ((k, h.failures) for k, h in hooks))
    yield _family("webhook_dropped_total", "Changes given up on.", ((k, h.dropped) for k, h in hooks))


def _plant(store: Store, max_assets: int) -> Iterator[str]:
    versions = ((_labels(model=name), version) for name, version in store.models.catalog().active.items())
    yield _family("model_active_version", "The version in service.", versions)

    # Oldest first, so that in a flood the cap never makes a reported alarm seem to resolve.
    alarms = store.alarms.open()[::-1]
    counts = Counter((alarm.kind, alarm.state) for alarm in alarms)
    cells = [(kind, state) for kind in Kind for state in State if state is not State.NORMAL]
    yield _family("alarms_open", "Open alarms.", ((_labels(kind=k, state=s), counts[k, s]) for k, s in cells))
    active = _alarm_series(alarm for alarm in alarms if alarm.active and alarm.state not in HELD)
    waiting = _alarm_series(alarm for alarm in alarms if alarm.state in _UNACKNOWLEDGED)
    meaning = "1 while an alarm's condition lasts, unless it is shelved, suppressed or out of service."
    yield _family("alarm_active", meaning, active[:ALARM_SERIES])
    yield _family("alarm_unacknowledged", "1 until an alarm is acknowledged.", waiting[:ALARM_SERIES])

    assets = store.assets()
    states = Counter(map(asset_state, assets))
    yield _family("assets", "Assets by state.", ((_labels(state=s), states[s]) for s in ASSET_STATES))
    yield from _per_asset(worst_first(assets)[:max_assets])
    omitted = (len(active) - ALARM_SERIES, len(waiting) - ALARM_SERIES, len(assets) - max_assets)
    meaning = "Alarms and assets that the caps left out of this scrape."
    yield _family("metrics_omitted_series", meaning, [("", sum(max(0, count) for count in omitted))])


def _alarm_series(alarms: Iterable[Alarm]) -> list[tuple[str, float]]:
    # Two alarms can share their labels, and Prometheus refuses a repeated series.
    keys = dict.fromkeys(_labels(asset=alarm.asset, kind=alarm.kind, fault=alarm.fault) for alarm in alarms)
    return [(key, 1) for key in keys]


def _per_asset(assets: Sequence[Asset]) -> Iterator[str]:
    keyed = [(_labels(asset=asset.asset), asset) for asset in assets]
    heard = ((key, asset.heard_at.timestamp()) for key, asset in keyed)
    yield _family("asset_last_seen_timestamp_seconds", "When the last usable reading arrived.", heard)
    # A silent asset's last score would read as a healthy one.
    live = [(key, asset.asset, asset.verdict) for key, asset in keyed if asset.verdict and not asset.silent]
    yield _family(
        "asset_score", "Distance from normal; 1 is the limit.", ((k, v["score"]) for k, _, v in live)
    )
    drifting = [(_labels(asset=name, fault=v["drift_fault"]), v) for _, name, v in live if v["drift_fault"]]
    progress = ((key, verdict["drift_progress"]) for key, verdict in drifting)
    yield _family("asset_drift_progress", "0 is normal, 1 the fault as taught.", progress)
    eta = ((key, verdict["drift_eta_s"]) for key, verdict in drifting)
    yield _family("asset_drift_eta_seconds", "Forecast time until progress reaches 1.", eta)


def _labels(**labels: str) -> str:
    return "{" + ",".join([f'{name}="{_escaped(value)}"' for name, value in labels.items()]) + "}"


def _escaped(value: str) -> str:
    return value.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")


def _family(name: str, meaning: str, samples: _Samples) -> str:
    name = f"somwatch_{name}"
    kind = "counter" if name.endswith("_total") else "gauge"
    lines = [f"{name}{labels} {value + 0}\n" for labels, value in samples if value is not None]  # True is 1
    return f"# HELP {name} {meaning}\n# TYPE {name} {kind}\n" + "".join(lines)
