"""scikit-learn's checks of an estimator, without those that would repeat another's fits."""

import pytest
from sklearn.utils.estimator_checks import estimator_checks_generator

# These vary only the form of X, or look at what the shared base class does with it.
OF_SHARED_CODE = {
    "check_classifier_data_not_an_array",
    "check_dict_unchanged",
    "check_dont_overwrite_parameters",
    "check_dtype_object",
    "check_estimators_dtypes",
    "check_estimators_fit_returns_self",
    "check_f_contiguous_array_estimator",
    "check_fit2d_predict1d",
    "check_fit_check_is_fitted",
    "check_fit_score_takes_y",
    "check_n_features_in",
    "check_n_features_in_after_fitting",
    "check_pipeline_consistency",
    "check_positive_only_tag_during_fit",
    "check_readonly_memmap_input",
    "check_sample_weights_list",
    "check_sample_weights_pandas_series",
    "check_transformer_data_not_an_array",
}
# Each comes in several forms, of which the last, on a read-only array, asserts all that they do.
REPEATED = {
    "check_classifiers_train",
    "check_estimators_pickle",
    "check_regressors_train",
    "check_transformer_general",
}


def with_distinct_checks(first, *relatives, left_out=()):
    """Like `parametrize_with_checks`. The first estimator stands for the code that all share."""
    cases = []
    for estimator in (first, *relatives):
        checks = {}
        for _, check in estimator_checks_generator(estimator):
            name = check.func.__name__
            if name not in left_out and (estimator is first or name not in OF_SHARED_CODE):
                checks[name, name in REPEATED or str(check.keywords)] = check
        for (name, _), check in checks.items():
            label = f"{type(estimator).__name__}-{name}"
            cases.append(pytest.param(estimator, check, id=label))
    return pytest.mark.parametrize(("estimator", "check"), cases)
