"""The options of the gate."""

from pydantic import BaseModel, ConfigDict, Field

from shelfsight.support.options import Repeatable


class GateOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    # A barely trained model can score over 0.3, and an honest one from 80 photos 0.5 to 0.7.
    min_map: float = Field(
        default=0.4,
        ge=0,
        le=1,
        description="The lowest map50, or a classifier's accuracy, that is pushed. Default: 0.4.",
    )
    tolerance: float = Field(
        default=0.02,
        ge=0,
        le=1,
        description="How far the scores may fall below the served model's. Default: 0.02.",
    )
    drop_class: Repeatable = Field(
        default=(), description="A served class that the new model may lack; may be repeated."
    )
    replace: bool = Field(default=False, description="The new model may lack any served class.")

    def drops(self, name: str) -> bool:
        return name.casefold() in (dropped.casefold() for dropped in self.drop_class)

    def still_needed(self, missing: list[str]) -> list[str]:
        """Those of the missing classes that no option gives up."""
        return [] if self.replace else [name for name in missing if not self.drops(name)]
