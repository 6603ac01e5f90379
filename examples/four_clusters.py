"""Four square clusters of 200 points, learned by a chain of 100 units and by a 10x10 hexagonal map."""

import numpy as np
from matplotlib.figure import Figure

from somwatch.som import cluster_units, measure_quality, plots, train_map

random = np.random.default_rng(0)
corners = np.array([[0, 0], [0, 1.6], [1.6, 0], [1.6, 1.6]])
square = np.repeat(np.arange(4), 200)
points = corners[square] + random.random((800, 2))

chain = train_map(points, (100,), method="online")
sheet = train_map(points, (10, 10), "hex", method="online")
clusters = cluster_units(sheet, hits=sheet.hits(points))

figure = Figure(figsize=(14, 8.5), layout="constrained")
top, bottom = figure.subplots(2, 3)
plots.plot_weights(chain, points, top[0])
plots.plot_weights(sheet, points, top[1])
plots.plot_hits(sheet, sheet.hits(points), top[2])
plots.plot_umatrix(sheet, bottom[0])
plots.plot_distances(sheet, bottom[1])
plots.plot_regions(sheet, clusters, bottom[2])
figure.savefig("four_clusters.png")

for name, som in (("Chain", chain), ("Hexagonal map", sheet)):
    print(f"{name}: quantization error {measure_quality(som, points).quantization_error:.3f}")
print(f"Clusters found: {clusters.max() + 1}. Wrote four_clusters.png")
