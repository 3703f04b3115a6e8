"""YAML and JSON files: read as kubectl reads them, and without dropping anything in silence."""

import json
import subprocess
import sys

import pytest
import yaml

from seatrial.explain.dumps import documents_of
from seatrial.host import tools
from seatrial.host.documents import decode, parse_documents, parse_objects, read_mapping
from seatrial.model.errors import UsageError
from seatrial.model.settings import Settings
from seatrial.provision.install.parts import Helm, with_values
from seatrial.provision.providers.existing import ExistingProvider
from tests.support.objects import WIDGETS

ODD = [
    *("22:30", "1:2:3.5", "-1:30", "y", "n", "Y", "yes", "yEs", "on", "OFF", "True", "tRUE", "~", "Null", "nULL", ""),
    *("017", "0o17", "08", "09.5", "0_7", "0x1F", "0X1f", "-0x1f", "0x", "0x_1", "0b11", "-0b11", "1_000", "_1", "1_"),
    *("1e3", "1E+3", "1e-3", "1e21", "1e999", "123456e7", "1.", ".5", "-.5", "._5", "+1", "-0", "1.0", "1.10", "1.2.3"),
    *("2001-01-01", "2001-01-01T10:00:00Z", "=", "<<", "1Gi", "500m", "'1'", '"y"', "٣", "9223372036854775807"),
    *("!!binary aGk=", "!!str 1", "!!float 1", '!!int "1"', "!mine bar", "!!set {a, b}"),
    *("{1: a, y: b, 1.50: c, 0x10: d}", "{a: 1, <<: {a: 2}}", "{<<: [{a: 1}, {a: 2, b: 2}], b: 3}", "{a: 1, a: 1}"),
]
HEAD = "apiVersion: example.com/v1\nkind: Odd\nmetadata: {name: odd}\n"


def by_kubectl(text):
    command = [tools.locate(tools.KUBECTL), "label", "--local", "--kubeconfig=/dev/null", "-f-", "-ojson", "a=b"]
    return json.loads(subprocess.run(command, input=text, text=True, capture_output=True, check=True).stdout)["spec"]


def in_json(values):
    """Which tells 1 from 1.0 and from true."""
    return {scalar: json.dumps(value, sort_keys=True) for scalar, value in zip(ODD, values, strict=True)}


def test_odd_scalars_read_as_in_kubectl():
    text = HEAD + "spec:\n" + "".join(f"- {scalar}\n" for scalar in ODD)
    ours, theirs = parse_objects(text, "odd")[0]["spec"], by_kubectl(text)
    assert in_json(ours) == in_json(theirs)


def test_text_stays_text_through_the_post_renderer_of_a_chart():
    text = f"{HEAD}spec: {json.dumps(ODD, ensure_ascii=False)}"
    command = [sys.executable, "-m", "seatrial.provision.install.rewrite", "{}"]
    assert by_kubectl(subprocess.run(command, input=text, text=True, capture_output=True, check=True).stdout) == ODD


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("flaky:\n- test: a\nskips: []\nflaky:\n- test: b\n", r":4: .*'flaky' repeats that of line 1"),
        ("flaky:\n- test: a\n  reason: r\n  test: b\n", r":4: .*'test' repeats that of line 2.*`-`"),
        ('{\n"flaky": [1],\n"flaky": []}', r":3: .*'flaky' repeats that of line 2"),
        ("name: {{ name }}", r":1: .*a template that was not rendered"),
    ],
)
def test_what_would_be_dropped_or_cannot_be_sent_is_named_with_its_line(tmp_path, text, said):
    (tmp_path / "file").write_text(text)
    with pytest.raises(UsageError, match=said):
        read_mapping(tmp_path / "file")


@pytest.mark.parametrize("read", [parse_objects, parse_documents])
def test_two_objects_joined_without_a_separator_are_refused(read):
    first = yaml.safe_dump(WIDGETS)
    with pytest.raises(
        UsageError, match=rf"crds:{first.count(chr(10)) + 3}: .*'metadata' repeats that of line 3.*`---`"
    ):
        read(first + first.replace("widget", "gadget"), "crds")


def test_a_manifest_cannot_hold_a_number_that_json_lacks():
    with pytest.raises(UsageError, match=r":4: .*put it in quotes"):
        parse_objects(HEAD + "size: .inf", "odd")


def test_settings_and_dumps_keep_as_text_what_only_kubectl_takes_for_a_number_or_a_switch(tmp_path):
    texts = ["n", "Y", "08", "0o17", "1e3", "123456e7", "22:30", "2027-01-31"]
    (file := tmp_path / "file").write_text(f"odd: [{', '.join(texts)}, 1.0, 017, no, ~]")
    for content in (read_mapping(file), *documents_of(file.read_text(), "dump")):
        assert repr(content["odd"]) == repr([*texts, 1.0, 15, False, None])


def test_a_chart_may_repeat_a_label_as_helm_allows():
    [obj] = parse_objects(HEAD + "spec: {app: one, app: two}", "the chart", exact=False)
    assert obj["spec"] == {"app": "two"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_and_any_line_end_read_like_plain_text(encoding):
    assert decode("\ufeffa: é\r\nb: 1\r".encode(encoding)) == "a: é\nb: 1\n"


def test_stray_bytes_do_not_stop_the_rest_from_being_read():
    assert decode(b"\0\0\0\0caf\xe9 ok") == "\0\0\0\0caf\ufffd ok"


def test_helm_values_are_read_as_helm_reads_them(tmp_path):
    (file := tmp_path / "values.yaml").write_text("tls: n\nlimit: 1e3\nat: 22:30")
    assert with_values(Helm(tmp_path), str(file)).values == {"tls": False, "limit": 1000, "at": "22:30"}


def test_an_existing_cluster_is_found_in_a_kubeconfig_that_was_appended_to(api, monkeypatch):
    text = yaml.safe_dump(json.loads(api.kubeconfig.read_text()) | {"current-context": "gone"})
    (file := api.folder / "appended-to").write_text(f"{text}current-context: local\n")
    monkeypatch.setenv("KUBECONFIG", str(file))
    for settings in (Settings(kubeconfig=str(file)), Settings(context="local")):
        assert ExistingProvider.configure(settings, {}, file)["context"] == "local"
