"""Checks a kind config for mistakes that would otherwise show only minutes later."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, field_validator

from seatrial.model.images import ImageName


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _Node(_Strict):
    role: Literal["control-plane", "worker"] = "control-plane"
    image: str | None = None
    labels: dict[str, Any] | None = None
    extraMounts: list[dict[str, Any]] | None = None
    extraPortMappings: list[dict[str, Any]] | None = None
    kubeadmConfigPatches: list[str] | None = None
    kubeadmConfigPatchesJSON6902: list[dict[str, Any]] | None = None

    @field_validator("image")
    @classmethod
    def _is_an_image(cls, image: str | None) -> str | None:
        if image:
            ImageName.parse(image)
        return image


class _Networking(_Strict):
    ipFamily: Literal["ipv4"] = "ipv4"
    apiServerPort: int | None = None
    apiServerAddress: str | None = None
    podSubnet: str | None = None
    serviceSubnet: str | None = None
    disableDefaultCNI: Literal[False] = False
    kubeProxyMode: Literal["iptables", "ipvs", "nftables"] | None = None
    dnsSearch: list[str] | None = None


class KindDefinition(_Strict):
    kind: Literal["Cluster"]
    apiVersion: Literal["kind.x-k8s.io/v1alpha4"]
    name: str | None = None
    nodes: list[_Node] | None = None
    networking: _Networking | None = None
    featureGates: dict[str, bool] | None = None
    runtimeConfig: dict[str, Any] | None = None
    kubeadmConfigPatches: list[str] | None = None
    kubeadmConfigPatchesJSON6902: list[dict[str, Any]] | None = None
    containerdConfigPatches: list[str] | None = None
    containerdConfigPatchesJSON6902: list[str] | None = None

    @field_validator("nodes")
    @classmethod
    def _has_control_plane(cls, nodes: list[_Node] | None) -> list[_Node] | None:
        if nodes and all(node.role == "worker" for node in nodes):
            raise ValueError("at least one node needs the role control-plane")
        return nodes

    def node_images(self) -> list[str]:
        """Each node's image, or else the control plane's. Empty for a node if neither is named."""
        nodes = self.nodes or []
        shared = next((node.image for node in nodes if node.image and node.role == "control-plane"), "")
        return [node.image or shared for node in nodes]
