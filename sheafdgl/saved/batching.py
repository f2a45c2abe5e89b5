"""The batch settings that a saved model keeps, and changing them for one prediction."""

from collections.abc import Mapping
from typing import Any

from sheafdgl.errors import ConfigError, warn
from sheafdgl.recipe import BatchSettings


class Batching(BatchSettings):
    @classmethod
    def of(cls, settings: BatchSettings) -> "Batching":
        return cls(**{key: getattr(settings, key) for key in cls.model_fields})

    @classmethod
    def takes(cls, key: str) -> bool:
        return key.partition(".")[0] in cls.model_fields

    @classmethod
    def check_keys(cls, settings: Mapping[str, Any], where: str) -> None:
        if others := [key for key in settings if not cls.takes(key)]:
            raise ConfigError(
                f"{where}: {others[0]!r} cannot be set for a trained model. It takes "
                f"{', '.join(cls.model_fields)}."
            )

    def changed(self, settings: Mapping[str, Any], where: str) -> "Batching":
        values = self.model_dump()
        for dotted, given in settings.items():
            key, _, inner = dotted.partition(".")
            value = {inner: given} if inner else given
            merge = isinstance(value, Mapping) and isinstance(values[key], dict)
            values[key] = values[key] | dict(value) if merge else value
        changed = self.parse(values, where)
        if not changed.batch_size and changed.sampling != self.sampling:
            warn(f"{where}: sampling has no effect without a batch_size.")
        return changed
