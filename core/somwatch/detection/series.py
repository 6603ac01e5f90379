"""Statistics of time series that several steps learn with."""

import numpy as np

from somwatch.detection.arrays import Doubles, Flags, Singles
from somwatch.som.compiled import kernel


def ewma(values: Singles | Doubles, starts: Flags, span: float, settled: bool = False) -> Doubles:
    """The EWMA of each column, begun again at each start.

    It is a plain mean until a run is as long as its span allows or, if `settled`, it sets out from zero.
    """
    result = values.astype(np.float64, order="C")
    _smooth(result.reshape(len(values), int(np.prod(values.shape[1:]))), starts.copy(), float(span), settled)
    return result


@kernel
def _smooth(values: Doubles, starts: Flags, span: float, settled: bool) -> None:
    age = 0
    for row in range(len(values)):
        age = 1 if starts[row] else age + 1
        rate = max(2 / (span + 1), 0.0 if settled else 1 / age)
        for j in range(values.shape[1]):
            before = values[row - 1, j] if age > 1 else 0.0
            values[row, j] = before + rate * (values[row, j] - before)


def independent_samples(series: Singles | Doubles) -> Doubles:
    """How many independent samples each column is worth, from its autocorrelation."""
    stride = len(series) // 2048 + 1
    count = len(series) // stride
    means = series[: count * stride].reshape(count, stride, -1).mean(axis=1, dtype=np.float64)
    spectrum = np.fft.rfft(means - means.mean(axis=0), 2 * count, axis=0)
    covariance = np.fft.irfft(np.abs(spectrum) ** 2, axis=0)[: count // 2] / count
    first_lobe = (covariance * np.cumprod(covariance > 0, axis=0)).sum(axis=0)
    variance_of_mean = (2 * first_lobe - covariance[0]) / count
    samples = (series.var(axis=0, dtype=np.float64) + 1e-20) / (variance_of_mean + 1e-30)
    return np.asarray(np.clip(samples, 1, len(series)))
