"""Planning an installation, and replacing its images."""

import contextlib
import hashlib
import io
import tarfile
from collections import defaultdict
from dataclasses import replace
from types import SimpleNamespace

import pytest
import yaml

from seatrial import Helm, Kustomize, Manifests
from seatrial.host import tools
from seatrial.host.engine import LocalImage
from seatrial.model.errors import InfrastructureError, UsageError
from seatrial.model.images import PYTHON_IMAGE, ImageName
from seatrial.model.objects import dig
from seatrial.provision.install.images import Images
from seatrial.provision.install.parts import with_source, with_values
from seatrial.provision.install.plan import plan
from seatrial.provision.install.rewrite import rewrite
from seatrial.provision.providers.kind.provider import likely_version
from tests.support.needs import free_port, serving

DEPLOYMENT = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator}
spec:
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec:
      containers:
        - name: operator
          image: acme/operator:1.0
          imagePullPolicy: Always
          args: ["--helper=docker.io/acme/operator:1.0"]
"""


def images_with(*options, local=None, registry=True, nodes="amd64"):
    """With the little that planning asks of a provider and its engine."""
    held = {"mine:dev": LocalImage("a" * 64, "amd64")} if local is None else local
    provider = SimpleNamespace(
        engine=SimpleNamespace(find=held.get),
        architecture=lambda: nodes,
        image_prefix=lambda: "here.local",
        can_pull=lambda _: registry,
    )
    return Images(provider, options)


def container_of(planned):
    [deployment] = [obj for obj in planned.parts[0].objects if obj["kind"] == "Deployment"]
    return dig(deployment, "spec.template.spec.containers")[0]


@pytest.fixture
def sources(tmp_path):
    (tmp_path / "chart/templates").mkdir(parents=True)
    (tmp_path / "chart/Chart.yaml").write_text("{apiVersion: v2, name: operator, version: 1.0.0}")
    (tmp_path / "chart/templates/it.yaml").write_text(DEPLOYMENT + "  replicas: {{ .Values.count | default 1 }}")
    for name in ("folder", "kustomized"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "it.yaml").write_bytes(f"---\n{DEPLOYMENT}\n---\n".replace("\n", "\r\n").encode("utf-8-sig"))
    (tmp_path / "kustomized/kustomization.yaml").write_text("resources: [it.yaml]")
    return tmp_path


@pytest.fixture
def served(sources):
    with serving(sources) as url:
        yield url


@pytest.mark.parametrize(
    ("source", "kind"),
    [("chart", Helm), ("folder", Manifests), ("folder/it.yaml", Manifests), ("kustomized", Kustomize)],
)
def test_a_local_image_replaces_the_public_one_in_every_kind_of_source(sources, source, kind):
    part = with_source(Manifests("https://example.invalid/public.yaml"), str(sources / source))
    container = container_of(plan([part], "ns", images_with("acme/operator=mine:dev"), "1.34"))
    name = "here.local/operator-aaaaaaaaaaaa:1.0"
    assert isinstance(part, kind)
    assert container == {
        "name": "operator",
        "image": name,
        "imagePullPolicy": "IfNotPresent",
        "args": [f"--helper={name}"],
    }


@pytest.mark.parametrize(("asked", "tag"), [("", "v1.34.3"), ("v1.33", "v1.33.7"), ("1.20", "v1.20.0")])
def test_a_chart_can_take_an_images_tag_from_the_version_of_kubernetes(sources, asked, tag):
    template = r'{{ regexFind "^v\\d+\\.\\d+\\.\\d+" .Capabilities.KubeVersion.GitVersion }}'
    (sources / "chart/templates/it.yaml").write_text(DEPLOYMENT.replace("operator:1.0\n", f"operator:{template}\n"))
    planned = plan([Helm(sources / "chart")], "ns", images_with(), likely_version(asked))
    assert container_of(planned)["image"] == f"acme/operator:{tag}"


def test_a_url_and_a_chart_repository(sources, served):
    with tarfile.open(sources / "operator-1.0.0.tgz", "w:gz") as archive:
        archive.add(sources / "chart", "operator")
    entry = {"apiVersion": "v2", "name": "operator", "version": "1.0.0", "urls": [f"{served}/operator-1.0.0.tgz"]}
    (sources / "index.yaml").write_text(yaml.safe_dump({"apiVersion": "v1", "entries": {"operator": [entry]}}))
    for part in (Manifests(f"{served}/folder/it.yaml"), Helm("operator", served, "1.0.0")):
        assert container_of(plan([part], "ns", images_with(), "1.34"))["image"] == "acme/operator:1.0"


def test_without_a_network_it_says_so_and_what_to_pass(sources):
    closed = f"http://127.0.0.1:{free_port()}"
    for part in (Manifests(f"{closed}/it.yaml"), Helm("operator", closed, "1.0.0")):
        with pytest.raises(InfrastructureError, match=r"(?s)network.*--seatrial-source operator=PATH"):
            plan([part], "ns", images_with(), "1.34")
    with pytest.raises(InfrastructureError, match=r"No network: .*acme/operator:1\.0"):
        plan([Manifests(sources / "folder")], "ns", images_with(registry=False), "1.34")


def test_a_rebuilt_image_a_changed_chart_or_new_values_are_another_installation(sources):
    def identity(image_id="a", part=Helm(sources / "chart")):  # noqa: B008
        images = images_with("acme/operator=mine:dev", local={"mine:dev": LocalImage(image_id * 64, "amd64")})
        return plan([part], "ns", images, "1.34").identity

    (sources / "values.yaml").write_text("count: 2")
    seen = [
        identity(),
        identity("b"),
        identity(part=with_values(Helm(sources / "chart"), str(sources / "values.yaml"))),
    ]
    assert identity() == seen[0]
    (sources / "chart/templates/it.yaml").write_text(DEPLOYMENT)
    assert len({*seen, identity()}) == 4


@pytest.mark.parametrize(
    ("images", "said"),
    [
        (images_with("acme/operator=absent:dev"), "has no image absent:dev. Build or pull it first"),
        (images_with("acme/operator=mine:dev", nodes="arm64"), "built for amd64, and the nodes are arm64"),
        (images_with("acme/operater=mine:dev"), "neither the operator nor the database uses docker.io/acme/operater"),
        (images_with("acme/operator:2.0=mine:dev"), "neither the operator nor the database uses"),
    ],
)
def test_a_replacement_that_cannot_work_is_refused(sources, images, said):
    with pytest.raises(UsageError, match=said):
        plan([Manifests(sources / "folder")], "ns", images, "1.34")
        images.refuse_unused()


@pytest.mark.parametrize(
    ("reference", "used"),
    [("acme/operator:1.0", "a"), ("acme/operator:2.0", "b"), ("quay.io/acme/operator:1.0", None), ("operator", None)],
)
def test_the_name_in_a_mirror_also_stands_for_the_image_on_docker_hub(reference, used):
    local = {letter: LocalImage(letter * 64, "amd64") for letter in "ab"}
    images = images_with("mirror.example/acme/operator=a", "acme/operator:2.0=b", local=local)
    assert images.replacement(reference) == (used and f"here.local/operator-{used * 12}:{reference[-3:]}")


def test_a_replacement_of_python_without_a_tag_is_also_the_base_of_a_built_image():
    local = defaultdict(lambda: LocalImage("a" * 64, "amd64"))
    images = images_with(
        f"{ImageName.parse(PYTHON_IMAGE).repository}=mine:dev", local=SimpleNamespace(get=local.__getitem__)
    )
    assert images.replacement("seatrial/sample-operator:1")
    assert "mine:dev" in local


def test_only_whole_image_names_are_rewritten():
    untouched = {
        "name": "postgres",
        "url": "http://postgres:5432/db",
        "other": "my/postgres:17",
        "longer": "postgres:17.1",
    }
    assert rewrite(
        untouched | {"env": "postgres:17"}, {"postgres:17": "mine:1", "postgres": "mine:1"}.get
    ) == untouched | {"env": "mine:1"}


def test_a_bad_manifest_is_named_with_its_place(tmp_path):
    (tmp_path / "it.yaml").write_text(DEPLOYMENT + "---\nkind: Service\n")
    with pytest.raises(UsageError, match=r"it\.yaml: document 2 needs apiVersion and metadata\.name"):
        plan([Manifests(tmp_path)], "ns", images_with(), "1.34")


def test_an_operator_in_another_namespace_than_the_profiles(tmp_path):
    (tmp_path / "it.yaml").write_text(DEPLOYMENT.replace("{name: operator}", "{name: operator, namespace: theirs}"))
    with pytest.raises(UsageError, match="--seatrial-set operator_namespace=theirs"):
        plan([Manifests(tmp_path)], "ours", images_with(), "1.34")


@pytest.mark.parametrize("intact", [True, False])
def test_a_tool_is_chosen_by_platform_and_checked(sources, served, intact, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("SEATRIAL_HOME", str(tmp_path_factory.mktemp("own")))
    archive = sources / "helm-v4.2.0-darwin-arm64.tar.gz"
    with tarfile.open(archive, "w:gz") as packed:
        member = tarfile.TarInfo("darwin-arm64/helm")
        member.size = 5
        packed.addfile(member, io.BytesIO(b"a Mac"))
    digest = hashlib.sha256(archive.read_bytes() if intact else b"").hexdigest()
    archive.with_name(f"{archive.name}.sha256sum").write_text(f"{digest}  {archive.name}\n")
    helm = replace(tools.HELM, release_url=tools.HELM.release_url.replace("https://get.helm.sh", served))
    with (
        contextlib.nullcontext()
        if intact
        else pytest.raises(InfrastructureError, match="does not match its published checksum")
    ):
        assert tools.install_release(helm, "darwin", "arm64").read_bytes() == b"a Mac"
