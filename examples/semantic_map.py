"""Ritter and Kohonen's semantic map (1989): words sort themselves by the company that they keep.

Each word has a random code of 7 numbers. Its input is the mean code of the words before it, its own code
made faint, and the mean code of the words after it: 21 numbers, none of which says what kind of word it is.
Nouns, verbs and adverbs each take one area; with one seed in four, one of them takes two.
"""

import numpy as np

from somwatch.som import label_units, plots, train_map

GROUPS = {
    "person": ("noun", "Bob Jim Mary"),
    "animal": ("noun", "horse dog cat"),
    "drink": ("noun", "beer water"),
    "food": ("noun", "meat bread"),
    "moves": ("verb", "runs walks"),
    "does": ("verb", "works speaks"),
    "contacts": ("verb", "visits phones"),
    "trades": ("verb", "buys sells"),
    "feels": ("verb", "likes hates"),
    "consumes": ("verb", "drinks eats"),
    "amount": ("adverb", "much little"),
    "speed": ("adverb", "fast slowly"),
    "frequency": ("adverb", "often seldom"),
    "manner": ("adverb", "well poorly"),
}
SENTENCES = [  # a subject, a verb, and the groups that may follow
    ("person", "moves", "amount speed frequency manner"),
    ("person", "does", "amount speed frequency manner"),
    ("person", "contacts", "person frequency"),
    ("person", "trades", "animal drink food"),
    ("person", "feels", "person animal drink food"),
    ("person", "consumes", "drink food amount speed frequency"),
    ("animal", "moves", "amount speed frequency manner"),
    ("animal", "feels", "person animal drink food"),
    ("animal", "consumes", "drink food amount speed frequency"),
]

random = np.random.default_rng(0)
kinds = {word: kind for kind, members in GROUPS.values() for word in members.split()}
words = list(kinds)
members = {group: [words.index(word) for word in names.split()] for group, (_, names) in GROUPS.items()}
patterns = [(subject, verb, last) for subject, verb, endings in SENTENCES for last in endings.split()]
chosen = [patterns[k] for k in random.integers(len(patterns), size=10_000)]
text = np.array([members[group][random.integers(len(members[group]))] for each in chosen for group in each])

codes = random.normal(size=(len(words), 7))
codes /= np.linalg.norm(codes, axis=1, keepdims=True)
before, after = (
    np.array([codes[np.roll(text, shift)[text == word]].mean(axis=0) for word in range(len(words))])
    for shift in (1, -1)
)
context = [side - side.mean(axis=0) for side in (before, after)]
before, after = (side / np.linalg.norm(side, axis=1).mean() for side in context)
inputs = np.hstack([before, 0.2 * codes, after])

som = train_map(inputs, (10, 15))
areas = label_units(som, inputs, list(kinds.values()))
winners = som.bmu(inputs)

figure = plots.plot_regions(som, areas)
figure.set_size_inches(11, 6.5)
for unit in np.unique(winners):
    names = "\n".join(np.array(words)[winners == unit])
    x, y = plots.centres(som.lattice)[unit]
    figure.axes[0].text(x, y, names, ha="center", va="center", fontsize=9)
figure.savefig("semantic_map.png")
print("Wrote semantic_map.png")
