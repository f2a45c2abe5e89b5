"""Time our models, as a user's own loop would call them. `speed.py` runs this."""

import json
import sys
from collections.abc import Callable
from typing import Any

from timing import median_seconds, resident_bytes, training_step

import sheafdgl as sd


def make_step(dataset: dict[str, Any], settings: dict[str, Any]) -> Callable[[], None]:
    data = sd.load_dataset(**dataset)
    model = sd.build_model(in_features=data.num_features, classes=data.num_classes, **settings)
    return training_step(model, lambda: model(data.graph, data.features), data.labels)


def main(dataset: dict[str, Any], models: list[dict[str, Any]]) -> None:
    for settings in models:
        make_step({"name": "karate"}, settings)()  # so that `growth` leaves the libraries out
        before = resident_bytes(peak=False)
        seconds, peak = median_seconds(make_step(dataset, settings)), resident_bytes()
        print(json.dumps({"seconds": seconds, "bytes": peak, "growth": peak - before}))


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
