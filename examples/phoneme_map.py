"""Kohonen's phonetic typewriter in small: a map of synthesised vowels transcribes a new utterance."""

from itertools import groupby

import numpy as np
from scipy.signal import lfilter

from somwatch.som import label_units, plots, train_lvq, train_map

RATE_HZ = 10_000
FRAME = 256
FORMANTS_HZ = {
    "a": (730, 1090, 2440),
    "e": (530, 1840, 2480),
    "i": (270, 2290, 3010),
    "o": (500, 840, 2410),
    "u": (300, 870, 2240),
}
BAND_EDGES = np.geomspace(200, 5000, 16) * FRAME / RATE_HZ  # 15 bands, in FFT bins

random = np.random.default_rng(0)


def speak(vowel: str) -> np.ndarray:
    """A fifth of a second of glottal pulses and breath through three resonances, never twice the same."""
    sound = 0.02 * random.normal(size=8 * FRAME)
    sound[:: int(RATE_HZ / random.uniform(90, 140))] += 1
    for formant in FORMANTS_HZ[vowel] * random.normal(1, 0.04, 3):
        pole = np.exp((-np.pi * 90 + 2j * np.pi * formant) / RATE_HZ)  # 90 Hz wide
        sound = lfilter([1], [1, -2 * pole.real, abs(pole) ** 2], sound)
    return np.asarray(sound / sound.std())


def spectra(sound: np.ndarray) -> np.ndarray:
    """(frames, 15): log power by band, less its mean so that loudness does not count."""
    frames = np.lib.stride_tricks.sliding_window_view(sound, FRAME)[:: FRAME // 2]
    power = np.abs(np.fft.rfft(frames * np.hamming(FRAME))) ** 2
    bands = np.log(np.add.reduceat(power, BAND_EDGES[:-1].round().astype(int), axis=1))
    return np.asarray(bands - bands.mean(axis=1, keepdims=True))


taught = [(vowel, spectra(speak(vowel))) for vowel in FORMANTS_HZ for _ in range(40)]
rows = np.vstack([frames for _, frames in taught])
vowels = [vowel for vowel, frames in taught for _ in frames]

som = train_map(rows, (8, 12), "hex", metric="dot", normalize=True)
phonemes = label_units(som, rows, vowels)
som = train_lvq(som, phonemes, rows, vowels)

spoken = "aeiouaoie"
path = som.bmu(spectra(np.concatenate([speak(vowel) for vowel in spoken])))
steady = [vowel for vowel, run in groupby(phonemes[path]) if len(list(run)) >= 4]  # not passing sounds
heard = "".join(vowel for vowel, _ in groupby(steady))

plots.plot_path(som, path, phonemes).savefig("phoneme_map.png")
print(f"Spoken: {spoken}\nHeard:  {heard}\nWrote phoneme_map.png")
