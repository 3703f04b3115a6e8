"""Follows "cannot connect to X", in a log or an event, to what is wrong with X."""

import re
from collections.abc import Iterator
from dataclasses import replace

from seatrial.diagnose.findings import Depth, Finding
from seatrial.diagnose.logs import Template
from seatrial.diagnose.rules.pods import troubles_of
from seatrial.diagnose.rules.services import selected_by, trouble_of, workloads_of
from seatrial.model.objects import Obj, Ref, dig, name_of, namespace_of, selects
from seatrial.model.pods import is_ready, readiness_changed_at
from seatrial.model.snapshot import Snapshot

CANNOT_RESOLVE = re.compile(
    r"no such host|resol(ve|ution)|(bad|no) address|can't find|NXDOMAIN|ENOTFOUND|getaddrinfo|"
    r"translate host|unknown ?(mysql server )?host|not known|nslookup",
    re.I,
)
CANNOT_CONNECT = re.compile(
    r"refused|no endpoints|i/o timeout|timed out|no route|deadline exceeded|unreachable|not reachable|"
    rf"lookup|waiting for|connect|{CANNOT_RESOLVE.pattern}",
    re.I,
)
_HOST = re.compile(
    r"(?:[Ss]ervice \"?|://|(?<!ns)lookup |nslookup (?!domain)|address '|"
    r"host(?: name)? [\"']|can't find |resolve (?:host:? )?[\"']?|nc (?:-\w+ )+|-h ?|"
    r"(?<![\w.-])(?=[a-z0-9.-]+\.svc\b))"
    r"([a-z][a-z0-9./-]*[a-z0-9])|\b([a-z][a-z0-9.-]*[a-z0-9]):\d{2,5}\b|\b(\d+\.\d+\.\d+\.\d+)"
)


def waiting_pods(snapshot: Snapshot) -> Iterator[Finding]:
    for pod in snapshot.all("Pod"):
        for trouble in troubles_of(snapshot, pod)[:1]:
            if trouble.depth >= Depth.LIKELY:  # it may only be waiting for something else
                yield from behind(snapshot, Ref.of(pod), " ".join(trouble.evidence))


def behind(snapshot: Snapshot, complainer: Ref, text: str) -> Iterator[Finding]:
    """Follow "connection refused to X" to what is wrong with X."""
    if not CANNOT_CONNECT.search(text):
        return
    quote = f"from {complainer}: {text}"
    for service in named_services(snapshot, complainer.namespace, text):
        ref = Ref.of(service)
        selected = selected_by(snapshot, service)
        others = selected if complainer not in map(Ref.of, selected) else []  # peers share the complainer's trouble
        found = [trouble for pod in others for trouble in troubles_of(snapshot, pod)[:1]]
        own = _hides_unready_peers(snapshot, service, complainer, text) or _blocked(snapshot, service, complainer, text)
        own = own or trouble_of(snapshot, service) or _wrong_port(service, text)
        if own and own.depth < Depth.SYMPTOM:
            yield replace(own, via=(complainer,), evidence=(*own.evidence, quote), depth=Depth.CAUSE)
        for trouble in found[:1]:
            yield replace(trouble, evidence=(*trouble.evidence, f"it is behind {ref}; {quote}"))
        for workload in () if selected else workloads_of(snapshot, service):
            if dig(workload, "spec.replicas") == 0:
                yield Finding(
                    cause="service.scaled-to-zero",
                    object=Ref.of(workload),
                    summary=f"{Ref.of(workload)} is scaled to 0 replicas, so nothing answers at {ref}",
                    evidence=(quote,),
                    advice="scale it up",
                    via=(complainer, ref),
                )
    yield from _missing(snapshot, complainer, text, quote)


def named_services(snapshot: Snapshot, namespace: str, text: str) -> list[Obj]:
    found = []
    hosts = [next(filter(None, groups)) for groups in _HOST.findall(text)]
    words = set(re.findall(r"[a-z][a-z0-9-]*", text))
    for service in snapshot.all("Service"):
        name, home = name_of(service), namespace_of(service)
        for host in hosts:
            parts = host.partition("/")[0].split(".") if not host.startswith(f"{home}/") else [host.split("/")[1], home]
            by_name = name in parts[:2] and (home in parts or (home == namespace and parts[-1] == name))
            if by_name or host == dig(service, "spec.clusterIP"):
                found.append(service)
                break
        else:
            if home == namespace and "waiting for" in text.lower() and name in words:
                found.append(service)
    return found


