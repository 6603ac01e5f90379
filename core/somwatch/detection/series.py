"""Statistics of time series that several steps learn with."""

import numpy as np

from somwatch.detection.arrays import Doubles, Flags, Singles


def ewma(values: Singles | Doubles, starts: Flags, span: float) -> Doubles:
    """The kernels' EWMA, which is a plain mean until a run is as long as its span allows."""
    result = np.empty(values.shape)
    mean, age = np.zeros(values.shape[1:]), 0
    for row, start in enumerate(starts.tolist()):
        age = 1 if start else age + 1
        result[row] = mean = mean + max(2 / (span + 1), 1 / age) * (values[row] - mean)
    return result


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
