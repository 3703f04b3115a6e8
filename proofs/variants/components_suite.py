"""The sample behind relays, which are a component of its own. The profile plays their operator."""

from dataclasses import replace

from seatrial import Components, Resilience, Sample

RELAY = """
import asyncio, os, pathlib, sys
if os.environ["MISTAKE"] == "starts-once":
    pathlib.Path("/state/lock").touch(exist_ok=False)
async def pipe(reader, writer):
    try:
        while data := await reader.read(65536):
            writer.write(data)
    finally:
        writer.close()
async def relay(reader, writer):
    far_reader, far_writer = await asyncio.open_connection(sys.argv[1], 5432)
    await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer), return_exceptions=True)
async def main():
    await (await asyncio.start_server(relay, "0.0.0.0", 5432)).serve_forever()
asyncio.run(main())
"""
ROLE = "app.kubernetes.io/name"


class Relayed(Sample, Components):
    promises = replace(Sample.promises, single_writer=False)  # each relay takes writes
    mistake = ""

    def components(self):
        return {"relay": 2}

    def component_of(self, member):
        return member.labels[ROLE]

    def member_labels(self, name):
        return {"app.kubernetes.io/instance": name}

    def stores_data(self, member):
        return self.component_of(member) != "relay"

    def connection(self, name):
        return replace(super().connection(name), service=f"{name}-relay")

    def resource(self, spec):
        database = super().resource(spec)
        database["metadata"]["annotations"] = {"relays": str(spec.components["relay"])}
        return [database, *self._relays(spec)]

    def change(self, database, old, new):
        if self.mistake != "never-scales":
            database.cluster.apply(self._relays(new))
        super().change(database, old, new)

    def _relays(self, spec):
        labels, metadata = {ROLE: "relay", **self.member_labels(spec.name)}, {"name": f"{spec.name}-relay"}
        container = {"name": "relay", "image": spec.image, "command": ["python3", "-c", RELAY, spec.name]}
        container["env"] = [{"name": "MISTAKE", "value": self.mistake}]
        container["volumeMounts"] = [{"name": "state", "mountPath": "/state"}]
        container["readinessProbe"] = {"tcpSocket": {"port": 5432}, "periodSeconds": 2}
        apart = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "DoNotSchedule"}
        apart["nodeTaintsPolicy"] = "Honor"
        pod = {"containers": [container], "volumes": [{"name": "state", "emptyDir": {}}]}
        pod["topologySpreadConstraints"] = [apart | {"labelSelector": {"matchLabels": labels}}]
        pod["terminationGracePeriodSeconds"] = 1
        relays = {"replicas": spec.components["relay"], "selector": {"matchLabels": labels}}
        relays["template"] = {"metadata": {"labels": labels}, "spec": pod}
        service = {"selector": labels, "ports": [{"port": 5432}]}
        return [
            {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": relays},
            {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service},
        ]


class TestHealthy:
    profile = Relayed()
    test_member = Resilience.test_each_component_loses_a_member
    test_node = Resilience.test_each_component_loses_a_node
    test_scale = Resilience.test_each_component_scales


class TestStartsOnce:
    profile = Relayed(mistake="starts-once")
    test_flawed_member = Resilience.test_each_component_loses_a_member
    test_flawed_node = Resilience.test_each_component_loses_a_node


class TestNeverScales:
    profile = Relayed(mistake="never-scales")
    test_flawed_scale = Resilience.test_each_component_scales
