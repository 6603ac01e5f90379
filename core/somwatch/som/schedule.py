"""How radius and learning rate shrink, and which rows stepwise training sees."""

from collections.abc import Iterator

import numpy as np

from somwatch.som.checks import Floats, Rows, with_nan
from somwatch.som.lattice import Lattice
from somwatch.som.map import Map, unit_length
from somwatch.som.options import MapOptions, span

_STEPS_PER_DRAW = 4096
_SMALLEST = 0.01  # of the first value, or of 1 if that is less: where a decay towards 0 drops to 0


def decay(first: float, last: float, progress: Floats) -> Floats:
    """Exponential decay from `first` at progress 0 to `last` at 1 and beyond."""
    target = last or _SMALLEST * min(first, 1.0)
    falling = first ** (1 - np.minimum(progress, 1)) * target ** np.minimum(progress, 1)
    return np.where(progress < 1, falling, last)


def two_phases(ends: tuple[float, float], turn: float, progress: Floats, ordering: float) -> Floats:
    """A quick decay to `turn` during the ordering phase, then a slow one during the convergence phase."""
    first, last = ends
    turn = min(max(turn, last), first)
    quick = decay(first, turn, progress / (ordering or 1))
    slow = decay(turn, last, np.maximum(progress - ordering, 0) / (1 - ordering or 1))
    return np.where(progress < ordering, quick, np.where(progress < 1, slow, last))


def radius_span(options: MapOptions, lattice: Lattice, covering: float) -> tuple[float, float]:
    """The first and last radius. A bubble must be twice a Gaussian's width to pull as widely."""
    bubble = isinstance(options.neighbourhood, str) and options.neighbourhood == "bubble"
    if bubble:
        return span(options.radius, 2 * covering, 1.0)
    # A radius of 1 would squeeze a small map towards its middle.
    return span(options.radius, covering, min(1.0, 0.4 + max(lattice.shape) / 30))


def feed(
    som: Map, rows: Rows, sample: Floats, options: MapOptions, first: int, last: int
) -> Iterator[tuple[Floats, Floats]]:
    """Random rows for steps `first` to `last`, in groups: (progress through the schedule, rows with NaN).

    A step's row depends only on the seed and the step's number, so stopping and resuming changes nothing.
    """
    total = max(options.step_count(som.lattice), 1)
    for group in range(first // _STEPS_PER_DRAW, -(-last // _STEPS_PER_DRAW)):
        random = np.random.default_rng([options.seed, group])
        steps = np.arange(_STEPS_PER_DRAW) + group * _STEPS_PER_DRAW
        wanted = (first <= steps) & (steps < last)
        drawn = with_nan(som.prepare(rows[random.integers(len(rows), size=_STEPS_PER_DRAW)[wanted]]))
        progress = steps[wanted] / total
        if options.start in ("convex", "noise") and (progress < options.ordering).any():
            fading = np.maximum(1 - progress / options.ordering, 0)[:, None]
            if options.start == "convex":
                disturbed = drawn + fading * (som.features**-0.5 - drawn)
            else:
                noise = random.standard_normal((_STEPS_PER_DRAW, som.features))[wanted]
                disturbed = drawn + fading * sample.std(axis=0) * noise
            drawn = np.where(fading > 0, unit_length(disturbed) if som.normalize else disturbed, drawn)
        yield progress, drawn
