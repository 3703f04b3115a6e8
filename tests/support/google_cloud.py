"""A stand-in for the parts of GKE, Compute Engine and Resource Manager that the provider uses.

It follows the published REST APIs: their paths, their error bodies, long-running operations and paging.
"""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from seatrial.provision.providers.gke.preflight import PERMISSIONS

PROJECT = "example-project"
_STATUS_NAMES = {
    400: "FAILED_PRECONDITION",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    409: "ALREADY_EXISTS",
}
_CLUSTERS = r"/v1/projects/[^/]+/locations/([^/]+)"
_COMPUTE = r"/compute/v1/projects/[^/]+"


class Refusal(Exception):
    """An HTTP status and a message."""


class GoogleCloud:
    def __init__(self):
        self.clusters, self.disks, self.operations, self.requests = {}, {}, {}, []
        self.stocked_out = set()
        self.default_versions = {"REGULAR": "1.35.3-gke.1000", "EXTENDED": "1.34.6-gke.1000"}
        self.asked_for = None
        """The description in the last request for a cluster."""
        self.creation_error = None
        self.refusals = []
        """(method and path pattern, status, message, times). Status 0 carries the request out and drops the answer."""
        self.permissions = set(PERMISSIONS)
        self.cpu_quota = 100
        self.polls_per_operation = 2
        self.access = {"endpoint": "127.0.0.1:1", "masterAuth": {"clusterCaCertificate": ""}}
        self.on_reset = self.issue_token = self.on_request = lambda *_: None
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler_for(self))
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def refuse(self, pattern, status, message, times=10**6):
        self.refusals.append([pattern, status, message, times])

    def add_cluster(self, zone, name, labels, status="RUNNING"):
        self.clusters[zone, name] = {
            "name": name,
            "location": zone,
            "resourceLabels": labels,
            "status": status,
            **self.access,
        }

    def add_disk(self, scope, name, labels, users=()):
        self.disks[scope, name] = {"name": name, "labels": labels, "labelFingerprint": "AAAA", "users": list(users)}

    def answer(self, method, path, query, body):
        routes = {
            rf"GET {_CLUSTERS}/clusters": lambda zone: _unless_empty(
                "clusters", [c for (z, _), c in self.clusters.items() if zone in ("-", z)]
            ),
            rf"POST {_CLUSTERS}/clusters": lambda zone: self._create(zone, body["cluster"]),
            rf"GET {_CLUSTERS}/clusters/([^/]+)": self._cluster,
            rf"DELETE {_CLUSTERS}/clusters/([^/]+)": self._delete,
            rf"GET {_CLUSTERS}/serverConfig": lambda _: {
                "channels": [{"channel": c, "defaultVersion": v} for c, v in self.default_versions.items()]
            },
            rf"GET {_CLUSTERS}/operations": lambda _: _unless_empty(
                "operations", [self._public(o) for o in self.operations.values()]
            ),
            rf"GET {_CLUSTERS}/operations/([^/]+)": lambda _, name: self._advance(self.operations[name]),
            rf"GET {_COMPUTE}/zones/[^/]+/machineTypes/([^/]+)": self._machine_type,
            rf"GET {_COMPUTE}/regions/([^/]+)": lambda name: {
                "name": name,
                "quotas": [{"metric": "CPUS", "limit": self.cpu_quota, "usage": 2}],
            },
            rf"GET {_COMPUTE}/aggregated/disks": lambda: self._disk_page(int(query.get("pageToken", ["0"])[0])),
            rf"POST {_COMPUTE}/(\w+/[^/]+)/disks/([^/]+)/setLabels": lambda scope, name: self._label(scope, name, body),
            rf"DELETE {_COMPUTE}/(\w+/[^/]+)/disks/([^/]+)": self._delete_disk,
            rf"POST {_COMPUTE}/(zones/[^/]+)/instances/([^/]+)/reset": self._reset,
            rf"GET {_COMPUTE}/\w+/[^/]+/operations/([^/]+)": lambda name: {"name": name, "status": "DONE"},
            r"POST /v3/projects/[^/]+:testIamPermissions": lambda: _unless_empty(
                "permissions", [p for p in body["permissions"] if p in self.permissions]
            ),
            r"POST /token": self.issue_token,
        }
        for pattern, route in routes.items():
            if found := re.fullmatch(pattern, f"{method} {path}"):
                return route(*found.groups())
        raise Refusal(404, f"The requested URL {path} was not found on this server.")

    def _cluster(self, zone, name):
        if (zone, name) not in self.clusters:
            raise Refusal(404, f"Not found: projects/{PROJECT}/zones/{zone}/clusters/{name}.")
        return self.clusters[zone, name]

    def _create(self, zone, cluster):
        self.asked_for = cluster
        name, labels = cluster["name"], cluster.get("resourceLabels", {})
        valid_labels = all(
            re.fullmatch(r"[a-z][a-z0-9_-]{0,62}=[a-z0-9_-]{0,63}", f"{k}={v}") for k, v in labels.items()
        )
        if (
            not re.fullmatch(r"[a-z]([a-z0-9-]{0,38}[a-z0-9])?", name)
            or not valid_labels
            or not cluster.get("nodePools")
        ):
            raise Refusal(400, "Invalid value for field 'cluster'.")
        if (zone, name) in self.clusters:
            raise Refusal(409, f"Already exists: projects/{PROJECT}/zones/{zone}/clusters/{name}.")
        self.add_cluster(zone, name, labels, "PROVISIONING")
        error = self.creation_error
        if zone in self.stocked_out:
            error = {
                "code": 14,
                "message": f"[GCE_STOCKOUT]: The zone '{zone}' does not have enough resources available.",
            }
        return self._begin(
            zone, name, error, lambda: self.clusters[zone, name].update(status="ERROR" if error else "RUNNING")
        )

    def _delete(self, zone, name):
        self._cluster(zone, name)
        for other in self.operations.values():
            if other["targetLink"].endswith(f"/{zone}/clusters/{name}") and self._advance(other)["status"] != "DONE":
                raise Refusal(400, f"Cluster is running incompatible operation {other['name']}.")

        def remove():
            del self.clusters[zone, name]
            for disk in self.disks.values():
                disk["users"] = [user for user in disk["users"] if name not in user]

        return self._begin(zone, name, None, remove)

    def _begin(self, zone, cluster, error, effect):
        name = f"operation-{len(self.operations)}"
        link = f"{self.url}/v1/projects/1/zones/{zone}/clusters/{cluster}"
        self.operations[name] = {"name": name, "status": "RUNNING", "targetLink": link}
        self.operations[name] |= {"_polls": self.polls_per_operation, "_error": error, "_effect": effect}
        return self._public(self.operations[name])

    def _advance(self, operation):
        operation["_polls"] -= 1
        operation["detail"] = "Cluster is being health-checked"
        if operation["_polls"] == 0:
            operation["_effect"]()
            operation |= {"status": "DONE", "detail": ""} | (
                {"error": operation["_error"]} if operation["_error"] else {}
            )
        return self._public(operation)

    def _public(self, operation):
        return {key: value for key, value in operation.items() if not key.startswith("_")}

    def _machine_type(self, name):
        if not re.fullmatch(r"(e2|t2a|n4|c4|c4a)-standard-\d+", name):
            raise Refusal(404, f"The resource '{name}' was not found")
        return {"name": name, "guestCpus": int(name.rpartition("-")[2])} | (
            {"architecture": "ARM64"} if name.startswith(("t2a", "c4a")) else {}
        )

    def _disk_page(self, index):
        """One disk to a page, after a first page that has only an empty zone."""
        pages = [{"zones/us-west1-a": {"warning": {"code": "NO_RESULTS_ON_PAGE"}}}]
        pages += [{scope: {"disks": [disk]}} for (scope, _), disk in self.disks.items()]
        return {"items": pages[index]} | ({"nextPageToken": str(index + 1)} if index + 1 < len(pages) else {})

    def _disk(self, scope, name):
        if (scope, name) not in self.disks:
            raise Refusal(404, f"The resource 'projects/{PROJECT}/{scope}/disks/{name}' was not found")
        return self.disks[scope, name]

    def _label(self, scope, name, body):
        if body["labelFingerprint"] != self._disk(scope, name)["labelFingerprint"]:
            raise Refusal(412, "Labels fingerprint either invalid or resource labels have changed")
        self.disks[scope, name]["labels"] = body["labels"]
        return _compute_operation(scope)

    def _delete_disk(self, scope, name):
        if users := self._disk(scope, name)["users"]:
            errors = [
                {
                    "code": "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE",
                    "message": f"The disk is already being used by {users[0]}",
                }
            ]
            return {
                "name": "delete",
                "status": "DONE",
                "httpErrorStatusCode": 400,
                "httpErrorMessage": "BAD REQUEST",
                "error": {"errors": errors},
            }
        del self.disks[scope, name]
        return _compute_operation(scope)

    def _reset(self, scope, instance):
        self.on_reset(instance)
        return _compute_operation(scope)


def _compute_operation(scope):
    return {"name": "operation-1", "status": "RUNNING", scope.partition("s/")[0]: f"projects/{PROJECT}/{scope}"}


def _unless_empty(key, items):
    """Google's JSON leaves an empty list out."""
    return {key: items} if items else {}


def _handler_for(cloud):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            request = f"{self.command} {url.path}"
            raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            assert "Authorization" not in self.headers, "no credential may reach the stand-in"
            cloud.requests.append(request)
            refusal = next((entry for entry in cloud.refusals if entry[3] and re.search(entry[0], request)), None)
            try:
                if refusal:
                    refusal[3] -= 1
                if refusal and refusal[1]:
                    raise Refusal(*refusal[1:3])
                body = json.loads(raw) if raw.startswith(b"{") else {}
                status, content = 200, cloud.answer(self.command, url.path, parse_qs(url.query), body)
            except Refusal as error:
                status, message = error.args
                content = {
                    "error": {"code": status, "message": message, "status": _STATUS_NAMES.get(status, "UNAVAILABLE")}
                }
            cloud.on_request(request)
            if refusal and not refusal[1]:
                return
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

        do_POST = do_DELETE = do_GET

        def log_message(self, *_):
            pass

    return Handler