def has_come_up(snapshot: Snapshot, complainer: Ref, template: Template) -> bool:
    """Whether a pod that the error is about has become ready since it was last logged."""
    services = named_services(snapshot, complainer.namespace, template.example) if template.last else []
    pods = (pod for service in services for pod in selected_by(snapshot, service) if is_ready(pod))
    return any(readiness_changed_at(pod) >= (template.last or 0) - 3 for pod in pods)


def _wrong_port(service: Obj, text: str) -> Finding | None:
    address = "|".join(re.escape(part) for part in (name_of(service), dig(service, "spec.clusterIP", "None")))
    asked = re.search(rf"(?<![\w.-])(?:{address})(?:\.[\w.-]+)?[: ](\d{{2,5}})\b", text)
    ports = [port.get("port") for port in dig(service, "spec.ports", [])]
    if not asked or int(asked[1]) in ports or dig(service, "spec.clusterIP") == "None":
        return None
    summary = f"{Ref.of(service)} is asked for port {asked[1]}, but has only {', '.join(map(str, ports))}"
    return Finding(cause="service.port", object=Ref.of(service), summary=summary, advice="make the two ports agree")


def _hides_unready_peers(snapshot: Snapshot, service: Obj, complainer: Ref, text: str) -> Finding | None:
    """Members that need each other's names to become ready, behind a Service that names only ready ones."""
    selected = selected_by(snapshot, service)
    is_member = complainer in map(Ref.of, selected)
    hides = dig(service, "spec.clusterIP") == "None" and not dig(service, "spec.publishNotReadyAddresses")
    if not (is_member and hides and CANNOT_RESOLVE.search(text)) or any(map(is_ready, selected)):
        return None
    summary = (
        f"the headless {Ref.of(service)} gives names only to ready pods, and its pods need those names to become ready"
    )
    return Finding(
        cause="service.unready-peers",
        object=Ref.of(service),
        summary=summary,
        advice="set spec.publishNotReadyAddresses",
        evidence=("spec.publishNotReadyAddresses is not set",),
    )


def _blocked(snapshot: Snapshot, service: Obj, complainer: Ref, text: str) -> Finding | None:
    ready = [pod for pod in selected_by(snapshot, service) if is_ready(pod)]
    for policy in snapshot.all("NetworkPolicy", namespace_of(service)) if re.search("time|deadline", text) else ():
        if any(selects(dig(policy, "spec.podSelector", {}), pod) for pod in ready):
            summary = f"{Ref.of(policy)} covers the ready pods of {Ref.of(service)}, and connections to them time out"
            return Finding(
                cause="service.network-policy",
                object=Ref.of(policy),
                summary=summary,
                advice=f"allow traffic from {complainer}",
            )
    return None


def _missing(snapshot: Snapshot, complainer: Ref, text: str, quote: str) -> Iterator[Finding]:
    if not CANNOT_RESOLVE.search(text) or named_services(snapshot, complainer.namespace, text):
        return
    subdomain = dig(snapshot.get(complainer), "spec.subdomain")
    for host in (groups[0] or groups[1] for groups in _HOST.findall(text)):
        parts = host.partition("/")[0].split(".")
        is_peer = len(parts) > 1 and (parts[1] == subdomain or bool(re.search(r"-\d+$", parts[0])))
        name, *rest = parts[1:] if is_peer else parts
        ref = Ref("Service", rest[0] if rest else complainer.namespace, name)
        if name and rest[1:2] in ([], ["svc"]) and snapshot.lacks(ref):
            others = ", ".join(map(name_of, snapshot.all("Service", ref.namespace)[:8])) or "none"
            yield Finding(
                cause="service.missing",
                object=ref,
                summary=f"{ref} does not exist, and {complainer} looks for it",
                evidence=(quote, f"Services there: {others}"),
                advice="create the Service, or correct the name",
                via=(complainer,),
            )
            return
