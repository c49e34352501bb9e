"""Weighted ridge regression, with an intercept."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import solve


def fit_ridge(
    inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, penalty: float
) -> Callable[[np.ndarray], np.ndarray]:
    """The penalty is relative to the inputs' total variance."""
    weights = (weights / weights.sum()).astype(inputs.dtype)
    centre, level, roots = weights @ inputs, weights @ targets, np.sqrt(weights)
    x, y = (inputs - centre) * roots[:, None], ((targets - level).T * roots).T
    dual = len(x) < x.shape[1]
    gram = (x @ x.T if dual else x.T @ x).astype(float)
    gram += (penalty * np.trace(gram) + 1e-12) * np.eye(len(gram))
    solution = solve(gram, y if dual else x.T @ y.astype(x.dtype), assume_a="pos").astype(x.dtype)
    slopes = x.T @ solution if dual else solution
    offset = level - centre @ slopes
    return lambda values: values @ slopes + offset
