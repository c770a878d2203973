"""The blocks of which a transformer's output features are made.

Each block is fitted by its constructor, on a sample of the pretraining rows. Its `forward` takes
the network's inputs, (n, n_units), and the output of each layer of the encoder, and returns (n,
width) features.
"""

import copy
import warnings
from typing import Annotated

import torch
from scipy.cluster.vq import kmeans2
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor, nn
from torch.nn import functional as F

from ...support.parts import Key
from .part import ModulePart

_MAX_DEVIATIONS = 30.0  # where a component is clipped, far beyond any ordinary row
_N_PROTOTYPES = 256  # as many as a default layer has outputs
_PROTOTYPE_TEMPERATURE = 0.1  # low enough that a row belongs to only a few prototypes
_N_CLUSTERS = 96  # with a few hundred labels, each cluster then has a few
# The temperature is this share of the mean squared distance, so a row belongs to few clusters.
_CLUSTER_TEMPERATURE = 0.2
_N_CLUSTERED_AXES = 40  # in more dimensions, noise would decide the distances
_MAX_CLUSTERED_ROWS = 4000  # enough for that many clusters, and quick
_ROWS_PER_CLUSTER = 20  # on average, so that a centre is a steady mean
_MIN_CLUSTER_SIZE = 5  # the centre of a smaller cluster would give a training row away


def whitening_axes(centered: Tensor, n_axes: int, damping: float) -> Tensor:
    """Return the leading principal axes of centred rows, each divided by its standard deviation.

    The result is (width, at most n_axes). `damping` is a share of the mean variance that is added
    to each variance, so that the faintest axes are not blown up.
    """
    variances, axes = torch.linalg.eigh((centered.T @ centered).double() / len(centered))
    kept = variances > 1e-6 * variances[-1]  # the rest is rounding error
    kept[-1] = True
    variances, axes = variances[kept][-n_axes:], axes[:, kept][:, -n_axes:]
    return (axes / (variances + damping * variances.mean() + 1e-12).sqrt()).float()


class InputsBlock(ModulePart, kind="inputs_block"):
    """A block that passes on those of the network's inputs that the mask `is_kept` selects."""

    positions: Annotated[Tensor, Key("positions")]

    def __init__(self, is_kept: Tensor) -> None:
        super().__init__()
        self.register_buffer("positions", is_kept.nonzero()[:, 0])

    def forward(self, units: Tensor, layers: list[Tensor]) -> Tensor:
        return units.index_select(1, self.positions)


class ComponentsBlock(ModulePart, kind="components_block"):
    """A block of the principal components of the numeric inputs.

    `values` is a sample of those inputs, (n, n_values). Each component is divided by its standard
    deviation raised to `power`, so 0 only rotates the inputs and 1 whitens them.
    """

    axes: Annotated[Tensor, Key("axes")]
    limit: Annotated[Tensor, Key("limit")]

    def __init__(self, values: Tensor, power: float) -> None:
        super().__init__()
        exact = values.cpu().double()  # Apple's GPUs have no float64
        variances, axes = torch.linalg.eigh(exact.T @ exact / len(exact))
        variances, axes = variances.flip(0), axes.flip(1)
        kept = variances > 1e-6 * variances[:1]  # the rest is rounding error
        deviations = variances[kept].sqrt()
        self.register_buffer("axes", (axes[:, kept] / deviations**power).float())
        # A row that breaks a near-exact relation between columns would swamp every other feature.
        self.register_buffer("limit", (_MAX_DEVIATIONS * deviations ** (1 - power)).float())
        self.to(values.device)

    def forward(self, units: Tensor, layers: list[Tensor]) -> Tensor:
        return (units[:, : len(self.axes)] @ self.axes).clamp_(-self.limit, self.limit)


class LayerBlock(ModulePart, kind="layer_block"):
    """A block that gives the output of one layer of the encoder, optionally of unit length."""

    position: Annotated[int, Key("position")]
    unit_length: Annotated[bool, Key("unit_length")]

    def __init__(self, position: int, unit_length: bool = False) -> None:
        super().__init__()
        self.position, self.unit_length = position, unit_length

    def forward(self, units: Tensor, layers: list[Tensor]) -> Tensor:
        layer = layers[self.position]
        return F.normalize(layer) if self.unit_length else layer


