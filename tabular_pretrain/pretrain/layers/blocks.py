"""Blocks of output features. Each maps the inputs and the encoder's layers to (n, width)."""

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
from .whitening import whitening_axes

_MAX_DEVIATIONS = 30.0  # far beyond any ordinary row
_N_PROTOTYPES, _PROTOTYPE_TEMPERATURE = 256, 0.1  # as wide as a layer; a row is near a few
_N_CLUSTERS, _CLUSTER_TEMPERATURE, _N_CLUSTERED_AXES = 96, 0.2, 40  # a few labels for each
_ROWS_FOR_A_CLUSTER, _FEWEST_IN_A_CLUSTER = 20, 5  # so that a center is a steady mean


class Inputs(ModulePart, kind="inputs_block"):
    """Some of the network's own inputs."""

    positions: Annotated[Tensor, Key("positions")]

    def __init__(self, is_kept: Tensor) -> None:
        super().__init__()
        self.register_buffer("positions", is_kept.nonzero()[:, 0])

    def forward(self, units: Tensor, layers: list[Tensor]) -> Tensor:
        return units.index_select(1, self.positions)


class Components(ModulePart, kind="components_block"):
    """Principal components of the first inputs, each over its deviation to the `power`."""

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


class Layer(ModulePart, kind="layer_block"):
    """One layer of the encoder."""

    position: Annotated[int, Key("position")]
    unit_length: Annotated[bool, Key("unit_length")]

    def __init__(self, position: int, unit_length: bool = False) -> None:
        super().__init__()
        self.position, self.unit_length = position, unit_length

    def forward(self, units: Tensor, layers: list[Tensor]) -> Tensor:
        layer = layers[self.position]
        return F.normalize(layer) if self.unit_length else layer


class Sources(ModulePart, kind="sources_block"):
    """A few independent components of another block's output.

    A tree splits on one column at a time, so it gains from the rotation in which each column is
    least Gaussian, and loses by every further column that it has to search.
    """

    block: Annotated[nn.Module, Key("block")]
    center: Annotated[Tensor, Key("center")]
    axes: Annotated[Tensor, Key("axes")]

    def __init__(self, block: nn.Module, sample: Tensor, n_sources: int) -> None:
        """`sample` is the block's output for some rows."""
        super().__init__()
        self.block = block
        self.register_buffer("center", sample.mean(0))
        centered = (sample - self.center).cpu()
        axes = Components(centered, power=1).axes[:, :n_sources]
        if axes.shape[1] > 1:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                search = FastICA(whiten=False, max_iter=100, tol=1e-3, random_state=0)
                search.fit((centered @ axes).double().numpy())
            axes = axes @ torch.from_numpy(search.components_.T).float()
        self.register_buffer("axes", axes.to(sample.device))

    def forward(self, units: Tensor, layers: list[Tensor]) -> Tensor:
        return (self.block(units, layers) - self.center) @ self.axes


class Prototypes(ModulePart, kind="prototypes_block"):
    """Soft membership of clusters around some pretraining rows, by cosine after `head`.

    These are local features, with which a linear model can give each cluster its own answer.
    """

    head: Annotated[nn.Module, Key("head")]
    center: Annotated[Tensor, Key("center")]
    directions: Annotated[Tensor, Key("directions")]

    def __init__(self, embeddings: Tensor, head: nn.Module) -> None:
        super().__init__()
        self.head = copy.deepcopy(head)
        self.register_buffer("center", F.normalize(head(embeddings)).mean(0))
        n_prototypes = min(_N_PROTOTYPES, len(embeddings) // 4 + 1)
        # Means of a few neighbours, so that no training row is kept or singled out.
        directions = self._directions(embeddings)
        seeds = directions[torch.linspace(0, len(directions) - 1, n_prototypes).long()]
        nearest = (seeds @ directions.T).topk(min(8, len(directions))).indices
        self.register_buffer("directions", F.normalize(directions[nearest].mean(1)))

    def _directions(self, embeddings: Tensor) -> Tensor:
        return F.normalize(F.normalize(self.head(embeddings)) - self.center)

    def forward(self, units: Tensor, layers: list[Tensor]) -> Tensor:
        cosines = self._directions(layers[-1]) @ self.directions.T
        return (cosines / _PROTOTYPE_TEMPERATURE).softmax(1).sqrt_()


class Clusters(ModulePart, kind="clusters_block"):
    """Soft membership of k-means clusters of the whitened inputs.

    Whitening finds groups that differ only in faint directions, which an encoder overlooks.
    """

    weight: Annotated[Tensor, Key("weight")]  # (n_units, n_clusters)
    bias: Annotated[Tensor, Key("bias")]

    def __init__(self, units: Tensor, is_read: Tensor) -> None:
        super().__init__()
        sample, is_read = units[:4000].cpu(), is_read.cpu()
        own = whitening_axes(sample[:, is_read], _N_CLUSTERED_AXES, damping=1e-3)
        axes = own.new_zeros(len(is_read), own.shape[1]).index_put_((is_read,), own)
        points = sample @ axes
        n_clusters = min(_N_CLUSTERS, len(points) // _ROWS_FOR_A_CLUSTER + 1)
        seeds = points[torch.linspace(0, len(points) - 1, n_clusters).long()]
        with warnings.catch_warnings(action="ignore"):  # of clusters that fall empty
            found, members = kmeans2(points.numpy(), seeds.numpy(), iter=8, minit="matrix")
        sizes = torch.from_numpy(members).bincount(minlength=n_clusters)
        # The center of a smaller one would give a training row away.
        centers = torch.from_numpy(found)[sizes >= sizes.max().clamp(max=_FEWEST_IN_A_CLUSTER)]
        reach = _CLUSTER_TEMPERATURE * torch.cdist(points, centers).amin(1).square().mean()
        reach = reach.clamp(min=0.01)
        # Minus the squared distance, less the row's own length, which the softmax ignores.
        self.register_buffer("weight", 2 * axes @ centers.T / reach)
        self.register_buffer("bias", -centers.square().sum(1) / reach)
        self.to(units.device)

    def forward(self, units: Tensor, layers: list[Tensor]) -> Tensor:
        return torch.addmm(self.bias, units, self.weight).softmax(1).sqrt_()
