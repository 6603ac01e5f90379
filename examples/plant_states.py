"""A plant with one normal state and seven faults, and the path of a slow drift from normal into one fault."""

import numpy as np

from somwatch.som import compare_rows, label_units, plots, train_map

SENSORS = ["flow", "pressure", "temperature", "vibration", "current", "level"]
STATES = {  # each sensor's shift, in standard deviations of its noise
    "normal": [0, 0, 0, 0, 0, 0],
    "blocked filter": [-7, 7, 0, 0, 2, 0],
    "leak": [3, -6, 0, 0, 0, -7],
    "worn bearing": [0, 0, 5, 8, 2, 0],
    "cavitation": [-5, -5, 0, 6, -3, 0],
    "cooling loss": [0, 2, 10, 0, 0, 0],
    "overload": [6, 0, 2, 0, 8, 0],
    "stuck drain": [-2, 0, 0, 0, 0, 10],
}

random = np.random.default_rng(0)
labels = np.repeat(list(STATES), [1500] + [300] * 7)
history = np.array([STATES[label] for label in labels]) + random.normal(size=(len(labels), len(SENSORS)))

som = train_map(history, (16, 20), "hex")
regions = label_units(som, history, labels)

wear = np.linspace(0, 1, 60)[:, None]
drift = wear * STATES["worn bearing"] + 0.2 * random.normal(size=(len(wear), len(SENSORS)))  # hourly means
path = som.bmu(drift)
change = compare_rows(som, drift[0], drift[-1], SENSORS)

plots.plot_path(som, path, regions).savefig("plant_states.png")
print("The path leads through:", " > ".join(dict.fromkeys(regions[path])))
print("What changed most:", ", ".join(list(change.differences)[:2]))
print("Wrote plant_states.png")
