"""Which labelled nodes train, which choose the epoch, and which are only scored."""

import numpy as np
import torch
from torch import Tensor

from sheafdgl.data.splits import Split
from sheafdgl.registry.config import Shares

FEWEST_VALID = 10  # fewer would choose an epoch by luck


def hold_out(labels: Tensor, shares: Shares, seed: int) -> Split:
    """Deal each class in the given shares, as far as its examples go.

    A class's first example always trains. So do the validation nodes if they are too few, which
    leaves `valid` empty.
    """
    random = np.random.default_rng(seed)
    nodes = random.permutation(np.flatnonzero(labels.numpy() >= 0))
    nodes = nodes[np.argsort(labels.numpy()[nodes], kind="stable")]
    _, starts, counts = np.unique(labels.numpy()[nodes], return_index=True, return_counts=True)
    rank = np.arange(len(nodes)) - starts.repeat(counts)  # within the class
    place = (rank + random.random(len(counts)).repeat(counts)) / counts.repeat(counts)
    dealt = torch.from_numpy(nodes[np.argsort(np.where(rank == 0, -1, place), kind="stable")])

    train = max(round(shares.train * len(nodes)), len(counts))
    valid = min(round(shares.valid * len(nodes)), len(nodes) - train)
    if valid < FEWEST_VALID:
        train, valid = train + valid, 0
    return Split(*(part.sort().values for part in dealt.tensor_split([train, train + valid])))
