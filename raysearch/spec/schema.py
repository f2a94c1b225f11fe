"""The keys of a search file that do not depend on its trainable."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class Prune(Strict):
    maximize: str | None = None
    minimize: str | None = None
    keep: float = Field(0.5, gt=0, lt=1)
    after: int = Field(1, ge=1)


class Finals(Strict):
    top: int = Field(ge=1)
    seeds: int = Field(ge=0)


class Resources(Strict):
    cpus: float | None = Field(default=None, gt=0)
    gpus: float | None = Field(default=None, ge=0)
    workers: int | None = Field(default=None, ge=1)


class SearchFile(Strict):
    description: str = ""
    trainable: str = Field(pattern=r"^[\w.]+:[\w.]+$")
    data: dict[str, Any] = {}
    params: dict[str, Any] = {}
    maximize: list[str] = []
    minimize: list[str] = []
    trials: int = Field(100, ge=1)
    seed: int = 0
    sampler: Literal["tpe", "random", "grid"] = "tpe"
    points: list[dict[str, Any]] = []
    warm_start: str | None = None
    patience: int | None = Field(default=None, ge=1)
    prune: Prune | None
    finals: Finals
    resources: Resources = Resources()
