"""The documentation of parameters that several estimators share."""

import inspect
from typing import TypeVar

from ..learn.teachers import TEACHERS

Class = TypeVar("Class", bound=type)

# Each section replaces its `{name}` in a class's docstring. It may name those that come after it.
_SECTIONS = {
    "contrastive_mixup": """\
mixup_alpha : float
    A partner's share in a mixed row is uniform from 0 to this. 0 switches mixup off.
mixup_layer : "random" or int
    After which layer to mix: 0 is straight after the embedding of categories.
mixup_within_class : bool
    Whether a row's partner has its class. False is the paper's ablation.
temperature : float
    The temperature of the supervised contrastive loss.
contrastive_denominator : {"all", "other_classes"}
    The rows in the loss's denominator: every other row, or only those of other classes, as the
    paper prints it.
projection_size : int
    The width of the head on which that loss is computed.
reconstruction_weight : float
    The weight of the loss for recovering each row, which is the paper's beta. 0 switches it off.
mask_probability : float
    The chance that a source column is hidden in a view. The paper has 0.
{corruption}
pseudo_label_weight : float
    The weight of the pseudo-labelled rows, which is the paper's gamma. At 0 they train nothing,
    though the pseudo-labels are still reported.
warm_up_fraction : float
    The share of the steps that are taken before the first pseudo-labels.
n_propagations : int
    How often pseudo-labels are drawn, evenly over the remaining steps.
n_neighbors : int
    The number of each row's neighbours in the graph.
propagation_alpha : float
    How far labels spread, from 0 to just below 1.
similarity_power : float
    The weight of an edge is its cosine similarity raised to this power.
balance_classes : bool
    Whether each class's labels together spread the same weight. This favours rare classes.
confidence_weighting : bool
    Whether a pseudo-label counts by its confidence, or fully.
max_graph_rows : "auto" or int
    The most rows of the pool in a graph. "auto" is 100 for each column, from 5,000 to 10,000. A
    larger pool is sampled afresh for each graph. A short `max_time` lowers the number.
category_embeddings : bool
    Whether categories enter as learned vectors, or one-hot. Ignored with an `encoder`.
pretraining_steps : "auto" or int
    The steps of MCL before any label is used. "auto" goes on while they help, as in
    `MCLTransformer`, but for at most three times an integer `max_steps`. The paper has 0.
pretrained : FrozenEstimator of a fitted transformer that uses no labels, or None
    A front end and an encoder to start from, in place of pretraining. It is never altered. The
    parameters that would build them, and `pretraining_steps`, are then ignored.
cv : int or None
    The number of folds by which each labelled row gets features that have not seen its label.
    Each fold trains one more net. None saves that time, but the probabilities of a model that is
    fitted on the features are then overconfident.
passthrough : "auto" or bool
    Which features to give. False gives the embedding alone. True gives the encoded input columns,
    and then a few independent components of the embedding. "auto" gives `MCLTransformer`'s
    features from the pretraining, and then the embedding.
{network}
max_steps : "auto" or int
    The steps of each net that uses labels. "auto" is 35 passes over the labelled rows, but at
    least 250 steps and at most 3,000.
max_time : float or None
    The most seconds to train for, over all nets. Reading the table and the last propagation come
    on top, and the fit warns if they make it much longer.
{running}""",
    "fine_tuning": """\
transformer : one of this library's transformers, a FrozenEstimator of one, or None
    What pretrains the encoder. None is `MCLTransformer(hidden_layer_sizes="auto", batch_size=96,
    tol=1.2, reconstruction_weight=5)`, with batches of 128 rows from 128 columns on. It is
    cloned, and its `passthrough` and `fine_tune` are ignored. The student is masked as it is.
    Unless it sets its own, it takes this estimator's settings for columns and text, `precision`,
    `device`, `memory`, `random_state` and `verbose`. A frozen one is used as it is, and is never
    altered. `ContrastiveMixupTransformer` needs classes.
teachers : "auto", or list of str and estimators
    Any of {teachers},
    and scikit-learn estimators, which are cloned. "auto", alone or in the list, stands for all the
    named ones that suit the table. One that you name must suit it. The list may also hold "tabicl",
    a foundation model that needs the extra `tabicl`, and downloads its weights on first use.
cv : "auto", int, splitter or list of (train, test) positions
    How labelled rows are held out to weigh the teachers. "auto" is five folds, or as many of
    them as hold out 1,000 rows. A splitter sees only the labelled rows. Ignored with `X_val`.
categorical_features : list of names, positions or bools, or None
    Columns to read as categories whatever they hold. Ignored with a frozen transformer.
{text}
{training_only}
learning_rate : float
    The peak learning rate in fine-tuning.
batch_size : int
    The number of rows in a step of fine-tuning.
max_steps : "auto" or int
    The steps of fine-tuning. "auto" goes on while the network is still clearly nearing its
    teachers. With 400 labels that takes 200 to 1,600 steps, or up to 6,000 with `max_time`.
max_time : float or None
    The seconds for the whole fit. To keep to them, a large pool is sampled, teachers are left out,
    and fewer steps are taken. Such a fit cannot be repeated exactly. Time to spare goes into
    longer training on more rows.
warm_start : bool
    Whether a further `fit` keeps the front end and the pretrained encoder, and refits the rest
    on a smaller sample of the pool and, with `max_steps="auto"`, in fewer steps. Pass it every
    label, not only the new ones. `transformer` and `categorical_features` are then ignored.
{running}""",
    "fine_tuned": """\
transformer_ : transformer
    The fitted front end, and the encoder as it was before fine-tuning.
net_ : skorch NeuralNet
    The fine-tuned network, with its `history`.
teacher_weights_ : Series
    Each fitted teacher's share in the blend. 0 means that the held-out rows rejected it.
informative_gaps_ : list of str
    The columns in which a missing value says something about the label. Those of the other
    columns are only imputed.
n_steps_ : int
    The number of steps of fine-tuning that were taken.
n_unlabeled_rows_ : int
    The size of the sample of the pool that the teachers and the fine-tuning drew on.
{columns}""",
    "pseudo_labels": """\
classes_ : ndarray of shape (n_classes,)
pseudo_labels_ : categorical Series, indexed like the pool
    Each unlabelled row's most likely class, which is missing if no label reached the row. Rows of
    X that had no label come first. A large pool on disk is sampled, and indexed by row number.
pseudo_label_confidence_ : Series, indexed like the pool
    One minus the normalised entropy of the row's class scores. It runs from 0 to 1, but is not a
    probability.""",
    "held_out": """\
held_out_predictions_ : ndarray of shape (n_labeled, n_classes), or a regressor's (n_labeled,)
    For each labelled row of X, and then of any `X_val`, the prediction of teachers that never saw
    its label. If the network's own predictions score worse, those are given instead. A row that
    was not held out has NaN. They reveal the labels, so neither `save` nor pickle keeps them.
held_out_scores_ : DataFrame
    The `score` of those predictions by each metric, from `low` to `high` with 95% confidence,
    beside that of a `constant_guess`. They hold for rows that are `is_like_labeled`. A classifier's
    `average_precision` is that of the rarer of two classes, or the mean over more classes.
share_like_labeled_ : float
    The share of such rows in a sample of the pool, or NaN without a pool.
training_only_gain_ : float
    The held-out loss with the `training_only_features`, divided by that without them. Below 1,
    they helped. It is 1 if there are none.""",
    "explained": """\
feature_importances_ : ndarray of shape (n_features,)
    Each column's share of how far predictions move when one column takes another row's value.
baseline_prediction_ : ndarray of shape (n_classes,), or a regressor's float
    The prediction from which the rows of `explain` start.""",
    "corruption": """\
corruption : {"cutmix", "marginal", "zero", "gaussian"}
    What replaces a hidden value. "cutmix" takes all of a view's replacements from one other row,
    and "marginal" takes each from a row of its own. "zero" takes the column's mean, and "gaussian"
    adds noise to the value.
noise_scale : float
    The standard deviation of that noise. It is ignored unless `corruption="gaussian"`.""",
    "contrast": """\
reconstruction_weight : float
    The weight of a loss for recovering what a view hides, beside InfoNCE. The thesis has 0.
temperature : float
    InfoNCE's temperature.
projection_size : int
    The width of the head on which InfoNCE is computed. The head is dropped after training.
tol : float
    With `max_steps="auto"`, training winds down once doubling its steps has lowered the held-out
    loss by less than `tol / sqrt(n_columns)`. Ignored with `max_time`.""",
    "passthrough": """\
passthrough : "auto" or bool
    What `transform` returns. False gives the embedding alone. True gives features that suit
    trees: the encoded input columns, and then a few independent components of the embedding.
    "auto" gives features that suit a linear model: the binned inputs, their principal components,
    soft clusters, and the last two layers of the encoder.""",
    "fine_tune": """\
fine_tune : bool, "classification" or "regression"
    Whether to learn y too, as the predictors do, and add the prediction to the features. True
    reads floats as a quantity, and anything else as classes. With `passthrough=True` it adds the
    predicted class or value. Otherwise it adds each class's probability and log odds, or the
    value, and shrinks the other features so that a linear model starts from those. Missing
    numbers are then imputed. Fit the next step on the output of `fit_transform`, as a Pipeline
    does. That output is cross-fitted, so it fails scikit-learn's checks that `fit_transform`
    equals `transform`.""",
    "training": "{network}\n{budget}\n{running}",
    "network": """\
preprocessor : transformer or None
    Your own front end, in place of the built-in one. It is cloned, fitted without labels, and
    must return finite numbers on a scale near 1.
categorical_features : list of names, positions or bools, or None
    Columns to read as categories whatever they hold. Ignored with a `preprocessor`.
{text}
{training_only}
numeric_encoding : {"auto", "standard", "piecewise"}
    "standard" gives the network one scaled value for a number. "piecewise" adds up to 8
    piecewise-linear quantile bins. "auto" adds fewer on wide tables, and none past 256 columns.
encoder : torch module, callable or None
    Your own encoder: a module, which is copied, or a function from the input width to one.
hidden_layer_sizes : tuple of int, or "auto"
    The widths of the built-in encoder's layers, of which the last is the embedding. They are
    ignored with an `encoder`. "auto" gives two layers of 96 to 256 units, by the table's width.
    On a narrow table it also shortens the pretraining, unless `max_steps` or `max_time` is set.
learning_rate : float
    AdamW's peak learning rate.
batch_size : int
    The number of rows in a step.""",
    "text": """\
text_features : "auto", or list of names, positions or bools
    The columns to read as text, and no others. "auto" finds those with many values that have words
    in common. Ignored with a `preprocessor` or a frozen transformer.
text_encoder : str, path, transformer or None
    What reads text beside the n-grams: the name or folder of a sentence-transformers model, which
    is downloaded if need be, or a scikit-learn transformer of strings, cloned for each column.""",
    "budget": """\
max_steps : "auto" or int
    The most steps to take. "auto" is 1,000, or 200 passes over the rows if that is fewer. With
    `early_stopping`, MCL and AMCL let their `tol` decide instead, and may take twice as many.
max_time : float or None
    The most seconds to train for. A fit that this cuts short cannot be repeated exactly. With
    "auto" steps, MCL and AMCL use the time while the held-out loss falls, up to 20,000 steps.
early_stopping : bool
    Whether held-out rows may end the training. Where the number of steps is fixed, they end it
    once their loss has not fallen for 400 steps. With fewer than 500 rows, none is held out.""",
    "running": """\
precision : {"auto", "float32", "bfloat16"}
    The precision of the matrix products in training. bfloat16 is used only where the hardware has
    it natively, and asking for it elsewhere warns. It is never used to predict or transform.
device : "auto", str or torch.device
    "auto" is a CUDA GPU if there is one, and otherwise the CPU.
memory : str, path, joblib.Memory or None
    Where to keep fitted front ends and nets, so that the same pretraining runs only once. It is
    ignored without a `random_state`, and for a net with an `encoder` of your own.
checkpoint : str, path or None
    A folder to which training is saved every 100 steps. The same fit, run again, goes on from
    there to the same result. It rules out `max_time`, and makes a `random_state` of None 0.
random_state : int, RandomState or None
    The seed of the weights, batches and masks. A fit on a GPU does not repeat exactly.
verbose : int
    A value above 0 shows progress bars.""",
    "training_only": """\
training_only_features : list of names, positions or bools, or None
    Columns that are known in training but not when predicting, such as an old rule's verdict.
    The fit learns to estimate them from the other columns, on the unlabelled rows. Later calls
    never need them, and ignore them if they are given. See docs/guide/late_columns.md.""",
    "attributes": """\
preprocessor_ : ColumnTransformer, or a fitted clone of `preprocessor`
    The front end.
layout_ : object
    Which source column each output of the front end came from, for a net's `layout`.
unused_columns_ : list of str
    The columns that the built-in front end left out. `column_report_` says why.
net_ : skorch NeuralNet
    The fitted net, with its `history`.
n_steps_ : int
    The number of steps that were taken.
n_pretraining_rows_ : int
    The number of rows that the front end and the net could draw on, in memory or on disk.
{columns}""",
    "columns": """\
column_report_ : DataFrame with a row for each column of X
    How it was read, its encoded width, its missing share, and why it was left out.
n_features_in_ : int
    The number of columns of X.
feature_names_in_ : ndarray of str
    Their names, if all are strings.""",
    "weights": """\
Every teacher and the blend use `sample_weight`, but the pretraining does not. A row below a
ten-thousandth of the typical weight is left out, and the three heaviest rows each count at most
as much as all the lighter ones together. Folds and batches are random, so a weight of 2 is not
exactly a repeated row. That is the one scikit-learn check that this estimator fails.""",
    "teachers": ", ".join(f'"{name}"' for name in TEACHERS),
}


def with_shared_docs(cls: Class) -> Class:
    """Return the class with each `{section}` in its docstring replaced by the shared text."""
    if cls.__doc__:
        text = inspect.cleandoc(cls.__doc__)
        for name, section in _SECTIONS.items():
            text = text.replace(f"{{{name}}}", section)
        cls.__doc__ = text
    return cls
