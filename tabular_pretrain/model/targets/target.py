"""`Target`, the interface through which the rest of the library handles any kind of label."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from ...support.parts import Key, Part, State
from .conformal import ConformalScores
from .distribution import Distribution, RowFacts
from .scores import ScoringRows

# Maps raw scores, (n, width), to the loss summed over the rows, and its gradient, (n, width).
Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]

PROBABILITY_FLOOR = 0.02  # shared by the classes, so that no one teacher can rule a class out


@dataclass(frozen=True)
class Target(Part, ABC):
    """The labels of a fit, together with how to learn them, predict them and score the result.

    A row's value goes through three forms. `width` is the number of classes, or 1 for a quantity.

    - *Soft labels*, (n, width), are what the teachers and the student learn: class probabilities,
      or a quantity scaled to a deviation of 1.
    - *Raw scores*, (n, width), are what is added up, in the blend and in the network's last layer:
      log probabilities, or the same scaled quantity.
    - *Predictions*, (n, *shape), are what the user gets. `link` makes them from raw scores.

    Indexing a target selects rows. A fitted model keeps `target[:0]`, which has no labels. Methods
    that compare an array with the labels expect a row in it for each of them.

    To add a kind of target, write a module in this folder, with `Quantity` as the example.

    1. Subclass this as a frozen dataclass with a `kind`, which is its name in saved files. Annotate
       each field that `link` needs with a `Key`, so that it is saved.
    2. Set the three class variables, and write the abstract methods. The defaults of the other
       methods suit a single number.
    3. Give it a class method that checks the user's labels and builds it, as `Quantity.read` does.
    4. In `estimators/`, subclass a predictor whose `_read_target` calls that method, and import it
       in that folder's `__init__.py`, so that `load` finds it.

    The folds, teachers, student, held-out scores, saving and ONNX export then work with it. For
    prediction intervals, subclass `Quantity` and `PretrainedRegressor`. For prediction sets,
    subclass `Classes` and `PretrainedClassifier`.

    Attributes
    ----------
    y : array of shape (n,)
        The labels of the rows of X, and then those of X_val.
    is_categorical : bool
        Whether the teachers are classifiers, and the raw scores are log probabilities.
    output_name : str
        The name of the prediction in an ONNX graph.
    student_tol : float
        The student stops once more steps gain less than this share of the teachers' loss.
    """

    y: Annotated[np.ndarray, Key(None)]

    is_categorical: ClassVar[bool]
    output_name: ClassVar[str]
    student_tol: ClassVar[float]

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(np.empty(0, int), **cls.attributes_in(state))

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return replace(self, y=self.y[rows])

    # The labels.

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """Return the shape of one row's prediction, such as (n_classes,) or ()."""

    @property
    def width(self) -> int:
        """Return how many raw scores a row has."""
        return int(np.prod(self.shape))

    @property
    @abstractmethod
    def soft_labels(self) -> np.ndarray:
        """Return the labels as float32 soft labels, of shape (n, width)."""

    @property
    @abstractmethod
    def sklearn_labels(self) -> np.ndarray:
        """Return the labels as the `y`, of shape (n,), that a scikit-learn teacher is fitted on."""

    @property
    def truths(self) -> np.ndarray:
        """Return the labels in the form that `expected` estimates, of shape (n, width)."""
        return self.y[:, None].astype(np.float64)

    def expected(self, predictions: np.ndarray) -> np.ndarray:
        """Return the expected value of each row's `truths`, (n, width), given its prediction."""
        return predictions[:, None]

    # Folds and samples.

    @property
    def varies(self) -> bool:
        """Return whether the labels differ, so that there is something to learn."""
        return len(np.unique(self.y)) > 1

    @abstractmethod
    def strata(self, n_folds: int) -> np.ndarray:
        """Return a stratum for each row, (n,). Each random fold gets its share of each stratum."""

    def is_learnable_from(self, other: Self) -> np.ndarray:
        """Return which of these labels a model could predict that has seen only the `other`."""
        return np.ones(len(self), bool)

    @abstractmethod
    def error_indicator(self, scores: np.ndarray) -> np.ndarray:
        """Return the one number, (n,), in a row's raw scores that says most about its error.

        Biased held-out rows are weighted until it is distributed as in the pool.
        """

    def essential_rows(self) -> np.ndarray:
        """Return the positions that a sample must include, such as the first row of each class."""
        return np.zeros(1, int)

    # Converting between the three forms.

    @abstractmethod
    def predict_soft_labels(self, estimator: Any, X: Any) -> np.ndarray:
        """Return the soft labels for X of an estimator that was fitted on `sklearn_labels`."""

    @abstractmethod
    def to_scores(self, soft_labels: np.ndarray, floor: float = PROBABILITY_FLOOR) -> np.ndarray:
        """Convert soft labels to raw scores. Classes first share the probability `floor`."""

    @abstractmethod
    def to_soft_labels(self, scores: np.ndarray) -> np.ndarray:
        """Convert raw scores to soft labels."""

    @abstractmethod
    def link(self, scores: Tensor) -> Tensor:
        """Convert float64 raw scores to predictions.

        It is exported to ONNX, so it must not branch on the scores, and its numbers must be wrapped
        in `statistics.constant`.
        """

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        """Return the predictions for an array of raw scores, by `link`."""
        return self.link(torch.from_numpy(scores.astype(np.float64))).numpy()

    def centered_scores(self, scores: np.ndarray) -> np.ndarray:
        """Return the raw scores without any part that `link` ignores, such as a common offset."""
        return scores

    def soften(self, scores: Tensor, novelty: Tensor, label_bias: np.ndarray | None) -> Tensor:
        """Return less confident raw scores for rows outside the label support.

        `novelty` is (n, 1), and a row with 0 must keep its scores. `label_bias` is that of
        `Model`. It is exported, as `link` is.
        """
        return scores

    def output_index(self, target_class: Hashable, estimator_name: str) -> int:
        """Return the position in a row's prediction of the class that the user has named."""
        raise ValueError(f"target_class is for classifiers, not for {estimator_name}.")

    # Losses.

    @abstractmethod
    def losses(self, scores: np.ndarray) -> np.ndarray:
        """Return each row's loss, (n,), by which two models' raw scores are compared."""

    def noise(self, loss: float) -> float:
        """Return the deviation of one label's noise in raw scores, given the mean of `losses`."""
        return loss * (np.pi / 2) ** 0.5  # from the mean absolute error of a normal variable

    @abstractmethod
    def linear_losses(self, soft_labels: np.ndarray) -> np.ndarray:
        """Return each row's loss, (n,), by which the linear teacher chooses its penalty."""

    @abstractmethod
    def blend_loss(self, weights: np.ndarray, start: np.ndarray) -> Loss:
        """Return the loss that the blend minimises, in nats, for rows with these `weights`.

        `start` holds the raw scores at which the search begins, from which a scale may be taken.
        """

    @abstractmethod
    def student_loss(self, scores: Tensor, soft_labels: Tensor) -> Tensor:
        """Return the mean loss of the student's raw scores against its teachers' soft labels."""

    def masked_loss(self, scores: Tensor, soft_labels: Tensor) -> Tensor:
        """Return `student_loss` for masked rows, whose soft labels the student cannot know.

        It must be least at the mean of the soft labels that the row could have had.
        """
        return self.student_loss(scores, soft_labels)

    # What is decided on the held-out rows.

    def candidate_scales(self, n_train: int, weights: np.ndarray) -> list[Self]:
        """Return this target on each scale on which it might be learned, the plainest first.

        The scales are fitted on the first `n_train` rows.
        """
        return [self]

    def cost(self, scores: np.ndarray, weights: np.ndarray) -> float:
        """Return the loss by which `candidate_scales` are compared, in a unit that all share."""
        return float(weights @ self.losses(scores))

    def calibrated(self, rows: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> Self:
        """Return the target with its link fitted to the raw `scores` of the held-out `rows`."""
        return self

    @abstractmethod
    def metrics(self, predictions: np.ndarray, rows: ScoringRows) -> dict[str, np.ndarray]:
        """Return each metric's row of `held_out_scores_`, in the order of `scores.COLUMNS`."""

    @abstractmethod
    def widen_for_student(
        self, metrics: dict[str, np.ndarray], soft_labels: np.ndarray, scores: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Return the teachers' `metrics`, widened by what the student loses in copying them.

        `soft_labels` are the teachers' for some unlabelled rows, and `scores` are the student's.
        """

    @abstractmethod
    def conformal_scores(
        self, held_out: np.ndarray, facts: RowFacts, rows: ScoringRows
    ) -> tuple[ConformalScores, Distribution | None]:
        """Return the conformal scores of the `held_out` positions, and any distribution they use.

        `facts` and `rows` describe those rows alone.
        """

    def conformal_scores_by_class(
        self, predictions: np.ndarray, weights: np.ndarray
    ) -> list[ConformalScores]:
        """Return the conformal scores of each class's own rows, if there are classes."""
        return []
