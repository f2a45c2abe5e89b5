"""Tasks: four levels times three objectives, and the prediction of missing hyperedges."""

import sheafdgl as sd

LEVELS = "node", "hyperedge", "incidence", "hypergraph"
OBJECTIVES = "classification", "regression", "multilabel"


@sd.hookimpl
def sheafdgl_tasks() -> dict[str, str]:
    composed = {
        f"{level}-{objective}": f"{__name__}.composed:{level.title()}{objective.title()}"
        for level in LEVELS
        for objective in OBJECTIVES
    }
    return composed | {
        "hyperedge-prediction": f"{__name__}.prediction:HyperedgePrediction",
        "label-propagation": f"{__name__}.propagation:LabelPropagation",
    }
