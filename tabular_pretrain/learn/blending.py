"""Weighing the teachers by their scores for held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize, minimize_scalar

from ..model.targets.target import Loss, Target

# Priors, in nats against a loss that is summed over rows, so that they fade as labels come.
_PULL_TO_EQUAL = 3.0  # a few dozen rows cannot rank the teachers
_PULL_TO_ONE = 2.0  # of the weights' sum, which rows that are all right would blow up
_PULL_OF_TEMPERATURE = 0.25  # weak, since some teachers are far too sure
_LIMITS_OF_SHARPENING = 0.25, 4.0  # a few heavy rows may be all right, or all wrong


@dataclass(frozen=True)
class Blend:
    """A weighted sum of scores. For classes it is a product of tempered probabilities."""

    weights: np.ndarray  # (n_teachers,)
    factors: np.ndarray  # the weights over the temperatures
    offset: np.ndarray  # (width,)

    def __call__(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        return np.stack(scores, axis=-1) @ self.factors + self.offset

    @property
    def shares(self) -> np.ndarray:
        return self.weights / (self.weights.sum() or 1)


def _combine(
    scores: np.ndarray, loss: Loss, start: np.ndarray, penalty: np.ndarray, n_signed: int = 0
) -> np.ndarray:
    """Minimise loss(scores @ w) + dᵀ penalty d, for d = w - start. Only the last w may be < 0."""

    def objective(factors: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss(scores @ factors)
        pull = penalty @ (factors - start)
        return value + pull @ (factors - start), np.tensordot(gradient, scores) + 2 * pull

    bounds = [(0, None)] * (len(start) - n_signed) + [(None, None)] * n_signed
    return minimize(objective, start, jac=True, bounds=bounds).x


def fit_blend(
    held_out: Sequence[np.ndarray], target: Target, weights: np.ndarray, prior: np.ndarray
) -> Blend:
    """`prior` is the mean of the training rows. With no rows, all weigh the same."""
    scores, n_teachers = np.stack(held_out, axis=-1).astype(np.float64), len(held_out)
    equal = np.full(n_teachers, 1 / n_teachers)
    if not len(target):
        return Blend(equal, equal, np.zeros(len(prior)))
    penalty = _PULL_TO_EQUAL * (np.eye(n_teachers) - 1 / n_teachers) + _PULL_TO_ONE
    loss = target.blend_loss(weights, scores @ equal)
    if not target.is_categorical:
        shares = _combine(scores, loss, equal, penalty)
        return Blend(shares, shares, np.zeros(1))

    # Each teacher is first calibrated alone. It gives the evidence beyond the classes' shares,
    # which a temperature would otherwise distort.
    log_prior = np.log(prior + 1e-6)
    priors = np.broadcast_to(log_prior[:, None], (*scores.shape[:2], 1))
    start, pull = np.array([1.0, 0.0]), _PULL_OF_TEMPERATURE * np.eye(2)
    pairs = [np.concatenate([scores[..., [k]], priors], axis=-1) for k in range(n_teachers)]
    fits = np.array([_combine(pair, loss, start, pull, n_signed=1) for pair in pairs])
    evidence = scores * fits[:, 0] + priors * (fits[:, 1] - 1)
    shares = _combine(evidence, lambda sums: loss(sums + log_prior), equal, penalty)
    return Blend(shares, shares * fits[:, 0], log_prior * (1 + shares @ (fits[:, 1] - 1)))


def fit_blend_for_pool(
    held_out: Sequence[np.ndarray], target: Target, weights: np.ndarray, prior: np.ndarray
) -> Blend:
    """`fit_blend` for rows whose `weights` say how much of the pool they stand for.

    A few rows carry most of those weights, too few to rank the teachers by. So the teachers are
    judged on the weights' roots, and only one overall temperature on the weights in full.
    """
    roots = np.sqrt(weights)
    blend = fit_blend(held_out, target, roots / roots.mean(), prior)
    if not target.is_categorical:
        return blend
    scores = blend(held_out)
    loss = target.blend_loss(weights, scores)
    found = minimize_scalar(
        lambda log: loss(np.exp(log) * scores)[0] + _PULL_TO_ONE * log**2,
        bounds=np.log(_LIMITS_OF_SHARPENING),
    )
    return Blend(blend.weights, np.exp(found.x) * blend.factors, np.exp(found.x) * blend.offset)
