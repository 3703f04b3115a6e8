"""Loads a kubeconfig with the official client, and shares the credentials with pykube."""

import ipaddress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pykube
import requests
from kubernetes import client, config

from seatrial.host.documents import read_mapping
from seatrial.host.kubernetes_yaml import KUBECONFIG
from seatrial.model.errors import UsageError


def load_configuration(kubeconfig: Path, context: str) -> Any:
    """Load a context of this file, by default its current one. It reads no other kubeconfig, and writes none."""
    content = read_mapping(kubeconfig, KUBECONFIG)
    contexts = [str(entry.get("name")) for entry in content.get("contexts") or [] if isinstance(entry, dict)]
    if not contexts:
        raise UsageError(f"{kubeconfig} has no contexts. Is it a kubeconfig, and was it written in full?")
    wanted = context or content.get("current-context")
    if wanted not in contexts:
        problem = f"has no context {wanted!r}" if wanted else "names no current context"
        raise UsageError(f"{kubeconfig} {problem}. Pass --seatrial-context with one of: {', '.join(contexts)}.")
    configuration = client.Configuration()
    try:
        loader = config.kube_config.KubeConfigLoader(
            content, active_context=wanted, config_base_path=str(kubeconfig.parent)
        )
        loader.load_and_set(configuration)
    except (config.ConfigException, ValueError, TypeError) as error:
        raise UsageError(f"{kubeconfig} is not a usable kubeconfig: {error}") from None
    configuration.retries = False
    host = urlsplit(configuration.host).hostname or ""
    no_proxy = getattr(configuration, "no_proxy", None)
    if _is_loopback(host) or requests.utils.should_bypass_proxies(configuration.host, no_proxy):
        configuration.proxy = None
    return configuration


def authorization(configuration: Any) -> dict[str, str]:
    """The header for the next request. The loader renews a token that is about to expire."""
    value = configuration.auth_settings().get("BearerToken", {}).get("value")
    return {"authorization": value} if value else {}


def pykube_client(configuration: Any) -> Any:
    """pykube's own loader would run an exec plugin on every request, so it gets only the results."""
    cluster: dict[str, Any] = {"server": configuration.host.rstrip("/")}
    if configuration.ssl_ca_cert and configuration.verify_ssl:
        cluster["certificate-authority"] = configuration.ssl_ca_cert
    if configuration.tls_server_name:
        cluster["tls-server-name"] = configuration.tls_server_name
    user = {}
    if configuration.cert_file:
        user = {"client-certificate": configuration.cert_file, "client-key": configuration.key_file}
    document = {
        "clusters": [{"name": "it", "cluster": cluster}],
        "users": [{"name": "it", "user": user}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "current-context": "it",
    }
    settings = pykube.KubeConfig(document)
    adapter = pykube.http.KubernetesHTTPAdapter(settings, pool_maxsize=64)
    http = pykube.HTTPClient(settings, verify=bool(configuration.verify_ssl), http_adapter=adapter)
    http.session.trust_env = False
    http.session.proxies = {"https": configuration.proxy} if configuration.proxy else {}
    return http


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
