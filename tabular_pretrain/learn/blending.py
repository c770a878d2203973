"""Finding the weighted sum of the teachers' raw scores that predicts held-out rows best."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize, minimize_scalar

from ..model.targets.target import Loss, Target

# The penalties are in nats, against a loss that is summed over rows, so they fade as labels come.
# This one pulls the weights toward each other, since a few dozen rows cannot rank the teachers.
_PENALTY_ON_SPREAD = 5.0
# This one pulls their sum toward 1. It would grow without bound if every row were predicted right.
_PENALTY_ON_SUM = 2.0
# This one pulls a teacher's temperature toward 1. It is weak, as some teachers are overconfident.
_PENALTY_ON_TEMPERATURE = 0.25
# The factor on a blend's scores is bounded, as a few heavy rows may be all right or all wrong.
_LIMITS_OF_SHARPENING = 0.25, 4.0
# A teacher with less of the blend is dropped, since it would still have to label the whole pool.
_LEAST_SHARE = 0.05


@dataclass(frozen=True)
class Blend:
    """A weighted sum of raw scores. For classes, that is a product of tempered probabilities.

    Attributes
    ----------
    weights : array of shape (n_teachers,)
        How much each teacher counts, once it has been calibrated by itself.
    factors : array of shape (n_teachers,)
        What multiplies each teacher's raw scores: its weight divided by its temperature.
    offset : array of shape (width,)
        What is added to the sum, so that the classes' shares count exactly once.
    """

    weights: np.ndarray
    factors: np.ndarray
    offset: np.ndarray

    def __call__(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        """Blend the teachers' raw scores, each of shape (n, width), into one such array."""
        return np.stack(scores, axis=-1) @ self.factors + self.offset

    @property
    def shares(self) -> np.ndarray:
        """Return the weights, scaled to add up to 1."""
        return self.weights / (self.weights.sum() or 1)


def _fit_factors(
    scores: np.ndarray, loss: Loss, start: np.ndarray, penalty: np.ndarray, n_signed: int = 0
) -> np.ndarray:
    """Return the factors w that minimise loss(scores @ w) + dᵀ penalty d, where d = w - start.

    `scores` has the shape (n, width, n_factors). Only the last `n_signed` factors may be negative.
    """

    def objective(factors: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss(scores @ factors)
        pull = penalty @ (factors - start)
        return value + pull @ (factors - start), np.tensordot(gradient, scores) + 2 * pull

    bounds = [(0, None)] * (len(start) - n_signed) + [(None, None)] * n_signed
    return minimize(objective, start, jac=True, bounds=bounds).x


def _pruned(shares: np.ndarray) -> np.ndarray:
    """Return the shares with the slight ones at zero, and the same sum."""
    kept = np.where(shares >= min(_LEAST_SHARE * shares.sum(), shares.max()), shares, 0)
    return kept * (shares.sum() / (kept.sum() or 1))


def fit_blend(
    out_of_fold: Sequence[np.ndarray], target: Target, weights: np.ndarray, prior: np.ndarray
) -> Blend:
    """Return the blend with the least loss on held-out rows. Without any, the weights are equal.

    Parameters
    ----------
    out_of_fold : list of arrays of shape (n, width)
        Each teacher's raw scores for those rows.
    target : Target
        Their labels.
    weights : array of shape (n,)
        Their weights, with a mean near 1.
    prior : array of shape (width,)
        The mean soft label of the training rows.
    """
    scores, n_teachers = np.stack(out_of_fold, axis=-1).astype(np.float64), len(out_of_fold)
    equal = np.full(n_teachers, 1 / n_teachers)
    if not len(target):
        return Blend(equal, equal, np.zeros(len(prior)))
    penalty = _PENALTY_ON_SPREAD * (np.eye(n_teachers) - 1 / n_teachers) + _PENALTY_ON_SUM
    loss = target.blend_loss(weights, scores @ equal)
    if not target.is_categorical:
        shares = _pruned(_fit_factors(scores, loss, equal, penalty))
        return Blend(shares, shares, np.zeros(1))

    # Each teacher is first calibrated by itself, with one factor on its scores and one on the log
    # prior. Only what it says beyond the prior is then blended, so no temperature distorts that.
    log_prior = np.log(prior + 1e-6)
    priors = np.broadcast_to(log_prior[:, None], (*scores.shape[:2], 1))
    start, pull = np.array([1.0, 0.0]), _PENALTY_ON_TEMPERATURE * np.eye(2)
    pairs = [np.concatenate([scores[..., [k]], priors], axis=-1) for k in range(n_teachers)]
    fits = np.array([_fit_factors(pair, loss, start, pull, n_signed=1) for pair in pairs])
    beyond_prior = scores * fits[:, 0] + priors * (fits[:, 1] - 1)
    shares = _fit_factors(beyond_prior, lambda sums: loss(sums + log_prior), equal, penalty)
    shares = _pruned(shares)
    return Blend(shares, shares * fits[:, 0], log_prior * (1 + shares @ (fits[:, 1] - 1)))


def fit_blend_for_pool(
    out_of_fold: Sequence[np.ndarray], target: Target, weights: np.ndarray, prior: np.ndarray
) -> Blend:
    """Return a blend for rows whose `weights` say how much of the pool each stands for.

    The arguments are those of `fit_blend`. Most of such weights lie on a few rows, which are too
    few to rank the teachers. So the teachers are weighted by the square roots of the weights, and
    the full weights only set one temperature for the whole blend.
    """
    roots = np.sqrt(weights)
    blend = fit_blend(out_of_fold, target, roots / roots.mean(), prior)
    if not target.is_categorical:
        return blend
    scores = blend(out_of_fold)
    loss = target.blend_loss(weights, scores)
    found = minimize_scalar(
        lambda log: loss(np.exp(log) * scores)[0] + _PENALTY_ON_SUM * log**2,
        bounds=np.log(_LIMITS_OF_SHARPENING),
    )
    sharpening = np.exp(found.x)
    return Blend(blend.weights, sharpening * blend.factors, sharpening * blend.offset)
