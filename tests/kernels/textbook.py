"""The formulas that several twins share."""

import numpy as np
from scipy.optimize import lsq_linear

from somwatch.detection import parameters as p


def unpadded(matrix, columns):
    return matrix[..., :columns].astype(np.float64)


def smoothed(mean, value, span, age=np.inf):
    """One step of an EWMA, which is a plain mean while it has few values."""
    weight = max(2 / (span + 1), 1 / age)
    return (1 - weight) * mean + weight * value


def compressed(value):
    return value / (1 + (value / p.FEATURE_KNEE) ** 2) ** 0.25


class Normal:
    """A Gaussian, with the regression of each variable on all the others."""

    def __init__(self, mean, precision):
        self.mean = mean.astype(np.float64)
        self.covariance = covariance = np.linalg.inv(unpadded(precision, len(mean)))
        self.slopes = np.zeros_like(covariance)
        for j in range(len(mean)):
            others = np.arange(len(mean)) != j
            self.slopes[j, others] = np.linalg.solve(covariance[others][:, others], covariance[others, j])
        self.conditional_deviation = np.sqrt(np.diag(covariance - self.slopes @ covariance))
        self.whitener = np.linalg.inv(np.linalg.cholesky(covariance))

    def conditional_mean(self, values):
        return self.mean + self.slopes @ (values - self.mean)

    def t2(self, values):
        return np.sum((self.whitener @ (values - self.mean)) ** 2)

    def likeliest(self, values, tolerance):
        """The likeliest point within `tolerance` of the values: for missing ones, their conditional mean."""
        free, point = tolerance > 0, values.copy()
        if free.any():
            bounds = -tolerance[free], tolerance[free]
            gap = self.whitener @ (self.mean - values)
            point[free] += lsq_linear(self.whitener[:, free], gap, bounds, method="bvls").x
        return point


def units_of(models):
    return [Normal(mean, precision) for mean, precision in zip(models.mean, models.precision, strict=True)]
