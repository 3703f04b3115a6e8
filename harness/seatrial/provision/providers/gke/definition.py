"""The format of a GKE cluster's definition."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

_Zone = Annotated[str, StringConstraints(pattern=r"^[a-z]+-[a-z]+\d+-[a-z]$")]
_LabelKey = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_-]{0,62}$")]
_LabelValue = Annotated[str, StringConstraints(pattern=r"^[a-z0-9_-]{0,63}$")]


class GkeDefinition(BaseModel):
    model_config = ConfigDict(extra="forbid")

    apiVersion: Literal["seatrial.dev/v1"]
    kind: Literal["GkeCluster"]
    project: str = ""
    zones: list[_Zone] = Field(min_length=1)
    machineType: str = "e2-standard-4"
    nodes: int = Field(default=3, ge=1)
    diskSizeGb: int = Field(default=50, ge=12)
    diskType: Literal["hyperdisk-balanced"] | None = None
    releaseChannel: Literal["rapid", "regular", "stable", "extended"] = "regular"
    network: str = ""
    subnetwork: str = ""
    serviceAccount: str = ""
    lifetimeHours: float = Field(default=12, ge=2)
    labels: dict[_LabelKey, _LabelValue] = Field(default_factory=dict, max_length=60)
