"""One model for each method."""

from typing import Any, ClassVar

from autogluon.common.space import Categorical, Real
from sklearn.frozen import FrozenEstimator

from tabular_pretrain import AMCLTransformer, ContrastiveMixupTransformer, MCLTransformer

from .pretraining_model import PretrainingModel


def _masking_space() -> dict[str, Any]:
    return {
        "mask_probability": Real(0.1, 0.7, default=0.3),
        "corruption": Categorical("marginal", "cutmix", "zero"),
    }


class MCLModel(PretrainingModel):
    """`PretrainedClassifier` or `PretrainedRegressor` on an `MCLTransformer`.

    Its hyperparameters are the parameters of both. A name that they share sets both, unless it
    follows `pretraining__` or `fine_tuning__`.

    See Also
    --------
    with_pretraining : Adds the models to one of AutoGluon's portfolios.
    tabular_pretrain.PretrainedClassifier : Predicts classes, without tuning.
    tabular_pretrain.MCLTransformer : The default method, as features for your own model.

    Notes
    -----
    AutoGluon's validation rows weigh the teachers. A whole bag fine-tunes for at most as long as
    three single fits. It needs about a second a fold, and one that AutoGluon would skip does not
    pretrain. A refit has no time limit in AutoGluon, so it keeps to the first fit's limit and
    steps. It also trains on `tuning_data`, whose rows get the mean weight if they have none.

    It trains on the CPU unless `fit(num_gpus=1)` or the hyperparameter `"ag.num_gpus"` grants it a
    GPU, which has never been run on a real one.

    Examples
    --------
    >>> TabularPredictor(label="y").fit(  # doctest: +SKIP
    ...     labeled, unlabeled_data=pool, hyperparameters={MCLModel: {"pretraining__tol": 0.3}}
    ... )
    """

    ag_key = ag_name = "MCL"
    _transformer_classes: ClassVar = {"pretraining": MCLTransformer}

    def _get_default_searchspace(self) -> dict[str, Any]:
        return _masking_space()


class AMCLModel(PretrainingModel):
    """As `MCLModel`, on an `AMCLTransformer`.

    See Also
    --------
    MCLModel : A model that pretrains on `unlabeled_data`.
    tabular_pretrain.AMCLTransformer : Also learns which columns not to hide together.

    Examples
    --------
    >>> TabularPredictor(label="y").fit(  # doctest: +SKIP
    ...     labeled, unlabeled_data=pool, hyperparameters={AMCLModel: {}}
    ... )
    """

    ag_key = ag_name = "AMCL"
    _transformer_classes: ClassVar = {"pretraining": AMCLTransformer}

    def _get_default_searchspace(self) -> dict[str, Any]:
        return _masking_space() | {"mask_shrinkage": Real(0.0, 0.3, default=0.05)}


class ContrastiveMixupModel(PretrainingModel):
    """As `MCLModel`, with a `ContrastiveMixupTransformer` between its two stages. Classes only.

    That stage uses labels, so each fold of a bag has its own. Its prefix is `mixup__`.

    See Also
    --------
    MCLModel : A model that pretrains on `unlabeled_data`.
    tabular_pretrain.ContrastiveMixupTransformer : Features that also learn from the classes.

    Examples
    --------
    >>> TabularPredictor(label="y").fit(  # doctest: +SKIP
    ...     labeled, unlabeled_data=pool, hyperparameters={ContrastiveMixupModel: {}}
    ... )
    """

    ag_key, ag_name = "CMIXUP", "ContrastiveMixup"
    ag_priority = 20  # it is the slowest, so it takes the time that the others leave
    _supported_problem_types: ClassVar = ["binary", "multiclass"]
    _transformer_classes: ClassVar = {
        "pretraining": MCLTransformer,
        "mixup": ContrastiveMixupTransformer,
    }

    def _transformer(self, stages: dict[str, Any], pretrained: FrozenEstimator) -> Any:
        return stages["mixup"].set_params(pretrained=pretrained)

    def _fit(self, *args: Any, **kwargs: Any) -> None:
        super()._fit(*args, **kwargs)
        mixup = self.model.transformer_
        if self.params_trained:
            self.params_trained["mixup__max_steps"] = mixup.n_steps_

    def _get_default_searchspace(self) -> dict[str, Any]:
        return _masking_space() | {"mixup_alpha": Real(0.0, 0.5, default=0.2)}
