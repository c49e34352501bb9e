"""The base of everything that users set by name."""

from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Frozen, validated settings. An unknown name is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    # Fields that cannot change an answer, such as a batch size. Those of base classes add up.
    neutral: ClassVar[tuple[str, ...]] = ()

    def identity(self) -> dict[str, Any]:
        """All that decides the answers, as JSON. Extend it to add a model's revision."""
        neutral = {name for base in type(self).__mro__ for name in vars(base).get("neutral", ())}
        values = self.model_dump(mode="json", exclude=neutral)
        for name in values:
            if isinstance(nested := getattr(self, name), Settings):
                values[name] = {"class": type(nested).__name__, **nested.identity()}
        return values
