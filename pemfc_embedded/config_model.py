"""The [model] and [budget] tables of stack.toml: choices that `fit` otherwise makes itself."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, PositiveInt


class ModelChoices(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    paper_training: Literal["ridge", "adamw"] = "ridge"


class Budget(BaseModel):
    """Limits on a Cortex-M4F."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    instructions: PositiveInt = 40_000
    flash_bytes: PositiveInt = 32 * 1024
    ram_bytes: PositiveInt = 8 * 1024
