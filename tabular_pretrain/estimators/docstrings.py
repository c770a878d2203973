"""The documentation of parameters that several estimators share."""

import inspect
from typing import TypeVar

from ..learn.teachers import TEACHERS

Class = TypeVar("Class", bound=type)

# A section may name those that come after it.
_SECTIONS = {
    "contrastive_mixup": """\
mixup_alpha : float
    A partner's share in a mixed row is uniform from 0 to this. 0 switches mixup off.
mixup_layer : "random" or int
    After which layer to mix: 0 is straight after the embedding of categories.
mixup_within_class : bool
    Whether a row's partner has its class. False is the paper's ablation.
temperature : float
    Of the supervised contrastive loss.
contrastive_denominator : {"all", "other_classes"}
    What an anchor's class is contrasted with: every other row, or as the paper prints it.
projection_size : int
    Width of the head on which that loss is computed.
reconstruction_weight : float
    The paper's beta: weight of recovering every row of a batch. 0 switches it off.
mask_probability : float
    The chance that a source column is hidden in a view. The paper has 0.
{corruption}
pseudo_label_weight : float
    The paper's gamma. At 0 pseudo-labels train nothing, though they are still reported.
warm_up_fraction : float
    Share of the steps that are taken before the first pseudo-labels.
n_propagations : int
    How often pseudo-labels are drawn, evenly over the remaining steps.
n_neighbors : int
    Each row's neighbours in the graph.
propagation_alpha : float
    How far labels spread, from 0 to just below 1.
similarity_power : float
    An edge weighs its cosine to this power.
balance_classes : bool
    Whether each class spreads the same total. This favours rare classes.
confidence_weighting : bool
    Whether a pseudo-label counts by its confidence, or fully.
max_graph_rows : "auto" or int
    Most pool rows in a graph; "auto" is 100 for each column, from 5,000 to 10,000. A larger pool
    is sampled afresh for each graph. A short `max_time` lowers it.
category_embeddings : bool
    Whether categories enter as learned vectors, or one-hot. Inert with an `encoder`.
pretraining_steps : "auto" or int
    Steps of MCL before any label is used. "auto" is as many as pay, as in `MCLTransformer`,
    but at most three times an integer `max_steps`. The paper has 0.
pretrained : FrozenEstimator of a fitted transformer that uses no labels, or None
    A front end and an encoder to start from, in place of pretraining. It is never altered. The
    parameters that would build them, and `pretraining_steps`, are then inert.
cv : int or None
    Number of folds that keep a head's probabilities honest. Each trains one more net. None
    saves that time, and leaves probabilities overconfident.
passthrough : "auto" or bool
    The features. False: the embedding alone. True: the encoded input columns, then a few
    independent components of the embedding. "auto": `MCLTransformer`'s features from the
    pretraining, then the embedding.
{network}
max_steps : "auto" or int
    Steps of each net that uses labels. "auto" is 35 passes over them, from 250 to 3,000 steps.
max_time : float or None
    Most seconds to train for, over all nets. The front end and the last propagation come on top,
    and the fit warns if they make it much longer.
{running}""",
    "fine_tuning": """\
transformer : one of this library's transformers, a FrozenEstimator of one, or None
    What pretrains the encoder; None is
    `MCLTransformer(batch_size=96, tol=1.2, reconstruction_weight=5)`, with batches of 128 from
    128 columns on. It is cloned,
    and its `passthrough` and `fine_tune` are inert. Its masks are also those of the student.
    Unless it sets its own, it takes this estimator's settings for
    columns and text, `precision`, `device`, `memory`, `random_state` and `verbose`. A frozen one
    is used as it is, and is never altered. `ContrastiveMixupTransformer` needs classes.
teachers : "auto", or list of str and estimators
    Any of {teachers},
    and scikit-learn estimators, which are cloned. "auto" is all the named ones that suit the table.
cv : "auto", int, splitter or list of (train, test) positions
    How labelled rows are held out to weigh the teachers. "auto" is five folds, or as many of
    them as hold out 1,000 rows. A splitter sees only the labelled rows. Inert with `X_val`.
categorical_features : list of names, positions or bools, or None
    Columns to read as categories whatever they hold. Inert with a frozen transformer.
{text}
learning_rate : float
    AdamW's peak learning rate in fine-tuning.
batch_size : int
    Rows in a step of fine-tuning.
max_steps : "auto" or int
    Steps of fine-tuning. "auto" goes on while the network is still clearly nearing its teachers:
    400 to 1,600 steps for 400 labels, more for more labels, and up to 6,000 with `max_time`.
max_time : float or None
    Seconds for the whole fit. To keep to it, a large pool is sampled, teachers are cut short or
    left out, and fewer steps are taken; such a fit cannot be repeated exactly. Time to spare goes
    into longer training on more rows.
warm_start : bool
    Whether a further `fit` keeps the front end and the pretrained encoder, and refits the rest
    on a smaller sample of the pool and, with `max_steps="auto"`, in fewer steps. Pass it every
    label, not only the new ones. `transformer` and `categorical_features` are then inert.
{running}""",
    "fine_tuned": """\
transformer_ : transformer
    The fitted front end, and the encoder as it was before fine-tuning.
net_ : skorch NeuralNet
    The fine-tuned network, with its `history`.
teacher_weights_ : Series
    Each fitted teacher's share in the blend. 0 means that the held-out rows rejected it.
informative_gaps_ : list of str
    The columns in which a gap says something of the label, and is not merely made up for.
n_steps_ : int
    Number of steps of fine-tuning taken.
n_unlabeled_rows_ : int
    Size of the sample of the pool that the teachers and the fine-tuning drew on.
{of_transformer}""",
    "of_transformer": """\
column_report_ : DataFrame with a row for each column of X
    How it was read, its encoded width, its missing share, and why it was left out.
n_features_in_ : int
    Number of columns of X.
feature_names_in_ : ndarray of str
    Their names, if all are strings.""",
    "pseudo_labels": """\
classes_ : ndarray of shape (n_classes,)
pseudo_labels_ : categorical Series, indexed like the pool
    Each unlabelled row's most likely class; missing if no label reached it. Rows of X that
    had no label come first. Of a large pool on disk, only a sample, indexed by row number.
pseudo_label_confidence_ : Series, indexed like the pool
    1 - entropy / log(n_classes) of its scores: from 0 to 1, but not a probability.""",
    "held_out": """\
held_out_predictions_ : ndarray of shape (n_labeled, n_classes), or a regressor's (n_labeled,)
    For each labelled row of X, and then of any `X_val`, the prediction of teachers that never saw
    it; or the network's own, if those score worse. NaN for a row that was not held out.
held_out_scores_ : DataFrame
    The `score` of those predictions by three metrics, from `low` to `high` with 95% confidence,
    beside that of a `constant_guess`. They hold for rows that are `is_like_labeled`.
share_like_labeled_ : float
    The share of such rows in a sample of the pool; NaN without a pool.""",
    "explained": """\
feature_importances_ : ndarray of shape (n_features,)
    Each column's share of how far predictions move when one column takes another row's value.
baseline_prediction_ : ndarray of shape (n_classes,), or a regressor's float
    The prediction from which the rows of `explain` start.""",
    "corruption": """\
corruption : {"cutmix", "marginal", "zero", "gaussian"}
    What replaces a hidden value: that of one other row for the whole view; that of a fresh
    row for each column; the column's mean; or itself plus noise.
noise_scale : float
    Standard deviation of that noise. Inert unless `corruption="gaussian"`.""",
    "contrast": """\
reconstruction_weight : float
    Weight of a loss for recovering what a view hides, beside InfoNCE. The thesis has 0.
temperature : float
    InfoNCE's temperature.
projection_size : int
    Width of the head on which InfoNCE is computed. The head is dropped after training.
tol : float
    With `max_steps="auto"`, training winds down once doubling its steps has lowered the held-out
    loss by less than `tol / sqrt(n_columns)`. Inert with `max_time`.""",
    "passthrough": """\
passthrough : "auto" or bool
    What `transform` returns. False: the embedding alone. True: the features that suit trees,
    which are the encoded input columns, then a few independent components of the embedding.
    "auto": those that suit a linear head, which are the binned inputs, their principal
    components, soft clusters, and the last two layers of the encoder.""",
    "fine_tune": """\
fine_tune : bool, "classification" or "regression"
    Whether to learn y too, as the predictors do, and add the prediction to the features. True
    reads floats as a quantity, and anything else as classes. With `passthrough=True` it adds the
    predicted class or value. Otherwise it adds each class's probability and log odds, or the
    value, and shrinks the other features so that a linear head starts from those. Fit the next
    step on the output of `fit_transform`, as a Pipeline does. Gaps in numbers are then guessed.
    The other parameters set the pretraining, and the masks also the student's views. The
    cross-fitting fails scikit-learn's checks that `fit_transform` equals `transform`.""",
    "training": "{network}\n{budget}\n{running}",
    "network": """\
preprocessor : transformer or None
    Your own front end, in place of the built-in one. It is cloned, fitted without labels, and
    must return finite numbers on a scale near 1.
categorical_features : list of names, positions or bools, or None
    Columns to read as categories whatever they hold. Inert with a `preprocessor`.
{text}
numeric_encoding : {"auto", "standard", "piecewise"}
    "standard" gives the network one scaled value for a number. "piecewise" adds up to 8
    piecewise-linear quantile bins. "auto" adds fewer on wide tables, and none past 256 columns.
encoder : torch module, callable or None
    Your own encoder: a module, which is copied, or a function from the input width to one.
hidden_layer_sizes : tuple of int
    Widths of the built-in encoder; the last is the embedding's. Inert with an `encoder`.
learning_rate : float
    AdamW's peak learning rate.
batch_size : int
    Rows in a step.""",
    "text": """\
text_features : "auto", or list of names, positions or bools
    The columns to read as text, and no others. "auto" finds those with many values that have words
    in common. Inert with a `preprocessor` or a frozen transformer.
text_encoder : str, path, transformer or None
    What reads text beside the n-grams: the name or folder of a sentence-transformers model, which
    is downloaded if need be, or a scikit-learn transformer of strings, cloned for each column.""",
    "budget": """\
max_steps : "auto" or int
    Most steps to take. "auto" starts from 1,000, or 200 passes over the rows if that is fewer.
    Only MCL and AMCL adapt it: with `early_stopping`, their `tol` decides, up to twice that.
max_time : float or None
    Most seconds to train for. A fit that this cuts short cannot be repeated exactly. With "auto"
    steps, MCL and AMCL use the time while the held-out loss falls, for up to 20,000 steps.
early_stopping : bool
    Whether held-out rows may end training: as above, or where the steps are fixed, once their
    loss has not fallen for 400 steps. Inert with fewer than 500 rows.""",
    "running": """\
precision : {"auto", "float32", "bfloat16"}
    Of the matrix products in training. bfloat16 is used only where the hardware has it
    natively; asking for it elsewhere warns. `transform` always uses float32.
device : "auto", str or torch.device
    "auto" is a CUDA GPU if there is one, and otherwise the CPU.
memory : str, path, joblib.Memory or None
    Where to keep fitted front ends and nets, so that the same pretraining runs once. Inert
    without a `random_state`.
checkpoint : str, path or None
    A folder to which training is saved every 100 steps. The same fit, run again, goes on from
    there to the same result. It rules out `max_time`, and makes a `random_state` of None 0.
random_state : int, RandomState or None
    Seed of the weights, batches and masks. A fit on a GPU does not repeat exactly.
verbose : int
    Above 0, show a progress bar.""",
    "attributes": """\
preprocessor_ : ColumnTransformer, or a fitted clone of `preprocessor`
    The front end.
layout_ : object
    Which source column each output of the front end came from, for a net's `layout`.
column_report_ : DataFrame with a row for each column of X
    How it was read, its encoded width, its missing share, and why it was left out.
unused_columns_ : list of str
    The constant, empty and identifier columns that the built-in front end left out.
net_ : skorch NeuralNet
    The fitted net, with its `history`.
n_steps_ : int
    Number of steps taken.
n_pretraining_rows_ : int
    Number of rows that the front end and the net could draw on, in memory or on disk.
n_features_in_ : int
    Number of columns of X.
feature_names_in_ : ndarray of str
    Their names, if all are strings.""",
    "teachers": ", ".join(f'"{name}"' for name in TEACHERS),
}


def with_shared_docs(cls: Class) -> Class:
    """Replace each `{section}` line of the class's docstring."""
    if cls.__doc__:
        text = inspect.cleandoc(cls.__doc__)
        for name, section in _SECTIONS.items():
            text = text.replace(f"{{{name}}}", section)
        cls.__doc__ = text
    return cls
