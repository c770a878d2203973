"""What the models share: pretrain without labels, then fit one of the library's predictors."""

import inspect
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from autogluon.common.space import Space
from autogluon.core.models import BaggedEnsembleModel
from autogluon.core.utils.exceptions import TimeLimitExceeded
from autogluon.tabular.models.abstract.abstract_torch_model import AbstractTorchModel
from sklearn.frozen import FrozenEstimator

from tabular_pretrain import LabelsUnlikePoolWarning, PretrainedClassifier, PretrainedRegressor
from tabular_pretrain.estimators.transformer import PretrainingTransformer
from tabular_pretrain.learn.budget import PRETRAINING_SHARE, default_student_steps
from tabular_pretrain.support.deadline import Deadline
from tabular_pretrain.support.types import Vector
from tabular_pretrain.support.warning import warn_the_caller

from .callers import locals_of
from .derived_columns import columns_by_name, columns_by_type
from .kept_pool import KeptPool, bounded, n_rows_to_use
from .packing import packed, unpacked
from .resources import granted, limited_threads
from .stack_levels import spare_discarded_folds
from .stages import make_stages

logger = logging.getLogger("autogluon.tabular_pretrain")  # follows the predictor's verbosity

_FINE_TUNINGS_PER_BAG = 3  # its folds share that many steps, as their mean evens out the noise
_MIN_REFIT_SECONDS = 1.0  # AutoGluon drops a model whose time runs out before it starts
_BYTES_FOR_TORCH = 300_000_000  # whatever the table
_BYTES_PER_CELL = 32  # a few copies, as the frame is read and encoded
_BYTES_PER_KERNEL_ENTRY, _MAX_KERNEL_ROWS = 24, 4000  # the Gaussian process's float64 matrices
_CLASS = "class "
_NO_COPY = (
    "the predictor's folder has no copy. To keep one, leave cache_data on, and give the first fit "
    "a pretraining model or callbacks=[KeepPoolCallback()]."
)
_COPY_LACKS_COLUMNS = "the kept copy lacks this stack level's inputs. Use the model at level 1."


@dataclass(frozen=True)
class Pretraining:
    """What the folds of a bag share."""

    transformer: PretrainingTransformer
    had_pool: bool
    n_folds: int = 1
    time_limit: float | None = None  # of the whole bag


