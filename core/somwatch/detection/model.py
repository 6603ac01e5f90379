"""A trained model: frozen, and safe to share between threads."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from somwatch import recordings as reading
from somwatch.detection import handover, model_file
from somwatch.detection.arrays import Codes, Doubles, Slots
from somwatch.detection.assembly import Basis, Legend
from somwatch.detection.detector import Detector
from somwatch.detection.findings import Reusable
from somwatch.detection.history import end_to_end
from somwatch.detection.limits.sensitivity import smallest_changes
from somwatch.detection.matching import Numbering, align
from somwatch.detection.migrations import state_from_format_1
from somwatch.detection.normal.baselines import Baseline, reference
from somwatch.detection.settings import Settings
from somwatch.detection.state import FORMAT_KEY, LINES, LIVE, PAST
from somwatch.detection.summary import Difference, Region, Summary
from somwatch.detection.timing.notes import feed_notes
from somwatch.detection.timing.parts import with_parts_joined
from somwatch.detection.verdicts import Verdicts
from somwatch.errors import InputError, ModelFileError
from somwatch.files import write_atomically
from somwatch.recordings.names import match_names
from somwatch.recordings.notes import listed
from somwatch.recordings.recording import DEFAULT_ASSET, NORMAL, Recording
from somwatch.recordings.tags import TagMap
from somwatch.som import Map
from somwatch.som.compiled import Noted, one_blas_thread
from somwatch.values import States, switches

REFERENCE = ""  # the asset of a model's own examples, which no real one can be called
BATCH_CELLS = 130_000  # values judged per pass, so that the steps' arrays stay in the processor's cache


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `somwatch.train` and `somwatch.load` give.

    Attributes:
        summary: What training learned, and how well it expects to do.
        units: Engineering unit by sensor, where known.
        advice: What to check, by fault.
    """

    basis: Basis
    detector: Detector
    legend: Legend
    summary: Summary
    units: Mapping[str, str]
    advice: Mapping[str, str]

    _migrated_from = b""  # a file of an older format, by whose digest the model is known

    def __repr__(self) -> str:
        return f"<Model of {len(self.sensors)} sensors and {len(self.faults)} faults>"

    @property
    def sensors(self) -> tuple[str, ...]:
        return self.detector.sensors

    @property
    def faults(self) -> tuple[str, ...]:
        return self.detector.faults

    @property
    def settings(self) -> Settings:
        return self.basis.settings

    @property
    def baselines(self) -> Mapping[str, Baseline]:
        """By asset."""
        return self.basis.baselines

    @property
    def conditions(self) -> tuple[str, ...]:
        """The sensors that explain the others, and raise no process alarm themselves."""
        profile = self.basis.profile
        return tuple(compress(self.sensors, profile.judged & ~profile.watched))

    @property
    def local_models(self) -> int:
        """How many operating states have a model of their own."""
        return len(self.detector.models.mean)

    @cached_property
    def smallest_change(self) -> Mapping[str, float | None]:
        """By sensor, in its own unit: the lasting offset that raises an alarm about half the time."""
        with one_blas_thread():
            basis, stops = self.basis, bool(self.detector.run_condition)
            changes = smallest_changes(basis.normal, basis.profile, basis.healthy_runs(), stops)
        rounded = (float(f"{change:.3g}") if change == change else None for change in changes)
        return dict(zip(self.sensors, rounded, strict=True))

    @property
    def unwatched(self) -> tuple[str, ...]:
        """The sensors that could move by more than their whole normal range without an alarm."""
        widths = self.basis.profile.high - self.basis.profile.low
        changes = zip(self.smallest_change.items(), widths, strict=True)
        return tuple(sensor for (sensor, change), width in changes if change and 0 < width < change)

    @property
    def period_s(self) -> float | None:
        """The usual time between readings, or None if the history had no times."""
        return self.detector.sampling.period if np.isfinite(self.detector.sampling.gap) else None

    def score(self, source: "reading.Source", options: "reading.ReadOptions | None" = None) -> Verdicts:
        """A verdict on every reading. Sensors are matched by name, and each recording starts afresh."""
        options = replace(self.read_options(options), keep_untimed=True)
        recordings = reading.as_recordings(source, options, sensors=self.sensors)
        return Verdicts.join([self.scorer().score(recording) for recording in recordings])

    def read_options(self, options: "reading.ReadOptions | None" = None) -> "reading.ReadOptions":
        """Options under which tags, units and words such as On and Off are read as this model knows them."""
        options = self.settings.read_options(options)
        return replace(options, switches=self.switches, states=self.states, units=self.units)

    @property
    def tags(self) -> TagMap:
        return self.settings.tags

    def with_tags(self, tags: TagMap) -> "Model":
        """A copy that also has this mapping, as `TagMap.plus` joins them. Its verdicts are the same."""
        named = {sensor for _, sensor, _ in tags.lines()}
        if named and not match_names(list(named), self.sensors):
            raise InputError(f"The table names none of the model's sensors: {listed(self.sensors)}.")
        settings = self.settings.model_copy(update={"tags": self.tags.plus(tags)})
        return replace(self, basis=replace(self.basis, settings=settings))

    @cached_property
    def switches(self) -> Mapping[str, bool]:
        """By sensor, whether its only normal values are 0 and 1."""
        return switches(self)

    @property
    def states(self) -> Mapping[str, States]:
        """By switch, its own words for 0 and 1, if its history had any."""
        return self.summary.states

    def scorer(self) -> "Scorer":
        """For scoring one recording piece by piece."""
        return Scorer(self)

    def classify(self, values: ArrayLike | Mapping[str, float], times: ArrayLike | None = None) -> Verdicts:
        """Verdicts on one reading or a window, by name or in the order of `sensors`, with no history."""
        if isinstance(values, Mapping):
            [named] = reading.as_recordings([values], replace(self.read_options(), keep_untimed=True))
            return self.score(named if times is None else replace(named, times=np.full(len(named), times)))
        rows = np.atleast_2d(np.asarray(values, dtype=np.float64))
        times = np.full(len(rows), np.nan) if times is None else np.atleast_1d(times)
        return self.advance(self.new_states(1), np.zeros(len(rows), dtype=np.int64), times, rows)

    @property
    def state_size(self) -> int:
        return LINES * self.detector.layout.size

    @cached_property
    def state_key(self) -> str:
        """Stored beside a state. It names the state's format and this model."""
        return f"{FORMAT_KEY}:{self.digest}"

    def new_states(self, count: int) -> Doubles:
        """For the asset `default`. `give_baseline` makes one another's."""
        return np.repeat(self._new_state[None], count, axis=0)

    @cached_property
    def _new_state(self) -> Doubles:
        state = handover.new_state(self.detector)
        self.give_baseline(state, DEFAULT_ASSET)
        return state

    def give_baseline(self, state: Doubles, asset: str, own: Baseline | None = None, key: int = 0) -> None:
        """Have a state judged against `own`, or else against what the model has for that asset.

        `key` tells one baseline from another across models. When it changes the machine is taken to
        have changed, and its averages and trends begin again.
        """
        baseline = own or (reference(len(self.sensors)) if asset == REFERENCE else self.baselines.get(asset))
        handover.set_baseline(self.detector, state, baseline, key, afresh=key != self.baseline_key(state))

    def baseline_key(self, state: Doubles) -> int:
        return int(self.detector.layout.fields(state)["sensor"]["baseline_key"])

    def advance(self, states: Doubles, slots: ArrayLike, times: ArrayLike, values: ArrayLike) -> Verdicts:
        """Judge live readings, and move their assets' states on. Batching does not change the result.

        Args:
            states: (assets, state_size), changed in place.
            slots: (rows,) each reading's row of `states`.
            times: (rows,) seconds since the epoch, or NaN.
            values: (rows, sensors). NaN is a missing value.
        """
        lines: Slots = _writable(slots, np.int64)
        seconds, rows = _writable(times, np.float64), _writable(values, np.float64)
        if rows.shape[1:] != (len(self.sensors),):
            raise InputError(f"A reading has {rows.shape[-1]} values; the model takes {len(self.sensors)}.")
        if not lines.shape == seconds.shape == rows.shape[:1]:
            raise InputError(f"There are {len(rows)} readings, {len(seconds)} times and {len(lines)} slots.")
        if states.shape[1:] != (self.state_size,) or states.dtype != np.float64 or not states.flags.carray:
            raise InputError("The states are not this model's: make them with new_states or adopt.")
        if len(lines) and lines.view(np.uint64).max() >= len(states):
            raise InputError(f"A slot lies outside the {len(states)} states.")
        step = max(64, BATCH_CELLS // len(self.sensors))
        if len(rows) <= step:
            return self.detector.advance(states, lines, seconds, rows)
        parts = [slice(start, start + step) for start in range(0, len(rows), step)]
        return Verdicts.join([self.detector.advance(states, lines[k], seconds[k], rows[k]) for k in parts])

    def adopt(self, state: Doubles) -> Doubles:
        """This model's state for an asset that another was watching. Alarms and forecasts are kept."""
        return handover.adopt(self.detector, state)

    def stored(self, state: Doubles) -> bytes:
        """A state as `restore` takes it."""
        return handover.to_bytes(self.detector.layout, state)

    def restore(self, key: str, stored: bytes, marks: bytes = b"") -> Doubles:
        """This model's state from a stored one, of any model and any released format."""
        format_key, _, digest = key.partition(":")
        if format_key == "1":
            return state_from_format_1(self.detector, stored, marks, digest == self.digest)
        if format_key != FORMAT_KEY:
            raise InputError(f"This somwatch cannot read an asset's state of format {format_key}.")
        if digest == self.digest:
            return handover.from_bytes(self.detector, stored)
        return self.adopt(np.frombuffer(stored, "<f8").copy())

    def forget_readings(self, state: Doubles) -> None:
        """Have an asset's readings so far scored anew if they are sent again."""
        live, past = (self.detector.layout.fields(state, line) for line in (LIVE, PAST))
        live["order"]["marked"] = past["order"]["marked"] = live["order"]["allowance"] = 0
        live["order"]["before_gap"], live["past"]["events"] = -np.inf, 0  # any earlier time is believed

    def intervals(self, states: Doubles, slots: Slots) -> Doubles:
        """The usual seconds between some assets' latest readings; 0 where that is not yet known."""
        at = self.detector.layout.offsets.order
        return np.asarray(states[slots, at.part[0] + at.interval])

    def failed_sensors(self, state: Doubles) -> dict[str, str]:
        """An asset's failed sensors, each with the name of its `Cause`, such as missing or frozen."""
        return self.detector.failed_sensors(state)

    @property
    def map(self) -> Map:
        return self.detector.map

    @cached_property
    def unit_labels(self) -> tuple[str, ...]:
        return tuple((NORMAL, *self.faults)[code] for code in self.legend.classes)

    @property
    def unit_clusters(self) -> Codes:
        return self.detector.clusters

    @property
    def unit_hits(self) -> Codes:
        return self.legend.hits

    @property
    def unit_values(self) -> Doubles:
        """(units, sensors): the mean readings on each unit."""
        return self.legend.values

    def regions(self) -> tuple[Region, ...]:
        """Each cluster of the map, with the sensors that set it apart from normal operation."""
        profile, spread = self.basis.profile, self.detector.gaussian.static_deviation
        regions = []
        for cluster in np.unique(self.unit_clusters).tolist():
            units = np.flatnonzero(self.unit_clusters == cluster)
            values = np.average(self.unit_values[units], axis=0, weights=self.unit_hits[units] + 1e-6)
            gaps = np.nan_to_num((values - profile.centre) / profile.scale)
            # A sensor that the load moves widely stands out less in its own deviations than it should.
            ranking = np.argsort(-np.abs(gaps) / np.sqrt(spread), kind="stable")
            sensors = tuple(
                Difference(self.sensors[j], float(values[j]), float(profile.centre[j]), float(gaps[j]))
                for j in ranking[np.abs(gaps[ranking]) >= 0.5][:4]
            )
            label, hits = self.unit_labels[units[0]], int(self.unit_hits[units].sum())
            regions.append(Region(cluster, label, tuple(units.tolist()), hits, sensors))
        return tuple(regions)

    @property
    def examples(self) -> tuple[Recording, ...]:
        """Labelled excerpts of the history: the events that the model knows."""
        examples = self.basis.excerpts.examples
        return tuple(replace(each, assets=np.full(len(each), REFERENCE, dtype=object)) for each in examples)

    @property
    def normal_sample(self) -> Doubles:
        """(rows, sensors): normal readings, spread over the history."""
        return end_to_end(self.basis.excerpts.of(NORMAL), len(self.sensors))[0]

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the model's file, in hexadecimal."""
        return hashlib.sha256(self.to_bytes()).hexdigest()

    def to_bytes(self) -> bytes:
        return self._migrated_from or model_file.encode(
            self.basis, self.detector, self.legend, self.summary, self.units, self.advice
        )

    @classmethod
    def from_bytes(cls, content: bytes) -> "Model":
        """Raises ModelFileError, naming the cause, for anything but a whole and consistent model."""
        model = cls(*model_file.decode(content))
        vars(model)["digest"] = hashlib.sha256(content).hexdigest()  # spares encoding it again
        if model_file.version_of(content) < model_file.VERSION:
            vars(model)["_migrated_from"] = content
        return model

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model's file. A crash leaves the old file or the new, never a part."""
        write_atomically(path, self.to_bytes())


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model's file. Nothing in it is run as code."""
    try:
        model_file.check_size(Path(path).stat().st_size)
        return Model.from_bytes(Path(path).read_bytes())
    except ModelFileError as error:
        raise ModelFileError(f"{path}: {error}") from None


class Scorer:
    """Scores successive pieces of a recording, keeping each asset's state between them."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._assets = Numbering()
        self._states = model.new_states(0)

    def score(self, recording: Recording) -> Verdicts:
        recording = align(recording, self._model.sensors)
        known = len(self._assets.numbers)
        slots = self._assets.slots(recording)
        if (lacking := len(self._assets.numbers) - len(self._states)) > 0:
            self._states = np.vstack([self._states, self._model.new_states(max(lacking, len(self._states)))])
        for asset, slot in islice(self._assets.numbers.items(), known, None):
            self._model.give_baseline(self._states[slot], DEFAULT_ASSET if asset is None else str(asset))
        joined = with_parts_joined(recording, slots, self._model.period_s)
        times = np.full(len(joined), np.nan) if joined.times is None else joined.times
        verdicts = self._model.advance(self._states, slots, times, joined.values)
        notes = *joined.notes, *feed_notes(recording.name, verdicts, self._model.period_s)
        return replace(verdicts, time=times if recording.times is None else recording.times, notes=notes)


class LoneReadings:
    """Classifies one reading after another, each with no history, at the least cost for each.

    It is for one thread, and a verdict lasts only until the next call.
    """

    def __init__(self, model: Model) -> None:
        self._state, self._new_state = model.new_states(1), model.new_states(1)
        self._time, self._values = np.zeros(1), np.zeros((1, len(model.sensors)))
        self._found, noted = Reusable(model.detector.findings(1)), Noted()
        self._verdicts = model.detector.advance(
            self._state, np.zeros(1, np.int64), self._time, self._values, self._found.findings, noted
        )
        self._steps = noted.compiled()

    def classify(self, time: float, values: Doubles) -> Verdicts:
        self._state[:], self._time[0], self._values[0] = self._new_state, time, values
        self._found.reset()
        for step in self._steps:
            step()
        return self._verdicts


def _writable(values: ArrayLike, dtype: type) -> Any:
    """The one form of array that the kernels are compiled for."""
    array: Any = np.ascontiguousarray(values, dtype=dtype)
    return array if array.flags.writeable else array.copy()
