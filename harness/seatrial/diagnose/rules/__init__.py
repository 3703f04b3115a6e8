"""The built-in rules, one module to a family. Among findings of one depth, the earlier rule's come first."""

from seatrial.diagnose.findings import Rule
from seatrial.diagnose.rules import (
    addresses,
    admission,
    cluster,
    jobs,
    lifecycle,
    members,
    operator,
    pods,
    progress,
    reports,
    scheduling,
    services,
    storage,
    watching,
)

RULES: tuple[Rule, ...] = (
    cluster.api_server,
    cluster.nodes,
    lifecycle.rollouts,
    progress.endless_rolls,
    storage.claims,
    admission.refused_pods,
    scheduling.unscheduled_pods,
    addresses.waiting_pods,
    pods.troubled_pods,
    jobs.held_by_sidecars,
    services.services,
    lifecycle.budgets,
    lifecycle.deletions,
    members.complaints,
    operator.logs,
    operator.deployments,
    watching.unseen_resources,
    jobs.failed,
    reports.troubled_resources,
    progress.stalls,
)
