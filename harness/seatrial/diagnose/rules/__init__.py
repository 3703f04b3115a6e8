"""The built-in rules, one module to a family. Among findings of one depth, the earlier rule's come first."""

from seatrial.diagnose.findings import Rule
from seatrial.diagnose.rules import (
    addresses,
    admission,
    cluster,
    lifecycle,
    operator,
    pods,
    scheduling,
    services,
    storage,
)

RULES: tuple[Rule, ...] = (
    cluster.api_server,
    cluster.nodes,
    lifecycle.rollouts,
    storage.claims,
    admission.refused_pods,
    scheduling.unscheduled_pods,
    addresses.waiting_pods,
    pods.troubled_pods,
    services.services,
    lifecycle.budgets,
    lifecycle.deletions,
    operator.logs,
    operator.deployments,
    operator.custom_resources,
    lifecycle.jobs,
)
