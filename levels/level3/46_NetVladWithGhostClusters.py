"""NetVLAD pooling with ghost clusters: normalised sums of softly assigned residuals."""

import torch
import torch.nn.functional as F
from torch import nn


class Model(nn.Module):
    def __init__(self, cluster_size: int, feature_size: int, ghost_clusters: int) -> None:
        super().__init__()
        self.cluster_size = cluster_size
        total = cluster_size + ghost_clusters
        scale = 1 / feature_size**0.5
        self.clusters = nn.Parameter(scale * torch.randn(feature_size, total))
        self.batch_norm = nn.BatchNorm1d(total)
        self.clusters2 = nn.Parameter(scale * torch.randn(1, feature_size, cluster_size))

    def forward(self, x: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        """[batch, descriptors, features] -> [batch, features * clusters]; mask is ignored."""
        logits = self.batch_norm(x.flatten(0, 1) @ self.clusters)
        # Any ghost clusters take their share of the softmax and are then dropped.
        weights = logits.softmax(dim=1)[:, : self.cluster_size].unflatten(0, x.shape[:2])
        sums = (weights.transpose(1, 2) @ x).transpose(1, 2)  # [batch, features, clusters]
        residuals = sums - weights.sum(dim=1, keepdim=True) * self.clusters2
        return F.normalize(F.normalize(residuals, dim=1).flatten(1), dim=1)


batch_size = 2048
num_features = 100
num_clusters = 32
feature_size = 512
ghost_clusters = 16


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(batch_size, num_features, feature_size)]


def get_init_inputs() -> list[object]:
    return [num_clusters, feature_size, ghost_clusters]
