"""What every kind of target must answer, so that nothing else has to ask which kind it is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from ...support.parts import Key, Part, State
from .conformal import ConformalScores
from .residual_scale import ResidualScale
from .scores import ScoringRows

# From scores, (n, width), to the loss summed over rows and its gradient in the scores.
Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]


@dataclass(frozen=True)
class Target(Part, ABC):
    """The labels of a fit, and how models are to learn, give and be judged on them.

    A row's value goes through three forms. Models learn *means*, (n, width): class shares, or a
    scaled quantity. They are blended as *scores*, of the same shape. The link turns scores into
    the *predictions* that users see. A fitted estimator has a target without labels.
    """

    y: Annotated[np.ndarray, Key(None)]  # (n,) for the labelled rows of X, and then those of X_val

    is_categorical: ClassVar[bool]  # whether classifiers learn it, and its scores are logarithms
    output_name: ClassVar[str]  # in an ONNX graph
    student_tol: ClassVar[float]  # below this share of the teachers' loss, a closer copy is idle

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(np.empty(0, int), **cls.attributes_in(state))

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return replace(self, y=self.y[rows])

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """Of one row's prediction."""

    @property
    def width(self) -> int:
        return int(np.prod(self.shape))

    @property
    @abstractmethod
    def soft_labels(self) -> np.ndarray:
        """The labels as float32 means."""

    @property
    @abstractmethod
    def sklearn_labels(self) -> np.ndarray:
        """The labels as scikit-learn's `fit` takes them."""

    @property
    def truths(self) -> np.ndarray:
        """(n, width): the labels as what `expected` estimates."""
        return self.y[:, None].astype(np.float64)

    def expected(self, predictions: np.ndarray) -> np.ndarray:
        """(n, width): what predictions say that the labels are on average."""
        return predictions[:, None]

    # Folds and samples.

    @property
    def varies(self) -> bool:
        return len(np.unique(self.y)) > 1

    @abstractmethod
    def strata(self, n_folds: int) -> np.ndarray:
        """A number for each row. Each fold gets its share of each number."""

    def is_learnable_from(self, other: Self) -> np.ndarray:
        """Which of these labels a model of the `other` ones could give."""
        return np.ones(len(self), bool)

    @abstractmethod
    def error_indicator(self, scores: np.ndarray) -> np.ndarray:
        """(n,): what in a row's scores tells most of its error."""

    def essential_rows(self) -> np.ndarray:
        """The first rows that no sample of these may lack."""
        return np.zeros(1, int)

    # Between the three forms.

    @abstractmethod
    def predict_soft_labels(self, estimator: Any, X: Any) -> np.ndarray:
        """What an estimator says that was fitted on `for_estimators`."""

    @abstractmethod
    def to_scores(self, soft_labels: np.ndarray, floor: float = 0.02) -> np.ndarray:
        """`floor`, shared by any classes, keeps one teacher from ruling a class out."""

    @abstractmethod
    def to_soft_labels(self, scores: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def link(self, scores: Tensor) -> Tensor:
        """Float64 scores to predictions, in Python and in an ONNX graph alike."""

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        return self.link(torch.from_numpy(scores.astype(np.float64))).numpy()

    def noise(self, loss: float) -> float:
        """The deviation of one label, in scores, if the mean of `losses` is `loss`."""
        return loss * (np.pi / 2) ** 0.5

    def centered_scores(self, scores: np.ndarray) -> np.ndarray:
        """The scores, without anything that the link ignores."""
        return scores

    def soften(self, scores: Tensor, novelty: Tensor, bias: np.ndarray | None) -> Tensor:
        """Scores for rows beyond the labels' reach. `doubts` is (n, 1), and 0 within it.

        `bias` is the labels' mean, if they are known to be no fair sample.
        """
        return scores

    def output_index(self, target_class: Hashable, estimator_name: str) -> int:
        """Its place in a row's prediction."""
        raise ValueError(f"target_class is for classifiers, not for {estimator_name}.")

    # Losses.

    @abstractmethod
    def losses(self, scores: np.ndarray) -> np.ndarray:
        """(n,): by which two sets of scores for these labels are compared."""

    @abstractmethod
    def linear_losses(self, soft_labels: np.ndarray) -> np.ndarray:
        """(n,): what a linear model minimises."""

    @abstractmethod
    def blend_loss(self, weights: np.ndarray, start: np.ndarray) -> Loss:
        """What a blend minimises, in nats. It begins at the scores `start`."""

    @abstractmethod
    def student_loss(self, scores: Tensor, soft_labels: Tensor) -> Tensor:
        """Of the student's scores against its teachers' means."""

    # What held-out rows settle.

    def candidate_scales(self, n_train: int, weights: np.ndarray) -> list[Self]:
        """The scales on which it might be learned, plainest first."""
        return [self]

    def cost(self, scores: np.ndarray, weights: np.ndarray) -> float:
        """By which `candidates` are compared, so in terms that they all share."""
        return float(weights @ self.losses(scores))

    def calibrated(self, rows: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> Self:
        """With a link that suits the `scores` of these held-out `rows`."""
        return self

    @abstractmethod
    def metrics(self, predictions: np.ndarray, evidence: ScoringRows) -> dict[str, np.ndarray]:
        """For each metric, the `COLUMNS` of `held_out_scores_`."""

    @abstractmethod
    def widen_for_student(
        self, metrics: dict[str, np.ndarray], soft_labels: np.ndarray, scores: np.ndarray
    ) -> dict[str, np.ndarray]:
        """With intervals that reach as much further as a copy loses by missing the `means`.

        Those are the teachers' for unlabelled rows, and `scores` the student's.
        """

    @abstractmethod
    def conformal_scores(
        self, scores: np.ndarray, units: np.ndarray, weights: np.ndarray, widening: np.ndarray
    ) -> tuple[ConformalScores, ResidualScale | None]:
        """What sets or intervals are cut from. `units` are the rows as the network reads them."""

    def conformal_scores_by_class(
        self, predictions: np.ndarray, weights: np.ndarray
    ) -> list[ConformalScores]:
        """Return the conformal scores of each class's own rows, if there are classes."""
        return []

    @property
    def limits(self) -> tuple[float, float]:
        """Which no interval crosses."""
        return -np.inf, np.inf
