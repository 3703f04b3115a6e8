"""Users' charts, with real Helm 3 and Helm 4 and a real API server."""

import json
import os
import subprocess

import pytest
import yaml

from seatrial import Helm, Installed, Manifests
from seatrial.host import tools
from seatrial.model import kinds
from seatrial.model.errors import InfrastructureError, OperatorFailure, UsageError
from seatrial.model.objects import Kind, dig, is_terminating, name_of
from seatrial.provision.install.helm import Chart, uninstall
from seatrial.provision.install.installer import Installer
from seatrial.provision.install.plan import plan
from tests.provision.test_install import DEPLOYMENT, images_with
from tests.support.api_server import access_of
from tests.support.needs import free_port, programs, serving
from tests.support.objects import WIDGETS, config_map

LOCAL = "here.local/operator-aaaaaaaaaaaa:1.0"
POD_TEMPLATE = Kind("v1", "PodTemplate")


@pytest.fixture(params=["3.17.3", tools.HELM.pinned])
def helm(request, monkeypatch):
    monkeypatch.setenv("PATH", f"{programs(f'kubernetes-helm=={request.param}')}{os.pathsep}{os.environ['PATH']}")
    tools.locate.cache_clear()
    assert tools.version_of(tools.HELM, tools.locate(tools.HELM))[0] == int(request.param[0])
    yield
    tools.locate.cache_clear()


def chart(folder, files, **metadata):
    files = {"Chart.yaml": {"apiVersion": "v2", "name": folder.name, "version": "1.0.0", **metadata}, **files}
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else yaml.safe_dump(content))
    return folder


def crd(kind, group="example.com"):
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    spec = WIDGETS["spec"] | {"group": group, "names": names}
    return WIDGETS | {"metadata": {"name": f"{names['plural']}.{group}"}, "spec": spec}


def hook(when, image, **metadata):
    """Not a Job, since no controller here would finish one."""
    template = {"spec": {"containers": [{"name": "hook", "image": image}]}}
    metadata["annotations"] = {"helm.sh/hook": when}
    return {"apiVersion": "v1", "kind": "PodTemplate", "metadata": metadata, "template": template}


def needs(*apis):
    check = '{{{{ if not (.Capabilities.APIVersions.Has "{0}") }}}}{{{{ fail "{0} is missing" }}}}{{{{ end }}}}\n'
    return "".join(map(check.format, apis))


@pytest.fixture
def repository(helm, tmp_path, monkeypatch):
    """One with the chart `operator` 1.0.0, on a machine whose user has run `helm repo add`."""
    for name in ("CONFIG", "CACHE", "DATA"):
        monkeypatch.setenv(f"HELM_{name}_HOME", str(tmp_path / name))
    source, public = chart(tmp_path / "operator", {"templates/it.yaml": DEPLOYMENT}), tmp_path / "public"
    with serving(public) as url:
        for command in (["package", source, "-d", public], ["repo", "index", public], ["repo", "add", "mine", url]):
            subprocess.run(["helm", *command], check=True, capture_output=True)
        yield url


def test_a_chart_is_downloaded_whatever_repositories_the_user_has_added(repository, tmp_path):
    def users_files():
        return {file: file.read_bytes() for file in tmp_path.glob("C[OA]*/**/*") if file.is_file()}

    before = users_files()
    planned = plan([Helm("operator", repository, "1.0.0")], "ns", images_with(), "1.34")
    assert planned.workloads() == [("Deployment", "ns", "operator")]
    assert users_files() == before != {}


def test_a_download_of_the_latest_chart_leaves_an_earlier_one_to_its_reader(repository, tmp_path):
    def latest():
        return Chart(Helm("operator", repository), "ns").path

    first, public = latest(), tmp_path / "public"
    for command in (["package", tmp_path / "operator", "--version=2.0.0", "-d", public], ["repo", "index", public]):
        subprocess.run(["helm", *command], check=True, capture_output=True)
    assert (latest().name, first.exists()) == ("operator-2.0.0.tgz", True)


def test_only_a_repository_that_does_not_answer_is_blamed_on_the_network(repository):
    cases = [
        (Helm("operator", repository, "9.9.9"), 'version "9.9.9" not found', False),
        (Helm("operater", repository, "1.0.0"), 'chart "operater" .*not found', False),
        (Helm("operator", f"{repository}/elsewhere", "1.0.0"), "404", False),
        (Helm("operator", f"http://127.0.0.1:{free_port()}", "1.0.0"), "connection refused", True),
    ]
    for part, said, is_network in cases:
        with pytest.raises(InfrastructureError, match=said) as raised:
            plan([part], "ns", images_with(), "1.34")
        assert ("network" in str(raised.value)) == is_network


