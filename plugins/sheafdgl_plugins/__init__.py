"""The built-in plugins, registered through the same hooks as anyone's."""

from sheafdgl_plugins.backbones import sheafdgl_backbones
from sheafdgl_plugins.datasets import sheafdgl_datasets
from sheafdgl_plugins.hyperedge_features import sheafdgl_hyperedge_features
from sheafdgl_plugins.laplacians import sheafdgl_laplacians
from sheafdgl_plugins.maps import sheafdgl_maps
from sheafdgl_plugins.readers import sheafdgl_readers
from sheafdgl_plugins.tasks import sheafdgl_tasks

__all__ = [
    "sheafdgl_backbones",
    "sheafdgl_datasets",
    "sheafdgl_hyperedge_features",
    "sheafdgl_laplacians",
    "sheafdgl_maps",
    "sheafdgl_readers",
    "sheafdgl_tasks",
]
