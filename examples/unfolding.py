"""A map unfolds over a uniform square and over the figure 4, seen after 20 to 5,000 online steps."""

import numpy as np
from matplotlib.figure import Figure

from somwatch.som import Lattice, Map, measure_quality, plots, resume_map

STOPS = (20, 100, 500, 1000, 5000)

random = np.random.default_rng(0)
square = random.random((3000, 2))
x, y = (cloud := random.random((12_000, 2))).T
upright = (abs(x - 0.68) < 0.07) & (y < 0.98)
bar = (abs(y - 0.32) < 0.07) & (x > 0.08) & (x < 0.92)
slant = (abs(y - 0.32 - 1.2 * (x - 0.13)) < 0.1) & (y > 0.25) & (y < 0.98) & (x > 0.08) & (x < 0.7)
four = cloud[upright | bar | slant]

figure = Figure(figsize=(16, 6.6), layout="constrained")
figures = {}
for (name, points), row in zip({"square": square, "four": four}.items(), figure.subplots(2, 5), strict=True):
    som = Map(0.5 + 0.05 * random.normal(size=(100, 2)), Lattice((10, 10)))  # a knot in the middle
    for stop, ax in zip(STOPS, row, strict=True):
        som = resume_map(som, points, method="online", steps=5000, ordering=0.2, radius=0.5, stop_at=stop)
        figures[name, stop] = measure_quality(som, points)
        plots.plot_weights(som, points, ax)
        ax.set_title(f"{stop:,} steps")
        print(f"{name} after {stop:,} steps: quantization error {figures[name, stop].quantization_error:.3f}")
figure.savefig("unfolding.png")
print("Wrote unfolding.png")