def test_every_crd_is_applied_except_those_of_a_disabled_subchart(helm, tmp_path, observed, kube, namespace):
    group = f"{namespace}.example.com"
    one, two, three, used, unused = (crd(kind, group) for kind in ("One", "Two", "Three", "Used", "Unused"))
    files = {
        "crds/one.yaml": one,
        "crds/two.yaml": "# Source: other/templates/two.yaml\r\n" + yaml.safe_dump(two).replace("\n", "\r\n"),
        "crds/more/three.json": json.dumps(three, indent="\t"),
        "templates/it.yaml": DEPLOYMENT,
    }
    subcharts = [{"name": name, "version": "1.0.0", "condition": f"{name}.enabled"} for name in ("used", "unused")]
    folder = chart(tmp_path / "operator", files, dependencies=subcharts)
    chart(folder / "charts/used", {"crds/it.yaml": used})
    chart(folder / "charts/unused", {"crds/it.yaml": unused})
    planned = plan([Helm(folder, values={"unused": {"enabled": False}})], namespace, images_with(), "1.34")
    installer = Installer("One", planned, {}, {"apiVersion": f"{group}/v1", "kind": "One"})
    installer._apply(access_of(kube, observed().waiter), *planned.parts)
    applied = {name_of(found) for found in kube.list(kinds.CRD) if dig(found, "spec.group") == group}
    assert applied == set(map(name_of, (one, two, three, used)))


@pytest.mark.parametrize("home", ["manifests", "a chart of its own", "the crds folder"])
def test_a_crd_that_moves_out_of_a_chart_stays_and_a_dropped_object_goes(
    helm, tmp_path, observed, kube, namespace, home
):
    group, access = f"{namespace}.example.com", access_of(kube, observed().waiter)
    moving, operator = crd("One", group), {"templates/it.yaml": DEPLOYMENT}
    example = {"apiVersion": f"{group}/v1", "kind": "One", "metadata": {"name": "db"}}

    def install(*parts):
        planned = plan(parts, namespace, images_with(), "1.34")
        for part in planned.parts:
            Installer("One", planned, {}, example)._apply(access, part)

    old = operator | {"templates/crd.yaml": moving, "templates/dropped.yaml": config_map("dropped")}
    install(Helm(chart(tmp_path / "old", old)))
    kube.apply(example, namespace)
    earlier = {
        "manifests": [Manifests([moving], name="crds")],
        "a chart of its own": [Helm(chart(tmp_path / "crds", {"templates/crd.yaml": moving}), name="crds")],
    }.get(home, [])
    install(*earlier, Helm(chart(tmp_path / "new", operator | ({} if earlier else {"crds/it.yaml": moving}))))
    definition = kube.get(kinds.CRD, "", name_of(moving))
    assert definition
    assert not is_terminating(definition)
    assert kube.get(Kind.of(example), namespace, "db")
    assert not kube.get(kinds.CONFIG_MAP, namespace, "dropped")


def test_the_image_is_replaced_and_text_stays_text(helm, tmp_path, kube, namespace):
    texts = ["y", "08", "1234e56", "12:30"]
    odd = json.dumps(config_map("odd", **{f"key{index}": text for index, text in enumerate(texts)}))
    unquoted = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: unquoted}\ndata:\n  at: 12:30\n"
    files = {"it.yaml": DEPLOYMENT + "  replicas: {{ .Values.count }}", "odd.yaml": odd, "unquoted.yaml": unquoted}
    folder = chart(tmp_path / "operator", {f"templates/{name}": text for name, text in files.items()})
    [part] = plan([Helm(folder, values={"count": 2})], namespace, images_with("acme/operator=mine:dev"), "1.34").parts
    part.chart.install(kube, part.replaced, 60)
    spec = kube.get(kinds.DEPLOYMENT, namespace, "operator")["spec"]
    assert (spec["replicas"], dig(spec, "template.spec.containers")[0]["image"]) == (2, LOCAL)
    assert list(kube.get(kinds.CONFIG_MAP, namespace, "odd")["data"].values()) == texts
    assert kube.get(kinds.CONFIG_MAP, namespace, "unquoted")["data"] == {"at": "12:30"}


