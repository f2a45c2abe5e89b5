"""Sheaves, their normalisations and their energies. This module alone does not import torch."""

from typing import Literal

Normalization = Literal["sym-sheaf", "sym-degree", "asym-sheaf", "asym-degree", "none"]