class IndependentComponentsBlock(ModulePart, kind="sources_block"):
    """A block of a few independent components (ICA) of another block's output.

    `sample` is that block's output for some rows. A tree splits on one column at a time, so it
    gains from the rotation in which each column is least Gaussian, and loses by every further
    column that it has to search.
    """

    block: Annotated[nn.Module, Key("block")]
    center: Annotated[Tensor, Key("center")]
    axes: Annotated[Tensor, Key("axes")]

    def __init__(self, block: nn.Module, sample: Tensor, n_components: int) -> None:
        super().__init__()
        self.block = block
        self.register_buffer("center", sample.mean(0))
        centered = (sample - self.center).cpu()
        axes = ComponentsBlock(centered, power=1).axes[:, :n_components]
        if axes.shape[1] > 1:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                search = FastICA(whiten=False, max_iter=100, tol=1e-3, random_state=0)
                search.fit((centered @ axes).double().numpy())
            axes = axes @ torch.from_numpy(search.components_.T).float()
        self.register_buffer("axes", axes.to(sample.device))

    def forward(self, units: Tensor, layers: list[Tensor]) -> Tensor:
        return (self.block(units, layers) - self.center) @ self.axes


class PrototypesBlock(ModulePart, kind="prototypes_block"):
    """A block that gives each row's soft membership of small neighbourhoods of the embedding.

    Rows are compared with the prototypes by their cosine after `head`. These are local features,
    with which a linear model can give each neighbourhood its own answer.
    """

    head: Annotated[nn.Module, Key("head")]
    center: Annotated[Tensor, Key("center")]
    directions: Annotated[Tensor, Key("directions")]

    def __init__(self, embeddings: Tensor, head: nn.Module) -> None:
        super().__init__()
        self.head = copy.deepcopy(head)
        self.register_buffer("center", F.normalize(head(embeddings)).mean(0))
        n_prototypes = min(_N_PROTOTYPES, len(embeddings) // 4 + 1)
        # Each prototype is the mean of a few neighbours, so that no training row is kept.
        directions = self._directions(embeddings)
        seeds = directions[torch.linspace(0, len(directions) - 1, n_prototypes).long()]
        nearest = (seeds @ directions.T).topk(min(8, len(directions))).indices
        self.register_buffer("directions", F.normalize(directions[nearest].mean(1)))

    def _directions(self, embeddings: Tensor) -> Tensor:
        return F.normalize(F.normalize(self.head(embeddings)) - self.center)

    def forward(self, units: Tensor, layers: list[Tensor]) -> Tensor:
        cosines = self._directions(layers[-1]) @ self.directions.T
        return (cosines / _PROTOTYPE_TEMPERATURE).softmax(1).sqrt_()


class ClustersBlock(ModulePart, kind="clusters_block"):
    """A block that gives each row's soft membership of k-means clusters of the whitened inputs.

    Only the units in the mask `is_read` count. Whitening finds groups that differ only in faint
    directions, which an encoder overlooks.
    """

    weight: Annotated[Tensor, Key("weight")]  # (n_units, n_clusters)
    bias: Annotated[Tensor, Key("bias")]

    def __init__(self, units: Tensor, is_read: Tensor) -> None:
        super().__init__()
        sample, is_read = units[:_MAX_CLUSTERED_ROWS].cpu(), is_read.cpu()
        own = whitening_axes(sample[:, is_read], _N_CLUSTERED_AXES, damping=1e-3)
        axes = own.new_zeros(len(is_read), own.shape[1]).index_put_((is_read,), own)
        points = sample @ axes
        n_clusters = min(_N_CLUSTERS, len(points) // _ROWS_PER_CLUSTER + 1)
        seeds = points[torch.linspace(0, len(points) - 1, n_clusters).long()]
        with warnings.catch_warnings(action="ignore"):  # it warns of clusters that fall empty
            found, members = kmeans2(points.numpy(), seeds.numpy(), iter=8, minit="matrix")
        sizes = torch.from_numpy(members).bincount(minlength=n_clusters)
        centers = torch.from_numpy(found)[sizes >= sizes.max().clamp(max=_MIN_CLUSTER_SIZE)]
        bandwidth = _CLUSTER_TEMPERATURE * torch.cdist(points, centers).amin(1).square().mean()
        bandwidth = bandwidth.clamp(min=0.01)
        # The logit is minus the squared distance, without the term that all clusters share.
        self.register_buffer("weight", 2 * axes @ centers.T / bandwidth)
        self.register_buffer("bias", -centers.square().sum(1) / bandwidth)
        self.to(units.device)

    def forward(self, units: Tensor, layers: list[Tensor]) -> Tensor:
        return torch.addmm(self.bias, units, self.weight).softmax(1).sqrt_()
