"""Prometheus metrics. All come from Redis, so every replica reports the same and no counter falls."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric, Sample
from prometheus_client.registry import Collector

from somwatch.alarms import Alarm, AlarmState, Kind
from somwatch.alarms.alarm import AWAITING, HELD
from somwatch_service.receiver_metrics import receiver_series
from somwatch_service.source_metrics import source_series
from somwatch_service.standing import Ranked, count_blind, count_states, worst_first
from somwatch_service.store import ServiceHealth, Store, Unavailable

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4

ALARM_SERIES = 5_000  # of each lesser kind, in each of the two metrics that name an alarm's asset
NEVER_CAPPED = (Kind.FAULT, Kind.UNKNOWN)  # the limit on assets bounds these

_Samples = Iterable[tuple[dict[str, str], float | None]]  # labels, and a value if there is one


def exposition(store: Store, version: str, max_assets: int) -> bytes:
    """One scrape."""
    return generate_latest(_StoreCollector(store, version, max_assets))


@dataclass(frozen=True)
class _StoreCollector(Collector):
    store: Store
    version: str
    max_assets: int

    def collect(self) -> Iterator[Metric]:
        health = self.store.health()
        redis_up, families = health.redis_up, []
        if redis_up:
            try:
                families = [*_service(health), *_plant(self.store, self.max_assets)]
            except Unavailable:
                redis_up = False
        yield _family("build_info", "The running version.", [({"version": self.version}, 1)])
        yield _single("redis_up", "Whether Redis answers. While 0, no alarm is reported.", redis_up)
        yield _single("ready", "Whether readings are being scored, as /readyz.", redis_up and health.ready)
        yield from families


def _service(health: ServiceHealth) -> Iterator[Metric]:
    yield _single("redis_memory_used_bytes", "Memory in use by Redis.", health.memory_used)
    yield _single("redis_memory_max_bytes", "Redis's maxmemory; 0 for none.", health.memory_max)

    streams = [({"stream": stream.stream}, stream) for stream in health.streams]
    held = ((key, bool(stream.worker)) for key, stream in streams)
    yield _family("worker_up", "Whether a worker holds the stream.", held)
    yield _family("stream_lag_entries", "Entries not yet scored.", ((k, s.lag) for k, s in streams))
    yield _family("stream_lag_seconds", "Age of the oldest such entry.", ((k, s.lag_s) for k, s in streams))

    counts = [(key, stream.counts) for key, stream in streams]
    for name, meaning, samples in (
        ("readings_total", "Readings scored.", [(k, c.readings) for k, c in counts]),
        ("readings_skipped_total", "Late or repeated readings.", [(k, c.skipped) for k, c in counts]),
        ("entries_rejected_total", "Dead letters.", [(k, c.dead_letters) for k, c in counts]),
        ("entries_lost_total", "Entries removed before they were read.", [(k, c.lost) for k, c in counts]),
        ("stream_resets_total", "Times that the stream was emptied.", [(k, c.resets) for k, c in counts]),
    ):
        yield _family(name, meaning, samples)
    raised = (({"kind": kind.value}, sum(c.alarms.get(kind, 0) for _, c in counts)) for kind in Kind)
    yield _family("alarms_raised_total", "Alarms raised.", raised)

    hooks = [(key | {"webhook": hook.name}, hook) for key, stream in streams for hook in stream.webhooks]
    waiting = ((key, hook.waiting_s) for key, hook in hooks)
    yield _family("webhook_waiting_seconds", "Age of the oldest undelivered change.", waiting)
    yield _family("webhook_failures_total", "Deliveries that failed.", ((k, h.failures) for k, h in hooks))
    yield _family("webhook_dropped_total", "Changes given up on.", ((k, h.dropped) for k, h in hooks))
    yield from (_family(*series) for series in receiver_series(hooks))
    yield from (_family(*series) for series in source_series(health.sources))


def _plant(store: Store, max_assets: int) -> Iterator[Metric]:
    versions = (({"model": name}, version) for name, version in store.models.catalog().active.items())
    yield _family("model_active_version", "The version in service.", versions)

    # Oldest first, so that in a flood the cap never makes a reported alarm seem to resolve.
    alarms = store.alarms.open()[::-1]
    counts = Counter((alarm.kind, alarm.state) for alarm in alarms)
    cells = [(kind, state) for kind in Kind for state in AlarmState if state is not AlarmState.NORMAL]
    opened = (({"kind": kind.value, "state": state.value}, counts[kind, state]) for kind, state in cells)
    yield _family("alarms_open", "Open alarms.", opened)
    active, more_active = _alarm_series(a for a in alarms if a.active and a.state not in HELD)
    waiting, more_waiting = _alarm_series(a for a in alarms if a.state in AWAITING)
    meaning = "1 while an alarm's condition lasts, unless it is shelved, suppressed or out of service."
    yield _family("alarm_active", meaning, active)
    yield _family("alarm_unacknowledged", "1 until an alarm is acknowledged.", waiting)

    fleet = worst_first(store.assets(), alarms)
    yield _family("assets", "Assets by state.", (({"state": s}, n) for s, n in count_states(fleet).items()))
    blind = (({"state": state}, number) for state, number in count_blind(fleet).items())
    yield _family("assets_blind", "Assets of which nothing is known now, those in a fault included.", blind)
    yield from _per_asset(fleet[:max_assets])
    omitted = more_active + more_waiting + max(0, len(fleet) - max_assets)
    meaning = "Alarms and assets that the caps left out of this scrape."
    yield _single("metrics_omitted_series", meaning, omitted)


def _alarm_series(alarms: Iterable[Alarm]) -> tuple[_Samples, int]:
    """The series, and how many are left out. Each kind has its own cap, so that no flood hides another."""
    # Two alarms can share their labels, and Prometheus refuses a repeated series.
    keys = dict.fromkeys((alarm.asset, alarm.kind, alarm.fault) for alarm in alarms)
    seen, series = Counter[Kind](), []
    for asset, kind, fault in keys:
        seen[kind] += 1
        if kind in NEVER_CAPPED or seen[kind] <= ALARM_SERIES:
            series.append(({"asset": asset, "kind": kind.value, "fault": fault}, 1))
    return series, len(keys) - len(series)


def _per_asset(fleet: Sequence[Ranked]) -> Iterator[Metric]:
    keyed = [({"asset": asset.asset}, asset) for asset, _ in fleet]
    heard = ((key, asset.heard_at.timestamp()) for key, asset in keyed)
    yield _family("asset_last_seen_timestamp_seconds", "When the last usable reading arrived.", heard)
    # An old score would read as a healthy one.
    live = [(key, a.verdict) for key, a in keyed if a.verdict and a.watched and not a.silent]
    yield _family("asset_score", "Distance from normal; 1 is the limit.", ((k, v["score"]) for k, v in live))
    loose = ((key | {"sensor": v["unfamiliar"]}, 1) for key, v in live if v.get("unfamiliar"))
    yield _family("asset_unfamiliar", "1 while a condition is outside its learned range.", loose)
    off = ((key, 1) for key, asset in keyed if asset.needs_baseline)
    yield _family("asset_baseline_needed", "1 if it has been off since its first reading.", off)
    drifting = [(key | {"fault": v["drift_fault"]}, v) for key, v in live if v["drift_fault"]]
    progress = ((key, verdict["drift_progress"]) for key, verdict in drifting)
    yield _family("asset_drift_progress", "0 is normal, 1 the fault as taught.", progress)
    eta = ((key, verdict["drift_eta_s"]) for key, verdict in drifting)
    yield _family("asset_drift_eta_seconds", "Forecast time until progress reaches 1.", eta)


def _single(name: str, meaning: str, value: float) -> Metric:
    return _family(name, meaning, [({}, value)])


def _family(name: str, meaning: str, samples: _Samples) -> Metric:
    name = f"somwatch_{name}"
    family = (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(name, meaning)
    family.samples = [Sample(name, labels, value) for labels, value in samples if value is not None]
    return family
