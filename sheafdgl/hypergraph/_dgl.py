"""The one place that imports DGL, whose last release needs some help to load."""

import os
import sys
import types
from importlib.metadata import version

os.environ.setdefault("DGLBACKEND", "pytorch")

# DGL 2 imports GraphBolt, which is compiled against old versions of torch and fails to load.
if "dgl" not in sys.modules and not version("dgl").startswith("1."):
    sys.modules["dgl.graphbolt"] = types.ModuleType("dgl.graphbolt")

import dgl

__all__ = ["dgl"]
