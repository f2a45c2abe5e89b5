"""The settings that define a model, and the strict way in which all settings are read."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
)

from sheafdgl.errors import ConfigError, check_known
from sheafdgl.sheaves import Normalization

Rate = Annotated[float, Field(ge=0, lt=1)]


class Strict(BaseModel):
    """Settings that refuse an unknown key, and never turn text into a number."""

    model_config = ConfigDict(
        strict=True, extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any], where: str) -> Self:
        for key in values:
            check_known(key, cls.model_fields, f"{where}: the key")
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            raise ConfigError(f"{where}: {describe(error)}") from None


def describe(error: ValidationError, key: str = "") -> str:
    """Describe the first fault that pydantic found, in one sentence."""
    fault = error.errors()[0]
    path = ".".join(str(part) for part in (key, *fault["loc"]) if part != "")
    message = fault["msg"].removeprefix("Value error, ").removeprefix("Input ").rstrip(".")
    if fault["type"] == "missing":
        return f"{path} is missing."
    if fault["type"] == "extra_forbidden":
        return f"the key {path!r} is unknown."
    if not path:
        return f"{message}."
    return f"{path} = {fault['input']!r}: {message[0].lower()}{message[1:]}."


class Choice(Strict):
    """A plugin's name, and beside it the plugin's options."""

    model_config = ConfigDict(extra="allow")

    name: str

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class ModelSettings(Strict):
    """What a model is made of. A part that the others leave unused is None."""

    backbone: Choice
    laplacian: Choice | None = None
    maps: Choice | None = None
    hyperedge_features: Choice | None = None
    task: Choice | None = None  # None follows the dataset, or else classifies nodes
    normalization: Normalization = "none"
    stalk: PositiveInt = 4
    channels: PositiveInt = 16
    layers: PositiveInt = 2
    dropout: Rate = 0.5
    input_dropout: Rate = 0.0
    incidence_dropout: Rate = 0.0
    sheaf_per_layer: bool = False
    identity_penalty: NonNegativeFloat = 0.0
    self_loops: bool = False
    similar_nodes: NonNegativeInt = 0  # each node is also paired with this many like it
    known_hidden: NonNegativeInt = 0  # the width of the MLP that reads a node's known labels
    use_roles: bool = True
    fused: bool = True