class PretrainingModel(AbstractTorchModel):
    """A subclass names the transformer that pretrains, and a search space."""

    ag_priority = 75  # after LightGBM and the random forest
    seed_name = "random_state"
    _supported_problem_types: ClassVar = ["binary", "multiclass", "regression"]
    _default_auxiliary_params_extra: ClassVar = {
        "valid_raw_types": ["bool", "int", "float", "category", "object"],
        "drop_unique": False,  # such a column may vary in the pool
    }
    # A worker process takes about as long to import torch as a fold takes to fit.
    _default_ag_args_ensemble_extra: ClassVar = {
        "fold_fitting_strategy": "sequential_local",
        "vary_seed_across_folds": True,
    }
    _transformer_classes: ClassVar[dict[str, type]]

    _shared: Pretraining | None = None
    _picks_columns_by_type = False  # in a model that an earlier release has pickled

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._picks_columns_by_type = True
        spare_discarded_folds()

    def _stages(self) -> dict[str, Any]:
        is_quantity = self.problem_type == "regression"
        predictor = PretrainedRegressor if is_quantity else PretrainedClassifier
        classes = self._transformer_classes | {"fine_tuning": predictor}
        return make_stages(classes, self._get_model_params(), type(self).__name__)

    def _preprocess(self, X: pd.DataFrame, **kwargs: Any) -> pd.DataFrame:
        pick = columns_by_type if self._picks_columns_by_type else columns_by_name
        names = pick(list(X), self.feature_metadata)
        return X[list(names)].rename(columns=names)

    def _find_pool(self, given: pd.DataFrame | None, deadline: Deadline) -> pd.DataFrame | None:
        """The pool that was handed over, which is then kept; or else the kept one."""
        kept = KeptPool.above(self.path)
        pool = given
        if kept and given is None:
            pool = kept.load()
        elif kept and given is not None:
            kept.keep(given)
        if pool is not None and set(self.features) <= set(pool):
            return self.preprocess(bounded(pool, deadline)) if len(pool) else None
        if self._shared and not self._shared.had_pool:
            return None  # the template has said what there is to say
        if pool is not None:
            self._warn_of_lost_pool(_COPY_LACKS_COLUMNS)
        elif self._shared or (kept and kept.was_given()):
            self._warn_of_lost_pool(_NO_COPY)
        return None

    def _warn_of_lost_pool(self, reason: str) -> None:
        message = (
            f"{type(self).__name__} trains WITHOUT unlabeled_data: AutoGluon does not pass it to "
            f"this step, and {reason}"
        )
        logger.warning(f"\tWarning: {message}")
        warn_the_caller(message)

    def _pretrain(
        self, X: pd.DataFrame, pool: pd.DataFrame | None, device: str, deadline: Deadline
    ) -> PretrainingTransformer:
        share = deadline.share(PRETRAINING_SHARE)
        transformer = granted(self._stages()["pretraining"], device, share).fit(X, X_unlabeled=pool)
        used = f"the {len(X):,} training rows, as there are no unlabelled ones"
        if pool is not None:
            used = f"{len(pool):,} unlabelled rows"
            if transformer.n_pretraining_rows_ > len(pool):
                used += f" and the {len(X):,} training rows"
        logger.info(f"\tPretrained for {transformer.n_steps_:,} steps on {used}.")
        return transformer

    def _transformer(self, stages: dict[str, Any], pretrained: FrozenEstimator) -> Any:
        """What the predictor is given as its `transformer`."""
        return pretrained

    def validate_fit_resources(self, **kwargs: Any) -> None:
        """A bag calls this on the template that its folds are copied from: the one shared step."""
        super().validate_fit_resources(**kwargs)
        if self.is_initialized() or self._shared or "X" not in kwargs or self._is_untuned(kwargs):
            return
        if bag := locals_of(BaggedEnsembleModel.validate_fit_resources).get("self"):
            bag.validate_fit_args(**kwargs)  # as it would next, which is too late
        X = kwargs["X"]
        if kwargs.get("sample_weight") is not None or X.columns[-1] is None:
            X = X.iloc[:, :-1]  # AutoGluon appends the weights, at times as an empty column
        # X holds every fold's validation rows, so no label may be used here.
        model = self.convert_to_template()
        model.initialize(X=X, feature_metadata=bag.feature_metadata if bag else None)
        model._validate_fit_memory_usage(X=X, X_unlabeled=kwargs.get("X_unlabeled"))
        allowed = {key: kwargs.get(key, "auto") for key in ("num_cpus", "num_gpus")}
        limits = model._preprocess_fit_args(**allowed, time_limit=kwargs.get("time_limit"))
        if (deadline := Deadline(limits["time_limit"])).has_passed:
            raise TimeLimitExceeded
        pool = model._find_pool(kwargs.get("X_unlabeled"), deadline)
        device = self._resolve_fit_device(limits["num_gpus"])
        with limited_threads(int(limits["num_cpus"])):
            transformer = model._pretrain(model.preprocess(X), pool, device, deadline)
        transformer.net_.move_to("cpu")
        n_folds = kwargs.get("k_fold") or 1
        self._shared = Pretraining(transformer, pool is not None, n_folds, limits["time_limit"])

    def _is_untuned(self, kwargs: dict[str, Any]) -> bool:
        """Tuning calls the template once before its trials, which fill in the search space."""
        values = (
            self._get_default_searchspace() if "stack_name" in kwargs else {}
        ) | self._user_params
        return any(isinstance(value, Space) for value in values.values())

    def hyperparameter_tune(self, *args: Any, **kwargs: Any) -> Any:
        # Without bagging, the trainer holds the pool but leaves it out of this call.
        caller = getattr(inspect.currentframe(), "f_back", None)
        pool = kwargs.get("X_unlabeled", caller.f_locals.get("X_unlabeled") if caller else None)
        kept = KeptPool.above(self.path)
        if pool is not None and not (kept and kept.keep(pool)):
            self._warn_of_lost_pool(_NO_COPY)
        return super().hyperparameter_tune(*args, **kwargs)

    def _fit(
        self,
        X: pd.DataFrame,
        y: pd.Series,
        X_val: pd.DataFrame | None = None,
        y_val: pd.Series | None = None,
        X_unlabeled: pd.DataFrame | None = None,
        time_limit: float | None = None,
        sample_weight: Vector | None = None,
        sample_weight_val: Vector | None = None,
        num_cpus: int = 1,
        num_gpus: float = 0,
        **kwargs: Any,
    ) -> None:
        deadline, device = Deadline(time_limit), self._resolve_fit_device(num_gpus)
        stages, X, pool = self._stages(), self.preprocess(X), self._find_pool(X_unlabeled, deadline)
        shared, self._shared = self._shared, None
        if sample_weight is not None:
            # A refit takes in the tuning rows, which may have no weights. The others' mean is 1.
            sample_weight = pd.Series(sample_weight).fillna(1.0).to_numpy()
        predictor = stages["fine_tuning"]
        share_of_steps = 1.0
        if shared and predictor.max_steps == "auto":
            share_of_steps = min(1, _FINE_TUNINGS_PER_BAG / shared.n_folds)
            predictor.set_params(max_steps=round(share_of_steps * default_student_steps(len(X))))
        with limited_threads(int(num_cpus)), self._telling_of_a_gap_once():
            if shared and list(shared.transformer.feature_names_in_) == list(X):
                pretrained = shared.transformer
                pretrained.net_.move_to(device)
            else:
                if shared:
                    logger.warning(
                        "\tThis fold pretrains anew, as ag_args_fit filters its columns."
                    )
                pretrained = self._pretrain(X, pool, device, deadline)
            predictor.set_params(transformer=self._transformer(stages, FrozenEstimator(pretrained)))
            self.model = granted(predictor, device, deadline).fit(
                X,
                self._target(y),
                X_unlabeled=pool,
                sample_weight=sample_weight,
                X_val=None if X_val is None else self.preprocess(X_val),
                y_val=None if X_val is None else self._target(y_val),
                sample_weight_val=None if X_val is None else sample_weight_val,
            )
        if time_limit is not None:
            whole_limit = (shared and shared.time_limit) or time_limit
            self._limit_the_refit(whole_limit, time_limit, pretrained.n_steps_, share_of_steps)

    @contextmanager
    def _telling_of_a_gap_once(self) -> Iterator[None]:
        """For the whole predictor, whose folds and models would all find the same one."""
        kept = KeptPool.above(self.path)
        note = kept.note_of_a_gap if kept else None
        with warnings.catch_warnings():
            if note and note.exists():
                warnings.simplefilter("ignore", LabelsUnlikePoolWarning)
            yield
        if note and self.model._fitted.coverage.is_biased:
            note.parent.mkdir(parents=True, exist_ok=True)
            note.touch()

    def _limit_the_refit(
        self, whole_limit: float, own_limit: float, n_pretraining_steps: int, share_of_steps: float
    ) -> None:
        """AutoGluon gives a refit no time limit, and steps bound neither teachers nor reading."""
        seconds = max(own_limit / share_of_steps, _MIN_REFIT_SECONDS)
        asked = self._stages()["fine_tuning"].max_time
        self.params_trained |= {
            "ag.max_time_limit": float(max(whole_limit, _MIN_REFIT_SECONDS)),
            "pretraining__max_steps": n_pretraining_steps,
            "fine_tuning__max_steps": round(self.model.n_steps_ / share_of_steps),
            "fine_tuning__max_time": float(min(seconds, asked or seconds)),
        }

    def _target(self, y: pd.Series) -> pd.Series:
        """Classes become words, or many of them with few rows each would look like a quantity."""
        return y if self.problem_type == "regression" else _CLASS + y.astype(int).astype(str)

    def _predict_proba(self, X: pd.DataFrame, **kwargs: Any) -> np.ndarray:
        X = self.preprocess(X, **kwargs)
        if self.problem_type == "regression":
            return self.model.predict(X)
        probabilities = np.zeros((len(X), self.num_classes))  # a fold may lack a class
        if len(X):
            seen = [int(name.removeprefix(_CLASS)) for name in self.model.classes_]
            probabilities[:, seen] = self.model.predict_proba(X)
        return self._convert_proba_to_unified_form(probabilities)

    def _estimate_memory_usage(
        self, X: pd.DataFrame, X_unlabeled: pd.DataFrame | None = None, **kwargs: Any
    ) -> int:
        n_rows = len(X) + (0 if X_unlabeled is None else n_rows_to_use(X_unlabeled))
        kernels = _BYTES_PER_KERNEL_ENTRY * min(len(X), _MAX_KERNEL_ROWS) ** 2
        return _BYTES_FOR_TORCH + _BYTES_PER_CELL * n_rows * X.shape[1] + kernels

    def __getstate__(self) -> dict[str, Any]:
        """AutoGluon pickles its models. Inside, ours keep their estimators as `save` would."""
        state = dict(vars(self), model=packed(self.model))
        if self._shared:
            state["_shared"] = vars(self._shared) | {
                "transformer": packed(self._shared.transformer)
            }
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, model=unpacked(state["model"]))
        if shared := state.get("_shared"):
            self._shared = Pretraining(**shared | {"transformer": unpacked(shared["transformer"])})

    def get_device(self) -> str:
        return self.model.net_.device_

    def _set_device(self, device: str) -> None:
        self.model.net_.move_to(device)

    @classmethod
    def _get_default_ag_args(cls) -> dict[str, Any]:
        # Above the first level, the other models' predictions would dominate what is pretrained on.
        return super()._get_default_ag_args() | {"valid_stacker": False}

    @classmethod
    def _class_tags(cls) -> dict[str, Any]:
        return {"handles_text": True}

    def _more_tags(self) -> dict[str, Any]:
        return {"can_refit_full": True}
