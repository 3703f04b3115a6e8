"""Checks that run before anything is billed."""

import re

from seatrial.model.errors import UsageError
from seatrial.provision.providers.gke.cloud import TIMEOUT, Cloud, CloudError, Missing
from seatrial.provision.providers.gke.definition import GkeDefinition

# Deleting is checked too: a cluster that could be made and not removed would go on costing money.
PERMISSIONS = (
    "container.clusters.create",
    "container.clusters.delete",
    "container.clusters.get",
    "container.clusters.list",
    "container.operations.get",
    "container.clusterRoleBindings.create",
    "compute.disks.delete",
    "compute.disks.list",
    "compute.disks.setLabels",
    "compute.instances.reset",
    "compute.zoneOperations.get",
)
_ONLY_HYPERDISK = re.compile(r"[a-z][4-9][a-z]?-")
"""Machines of the fourth generation and later, such as C4, C4A and N4."""
_UNTAINTED_ARM = "1.35.0-gke.2141000"


def check_access(cloud: Cloud, zone: str) -> None:
    cloud.call("use GKE", lambda: cloud.clusters.list_clusters(parent=cloud.location(zone), retry=None))
    request = {"resource": f"projects/{cloud.project}", "permissions": PERMISSIONS}
    try:
        held = cloud.call("check permissions", lambda: cloud.projects.test_iam_permissions(request, timeout=TIMEOUT))
    except CloudError as error:  # its API is optional
        cloud.steps.note(f"Permissions were not checked in advance. {error}")
        return
    if lacking := [name for name in PERMISSIONS if name not in held.permissions]:
        raise CloudError(
            f"These credentials lack {', '.join(lacking)} in {cloud.project}. docs/how-to/gke.md lists the roles."
        )


def usable_zones(cloud: Cloud, definition: GkeDefinition) -> tuple[list[str], str]:
    """The zones that have the machine type and the quota for it, and the machines' architecture."""
    zones, shortfalls, architecture = [], [], "amd64"
    for zone in definition.zones:
        request = {"project": cloud.project, "zone": zone, "machine_type": definition.machineType}
        try:
            machine = cloud.call("use Compute Engine", lambda: cloud.machine_types.get(request, timeout=TIMEOUT))  # noqa: B023
        except Missing:
            continue
        architecture = "arm64" if machine.architecture == "ARM64" else "amd64"
        if shortfall := _quota_shortfall(cloud, zone.rpartition("-")[0], definition, machine.guest_cpus):
            shortfalls.append(shortfall)
        else:
            zones.append(zone)
    if not zones and not shortfalls:
        raise UsageError(f"There is no machine type {definition.machineType} in {', '.join(definition.zones)}.")
    if not zones:
        raise CloudError(f"A quota is too low: {shortfalls[0]}. Ask for more, or use fewer or smaller nodes.")
    return zones, architecture


def check_disks(definition: GkeDefinition) -> None:
    # Hyperdisk is not chosen unasked: its driver does not round a smaller claim up, and the shipped profiles claim 1Gi.
    if _ONLY_HYPERDISK.match(definition.machineType) and not definition.diskType:
        raise UsageError(
            f"{definition.machineType} machines cannot attach GKE's default volumes. Choose an E2, N2 or T2A machine, "
            "or set `diskType: hyperdisk-balanced` and make each volume 4Gi or larger."
        )


def check_arm(cloud: Cloud, zone: str, definition: GkeDefinition, version: str) -> None:
    if not version:
        request, channel = {"name": cloud.location(zone)}, definition.releaseChannel.upper()
        offered = cloud.call("read GKE's versions", lambda: cloud.clusters.get_server_config(request, retry=None))
        ours = (found for found in offered.channels if getattr(found.channel, "name", "") == channel)
        version = next((found.default_version for found in ours), "")
    asked, needed = ([int(number) for number in re.findall(r"\d+", text)] for text in (version, _UNTAINTED_ARM))
    if asked < needed[: len(asked)]:
        raise UsageError(
            f"GKE {version} taints Arm nodes such as {definition.machineType}, so no pod would start. "
            f"Pass --seatrial-kubernetes with {_UNTAINTED_ARM} or later, or choose an x86 machine."
        )


def _quota_shortfall(cloud: Cloud, region: str, definition: GkeDefinition, cpus: int) -> str:
    found = cloud.call("read quotas", lambda: cloud.regions.get(project=cloud.project, region=region, timeout=TIMEOUT))
    free = {quota.metric: quota.limit - quota.usage for quota in found.quotas if quota.limit >= 0}
    family = definition.machineType.partition("-")[0].upper()
    # E2 and N1 share the general pool; later families have their own. Balanced disks count as SSD.
    pool = f"{family}_CPUS" if family not in ("E2", "N1") else "CPUS"
    ssd = {} if definition.diskType else {"SSD_TOTAL_GB": definition.diskSizeGb}
    for metric, each in {pool: cpus, "IN_USE_ADDRESSES": 1, **ssd}.items():
        if free.get(metric, float("inf")) < each * definition.nodes:
            return f"{region} has {free[metric]:g} of {metric} free, and the cluster needs {each * definition.nodes}"
    return ""
