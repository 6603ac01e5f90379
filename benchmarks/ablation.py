"""What the maps add: the accuracy gate's plant, with one unit and with prototypes that were not trained.

An untrained prototype is a reading drawn at random from those that the map would have been trained on.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray

from somwatch.detection import parameters
from somwatch.detection.diagnosis import fault_map
from somwatch.detection.normal import operating_map
from somwatch.som import Map, train_map
from tests.accuracy import figures


def untrained(rows: NDArray[Any], **options: Any) -> Map:
    lattice = train_map(rows, **options).lattice
    drawn = np.random.default_rng(0).choice(len(rows), np.prod(lattice.shape), replace=False)
    return Map(rows[drawn].astype(np.float64), lattice)


NO_EM, UNTRAINED = (parameters, "EM_STEPS", 0), (operating_map, "train_map", untrained)
VARIANTS: dict[str, list[tuple[Any, str, Any]]] = {
    "One unit": [(parameters, "MAP_SHAPES", ())],
    "Untrained prototypes": [UNTRAINED, NO_EM],
    "Kohonen training": [NO_EM],
    "Untrained prototypes, then EM": [UNTRAINED],
    "Kohonen training, then EM (the default)": [],
    "The same, with an untrained fault map": [(fault_map, "train_map", untrained)],
}
SHOWN = {
    "curves": ("changes caught", "alarms a month", "rows midway between two modes flagged"),
    "naming": ("named right at 1 times the taught size", "single readings of steady faults named"),
}


@contextmanager
def variant(name: str) -> Iterator[None]:
    with ExitStack() as stack:
        for change in VARIANTS[name]:
            stack.enter_context(patch.object(*change))
        yield


def main() -> None:
    headings = [heading for headings in SHOWN.values() for heading in headings]
    print("| Local models |", " | ".join(headings), "|\n|---|" + "---|" * len(headings))
    for name in VARIANTS:
        figures.process_model.cache_clear()
        figures.station_model.cache_clear()
        with variant(name):
            found = {figure.name: figure.value for suite in SHOWN for figure in figures.SUITES[suite]()}
        print(f"| {name} |", " | ".join(f"{found[heading]:.1f}" for heading in headings), "|", flush=True)


if __name__ == "__main__":
    main()
