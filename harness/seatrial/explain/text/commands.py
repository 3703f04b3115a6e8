"""The kubectl command above a piece of output, which says what the output leaves unsaid."""

import re
from typing import NamedTuple

from seatrial.model import kinds
from seatrial.model.objects import Kind, Obj

_OTHER_KINDS = (
    Kind("v1", "Endpoints"),
    Kind("v1", "ReplicationController"),
    Kind("apps/v1", "ControllerRevision"),
    Kind("autoscaling/v2", "HorizontalPodAutoscaler"),
    Kind("batch/v1", "CronJob"),
    Kind("coordination.k8s.io/v1", "Lease"),
    Kind("networking.k8s.io/v1", "Ingress"),
    Kind("networking.k8s.io/v1", "NetworkPolicy"),
    Kind("rbac.authorization.k8s.io/v1", "ClusterRole"),
    Kind("rbac.authorization.k8s.io/v1", "ClusterRoleBinding"),
    Kind("scheduling.k8s.io/v1", "PriorityClass"),
)
KINDS = kinds.BUILT_IN | {kind.name: kind for kind in _OTHER_KINDS}
CLUSTER_SCOPED = {kind.name for kind in kinds.CLUSTER_SCOPED} | {"ClusterRole", "ClusterRoleBinding", "PriorityClass"}

_SHORT_NAMES = {
    "cj": "CronJob",
    "cm": "ConfigMap",
    "crd": "CustomResourceDefinition",
    "deploy": "Deployment",
    "ds": "DaemonSet",
    "ep": "Endpoints",
    "ev": "Event",
    "hpa": "HorizontalPodAutoscaler",
    "ing": "Ingress",
    "limits": "LimitRange",
    "netpol": "NetworkPolicy",
    "no": "Node",
    "ns": "Namespace",
    "pdb": "PodDisruptionBudget",
    "po": "Pod",
    "pv": "PersistentVolume",
    "pvc": "PersistentVolumeClaim",
    "quota": "ResourceQuota",
    "rs": "ReplicaSet",
    "sa": "ServiceAccount",
    "sc": "StorageClass",
    "sts": "StatefulSet",
    "svc": "Service",
}
_NAMES = _SHORT_NAMES | {
    spelling.lower(): name for name in KINDS for spelling in (name, f"{name}s", f"{name}es", f"{name[:-1]}ies")
}
_KUBECTL = r"(?:sudo |microk8s[ .])?(?:kubectl(?:\.exe)?|kubecolor|oc|kc?) +"
_TYPED = re.compile(rf"(?:\s*|.{{0,120}}?(?:[$#%>+❯➜»✗λ]\s*|\bRun )|➜ +\S+ +){_KUBECTL}(.*)")  # noqa: RUF001
_QUOTED = re.compile(rf"`(?:\$ )?{_KUBECTL}([^`]*)`")
_OTHER_PROMPT = re.compile(r"(?:[$➜]|\[?[\w.-]+@[\w.-]+[: ][^$#]{0,80}[$#])(?: |$)")
_TAKES_A_VALUE = re.compile(
    r"-[nclLo]|--(?:namespace|container|selector|field-selector|output|context|kubeconfig|cluster|user|as|tail|since|"
    r"since-time|sort-by|for|types|label-columns|request-timeout)"
)
_VERBS = ("get", "describe", "logs", "events")


class Command(NamedTuple):
    verb: str = ""
    """Empty for a command that is no reading one of kubectl."""
    kinds: tuple[Kind, ...] = ()
    name: str = ""
    namespace: str = ""
    container: str = ""
    previous: bool = False
    lists_all: bool = False
    """No name, selector or pipe narrows its output."""

    @property
    def kind(self) -> Kind | None:
        return self.kinds[0] if len(self.kinds) == 1 else None


def kind_named(word: str) -> Kind:
    """From `sts`, `deployment.apps` or `clusters.postgresql.cnpg.io`. Any other kind is a custom one."""
    name, _, group = word.partition(".")
    known = KINDS.get(_NAMES.get(name.lower(), ""))
    if known and group in ("", known.group):
        return known
    return Kind(f"{group or 'group.invalid'}/v1", name[:1].upper() + name[1:])


def is_built_in(obj: Obj) -> bool:
    """Knative's Service and OpenKruise's StatefulSet have the name of a built-in kind, and other fields."""
    return Kind.of(obj) in KINDS.values()


def command_in(line: str) -> Command | None:
    """None if the line is no command."""
    if len(line) > 400:
        return None
    if found := _TYPED.match(line) or _QUOTED.search(line):
        command = _parse(found[1])
        if command.verb or "kubectl" in line:
            return command
    return Command() if _OTHER_PROMPT.match(line) else None


def _parse(arguments: str) -> Command:
    own, *piped = re.split(r"\||;|&&| #| \d?>", arguments)
    words, flags = [], {}
    tokens = iter(token.strip("'\"`") for token in own.split())
    for token in tokens:
        flag, equals, value = token.partition("=")
        if not token.startswith("-"):
            words.append(token)
        elif re.match(r"-[nclo][^=]", token):
            flags[token[:2]] = token[2:]
        else:
            flags[flag] = next(tokens, "") if not equals and _TAKES_A_VALUE.fullmatch(flag) else value
    if not words or words[0] not in _VERBS:
        return Command()
    verb, target, name, *_ = *words, "", ""
    container = flags.get("-c") or flags.get("--container", "")
    if verb == "logs":
        container, name = container or name, ""
        target = target if "/" in target else f"pod/{target}"
    if "/" in target:
        target, _, name = target.partition("/")
    target = "pods,services,deployments,replicasets,statefulsets,daemonsets,jobs" if target == "all" else target
    namespace = flags.get("-n") or flags.get("--namespace", "")
    return Command(
        verb=verb,
        kinds=tuple(kind_named(word) for word in target.split(",") if word),
        name=name,
        namespace=namespace if re.fullmatch(r"[a-z0-9-]+", namespace) else "",  # not `$NAMESPACE`
        container=container,
        previous=flags.get("-p", flags.get("--previous", "false")) != "false",
        lists_all=not (name or piped or {"-l", "--selector", "--field-selector"} & set(flags)),
    )