def test_a_field_that_a_template_leaves_empty_is_no_error_but_a_wrong_one_is_named(
    helm, tmp_path, observed, kube, namespace
):
    group = f"{namespace}.example.com"
    schema = {"type": "object", "properties": {"colour": {"type": "string"}}}
    definition = crd("One", group)
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    definition["spec"]["versions"] = [version]
    resource = f"apiVersion: {group}/v1\nkind: One\nmetadata: {{name: it}}\ncolour: {{{{ .Values.colour }}}}\n"
    files = {"crds/one.yaml": definition, "templates/one.yaml": resource, "templates/it.yaml": DEPLOYMENT}
    folder, access = chart(tmp_path / "operator", files), access_of(kube, observed().waiter)

    def install(**values):
        planned = plan([Helm(folder, values=values)], namespace, images_with(), "1.34")
        Installer("One", planned, {}, {"apiVersion": f"{group}/v1", "kind": "One"})._apply(access, *planned.parts)

    install()
    assert kube.get(Kind(f"{group}/v1", "One"), namespace, "it")
    with pytest.raises(OperatorFailure, match=r"^Could not install the part 'operator' of One: [^`\n]*must be of type"):
        install(colour=7)


def test_hooks_get_the_local_images_also_in_a_release_that_exists(helm, tmp_path, kube, namespace):
    hooks = [
        hook("pre-install, pre-upgrade", "acme/operator:1.0", name="same"),
        hook("post-upgrade", "acme/tools:1.0", name="own"),
    ]
    files = {"templates/it.yaml": DEPLOYMENT, "templates/hooks.yaml": yaml.safe_dump_all(hooks)}
    folder = chart(tmp_path / "operator", files)
    for images in (images_with(), images_with("acme/operator=mine:dev", "acme/tools=mine:dev")):
        [part] = plan([Helm(folder)], namespace, images, "1.34").parts
        images.refuse_unused()
        part.chart.install(kube, part.replaced, 60)
    made = {name_of(t): dig(t, "template.spec.containers")[0]["image"] for t in kube.list(POD_TEMPLATE, namespace)}
    assert made == {"same": LOCAL, "own": LOCAL.replace("operator", "tools")}


def test_a_release_with_another_name_takes_over_the_crds_of_the_old_one(helm, tmp_path, kube, namespace):
    definition = crd("One", f"{namespace}.example.com")
    folder = chart(tmp_path / "operator", {"templates/it.yaml": DEPLOYMENT, "templates/crd.yaml": definition})
    uids = set()
    for release in ("old", "new"):
        [part] = plan([Helm(folder, release=release)], namespace, images_with(), "1.34").parts
        part.chart.install(kube, part.replaced, 60)
        uninstall(kube, namespace, release, [kinds.CRD.name])
        assert kube.list(kinds.DEPLOYMENT, namespace) == kube.list(kinds.SECRET, namespace) == []
        live = kube.get(kinds.CRD, "", name_of(definition))
        assert not is_terminating(live)
        uids.add(live["metadata"]["uid"])
    assert len(uids) == 1


def test_without_a_registry_only_the_hooks_of_an_installation_need_their_images(tmp_path):
    hooks = [hook(when, f"acme/{when}:1", generateName="it-") for when in ("post-install", "pre-delete", "test")]
    files = {"templates/it.yaml": DEPLOYMENT, "templates/hooks.yaml": yaml.safe_dump_all(hooks)}
    images = images_with("acme/operator=mine:dev", registry=False)
    with pytest.raises(InfrastructureError, match=r"the registry of acme/post-install:1\.\n"):
        plan([Helm(chart(tmp_path / "operator", files))], "ns", images, "1.34")


def test_a_chart_sees_the_apis_of_earlier_parts_and_of_its_own_crds(helm, tmp_path):
    own = '{{ if .Capabilities.APIVersions.Has "own.io/v1" }}' + DEPLOYMENT + "{{ end }}"
    template = needs("cert-manager.io/v1", "cert-manager.io/v1/Issuer", "folder.io/v1", "template.io/v1") + own
    earlier = {"crds/it.yaml": crd("A", "folder.io"), "templates/crds/it.yaml": crd("B", "template.io")}
    parts = [
        Manifests([crd("Issuer", "cert-manager.io")], name="cert-manager"),
        Helm(chart(tmp_path / "earlier", earlier), name="earlier"),
        Helm(chart(tmp_path / "operator", {"templates/it.yaml": template, "crds/it.yaml": crd("C", "own.io")})),
    ]
    planned = plan(parts, "ns", images_with(), "1.34")
    assert planned.workloads() == [("Deployment", "ns", "operator")]
    assert planned.parts[1].definitions == [earlier["crds/it.yaml"]]


def test_an_api_that_no_part_installs_can_be_named(tmp_path):
    folder = chart(tmp_path / "operator", {"templates/it.yaml": needs("cert-manager.io/v1") + DEPLOYMENT})
    with pytest.raises(UsageError, match=r"(?s)cert-manager.io/v1 is missing.*Helm\(api_versions="):
        plan([Installed("cert-manager"), Helm(folder)], "ns", images_with(), "1.34")
    assert plan([Helm(folder, api_versions=["cert-manager.io/v1"])], "ns", images_with(), "1.34").workloads()
