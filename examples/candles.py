"""Discrete records: the hit map shows a rule planted in made-up prices.

A record is a weekday, yesterday's candle and today's. All 20 combinations would be equally common, but here
a fall on Tuesday is followed by a rise on Wednesday nine times in ten.
"""

import numpy as np
from matplotlib.figure import Figure

from somwatch.som import plots, rows_in_zone, train_map

DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri")
CANDLES = ("fall", "rise")

random = np.random.default_rng(0)
day = np.arange(10_001) % 5
rose = random.integers(2, size=len(day))
rose[(day == 2) & (np.roll(rose, 1) == 0) & (random.random(len(day)) < 0.8)] = 1

# One column for each weekday, since Friday is not five times Monday.
records = np.column_stack([np.eye(5)[day], np.roll(rose, 1), rose])[1:]
som = train_map(records, (10, 10), "hex", epochs=20, radius=0.5)
hits = som.hits(records)


def meaning(unit: np.integer) -> str:
    *weekday, yesterday, today = records[rows_in_zone(som, records, [unit])].mean(axis=0)
    return f"{DAYS[np.argmax(weekday)]}: {CANDLES[round(yesterday)]}, {CANDLES[round(today)]}"


figure = Figure(figsize=(10, 8.5), layout="constrained")
ax = figure.subplots()
plots.plot_hits(som, hits, ax)
ax.set_title("Hits by weekday, yesterday's candle and today's")
for unit in np.flatnonzero(hits):
    x, y = plots.centres(som.lattice)[unit]
    ax.text(x, y + 0.25, meaning(unit), ha="center", va="center", fontsize=8)
figure.savefig("candles.png")

commonest, rarest = meaning(hits.argmax()), meaning(np.where(hits, hits, hits.max()).argmin())
print(f"Commonest record: {commonest}\nRarest record:    {rarest}\nWrote candles.png")
