"""What a user may get wrong ends the run at collection, with the cause and the fix. What is right does not."""

import dataclasses

import pytest

import seatrial.plugin.session
from seatrial import Promises

LOADED_ONCE = [getattr(seatrial, name) for name in seatrial.__all__]
"""pytester unloads whatever one of its runs imports."""

SUITE = """
import datetime, os, pytest
from pathlib import Path
from seatrial import *

KIND, HERE = Kind("example.com/v1", "Db"), Path(__file__).parent
LOGIN = dict(protocol="mysql", service="db", port=3306)

def rule(snapshot): return []

class Bare(Profile):
    kind, operator_namespace, versions, image = KIND, "ops", ("1", "2"), "db:{{version}}"

    def install(self): return [Installed()]
    def member_labels(self, name): return {{"app": name}}
    def connection(self, name): return Connection(**LOGIN)
    def resource(self, spec):
        content = {{"image": spec.image, "replicas": spec.replicas}}
        return {{"apiVersion": "example.com/v1", "kind": "Db", "metadata": {{"name": spec.name}}, "spec": content}}

class Acme(Bare, {capability}):
    {profile}

profile = {made}

class TestIt({bases}):
    {tests}

{marker}
def test_own(database): pass
"""
PLAIN = {"capability": "", "profile": "pass", "made": "Acme()", "bases": "Essentials", "tests": "pass", "marker": ""}
WRITE, READ = "def write(target, number): pass\n", "def read_all(target): return []\n"


def profile(text, capability=""):
    return {"profile": text, "capability": capability}


def promises(arguments):
    return profile(f"promises = Promises({arguments})")


def connection(arguments):
    return profile(f"def connection(self, name): return Connection(**LOGIN | dict({arguments}))")


def install(parts):
    return profile(f"def install(self): return {parts}")


def client(text, arguments=""):
    return connection(f"protocol=HERE / 'client.py', {arguments}") | {"files": {"client.py": text}}


def marker(text):
    return {"marker": f"@pytest.mark.{text}"}


def option(text, bases="Essentials", **more):
    return {"options": [f"--seatrial-{text}"], "bases": bases, **more}


def ini(text):
    return {"files": {"pytest.ini": f"[pytest]\n{text}"}}


def by_option(module):
    return option("profile=theirs:Theirs", made="None", files={"theirs.py": module})


MISTAKES = [
    (promises("durable=None"), "test_it.py:20: Acme.promises.durable must be True or False, not None."),
    (promises("durable='false'"), "durable must be True or False, not 'false'."),
    (promises("failover=0"), "failover must be True or False, not 0."),
    (promises("loss_window='10'"), "loss_window must be a number of at least 0, not '10'."),
    (promises("upgrade_pause=-1"), "upgrade_pause must be a number of at least 0, not -1."),
    (promises("upgrade_pause=None"), "upgrade_pause must be a number of at least 0, not None."),
    (promises("upgrade_pause=float('nan')"), "upgrade_pause must be a number of at least 0, not nan."),
    (promises("api_outage_pause=False"), "api_outage_pause must be a number of at least 0, or None, not False."),
    (promises("switchover_pause=datetime.timedelta(seconds=5)"), "switchover_pause must be a number"),
    (profile("promises = Promises"), "Acme.promises must be Promises(...), not the class Promises."),
    (profile("promises = {'durable': False}"), "Acme.promises must be Promises(...), not {'durable': False}."),
    (profile("promises = Promises(),"), "Acme.promises must be Promises(...), not this tuple."),
    (profile("durable = False"), "Nothing uses Acme.durable. Write promises = Promises(durable=False) in the profile."),
    (profile("upgrade_pause = 120"), "Write promises = Promises(upgrade_pause=120)"),
    (profile("rules = rule"), "Acme.rules must be a list, each item a function of (snapshot), not the function rule."),
    (profile("rules = ['rule']"), "Acme.rules must be a list, each item a function of (snapshot), not ['rule']."),
    (profile("rules = [lambda self, snapshot: []]"), "each item a function of (snapshot)"),
    (profile("related_kinds = KIND"), "Acme.related_kinds must be a list, each item Kind("),
    (profile("related_kinds = ['Backup']"), "Acme.related_kinds must be a list, each item Kind("),
    (profile("related_kinds = [('example.com/v1', 'Backup')]"), "Acme.related_kinds must be a list, each item Kind("),
    (profile("related_kinds = [Kind('Backup', 'example.com/v1')]"), 'each item Kind("example.com/v1", "MyDatabase")'),
    (profile("related_kinds = [Kind('example.com', 'Backup')]"), 'each item Kind("example.com/v1", "MyDatabase")'),
    (profile("kind = 'Db'"), """Acme.kind must be Kind("example.com/v1", "MyDatabase"), not 'Db'."""),
    (profile("operator_namespace = ''"), "Acme.operator_namespace must be the name of a namespace"),
    (profile("operator_namespace = 'Acme_System'"), "Acme.operator_namespace must be the name of a namespace"),
    (profile("operator_labels = 'app=operator'"), "Acme.operator_labels must be a dict of labels"),
    (profile("operator_labels = {'control-plane': True}"), "Acme.operator_labels must be a dict of labels"),
    (profile("operator_labels = {'app=operator': ''}"), "Acme.operator_labels must be a dict of labels"),
    (profile("versions = (17.5, 17.6)"), "Acme.versions must be one or two different strings"),
    (profile("versions = ('17')"), "Acme.versions must be one or two different strings"),
    (profile("versions = {'1', '2'}"), "Acme.versions must be one or two different strings"),
    (profile("versions = ('1', '2', '3')"), "Acme.versions must be one or two different strings"),
    (profile("def versions(self): return ('1', '2')"), "not the function versions."),
    (profile("versions = ('1', '2 beta')"), """Acme.images() must be a list, each item an image's name"""),
    (profile("image = None"), "Acme.image must be an image's name, with {version} in it, not None."),
    (profile("image = 'db:{tag}'"), "Acme.image must be an image's name, with {version} in it, not 'db:{tag}'."),
    (profile("replicas = '3'"), "Acme.replicas must be a whole number of at least 1, not '3'."),
    (profile("replicas = True"), "Acme.replicas must be a whole number of at least 1, not True."),
    (profile("replicas = 0"), "Acme.replicas must be a whole number of at least 1, not 0."),
    (profile("scalable = 'no'"), "Acme.scalable must be True or False, not 'no'."),
    (profile("scale_by = 0"), "Acme.scale_by must be a whole number other than 0, not 0."),
    (profile("scale_by = -3"), "Acme.scale_by must leave at least 1 of the 3 members, not be -3."),
    (profile("excluded_fields = 'spec.backup'"), "Acme.excluded_fields must be a list, each item a field"),
    (profile("excluded_fields = ['backup']"), """each item a field, such as "spec.backup", not ['backup']."""),
    (profile("field_values = {'spec.zone': 'UTC'}"), "and each value a list, not {'spec.zone': 'UTC'}."),
    (profile("@property\n    def image(self): return os.environ['NO_IMAGE']"), "test_it.py:22: Acme raised KeyError("),
    (profile("def __init__(self, size): pass") | {"made": "Acme"}, "Acme raised TypeError("),
    ({"made": "TiDB(pd_only='false')"}, "TiDB.pd_only must be True or False, not 'false'."),
    ({"made": "CloudNativePG(release=1.30)"}, "CloudNativePG.release must be a string, not 1.3."),
    (profile("setting_to_reload = ('work_mem', 7)", "Settings"), "must be (a string, a string), or None, not ('work"),
    (profile("setting_to_reload = {'work_mem': '7MB'}", "Settings"), "Acme.setting_to_reload must be (a string, a"),
    (profile("recovery_precision = '1s'", "PointInTimeRecovery"), "Acme.recovery_precision must be a number"),
    (profile("chooses_successor = None", "Switchover"), "Acme.chooses_successor must be True or False, not None."),
    (profile("def components(self): return ['proxy']", "Components"), "Acme.components() must be a dict, each key"),
    (profile("def tls_authority(self, name): return name", "Tls"), "Acme.tls_authority() must be SecretKey(...)"),
    (profile("def with_tls(self, name): pass", "Tls"), "Acme.with_tls() must be a dict, not None."),
    (profile("def force(self): pass"), "test_it.py:21: Acme.force cannot be called. Write def force(self, database)."),
    (profile("async def force(self, database): pass"), "Write def force(self, database)."),
    (profile("def sabotage(self, database): yield"), "Write def sabotage(self, database)."),
    (profile("primary = 'status.primary'"), "Acme.primary cannot be called. Write def primary(self, state)."),
    (profile("def services(self, spec): return spec.name"), "Acme.services() must be a list, each item a Service's"),
    (profile("def member_count(self, spec): spec.replicas"), "Acme.member_count() must be a whole number of at"),
    (profile("def images(self, version): return f'db:{version}'"), "Acme.images() must be a list, each item"),
    (profile("def member_labels(self, name): return f'app={name}'"), "Acme.member_labels() must be a dict of labels"),
    (profile("def member_labels(self, name): return {}"), "Acme.member_labels() must give at least one label"),
    (profile("def resource(self, spec): return 'kind: Db'"), "Acme.resource() must be a dict, or a list"),
    (profile("def resource(self, spec): return super().resource(spec) | {'spec': {'zones': {'a'}}}"), "type set"),
    (profile("def previous_install(self): return Installed()"), "Acme.previous_install() must be a list, each item"),
    (profile("def connection(self, name): return LOGIN"), "Acme.connection() must be Connection(...), not {"),
    (connection("port='3306'"), "test_it.py:21: Acme.connection().port must be a port, from 1 to 65535, not '3306'."),
    (connection("port=0"), "port must be a port, from 1 to 65535, not 0."),
    (connection("service='db:3306'"), "service must be a Service's name, not 'db:3306'."),
    (connection("service='{name}-rw'"), "service must be a Service's name, not '{name}-rw'."),
    (
        connection("protocol='postgresql'"),
        """must be "postgres", "mysql", "redis", "etcd", "mongodb", or a Path, not 'postg""",
    ),
    (connection("protocol='client.py'"), "or a Path, not 'client.py'."),
    (connection("protocol=HERE / 'absent.py'"), "absent.py: No such file or directory."),
    (connection("user=None"), "user must be a string, or SecretKey(...), not None."),
    (connection("password=('db', 'password')"), "password must be a string, or SecretKey(...), not this tuple."),
    (connection("password=123456"), "password must be a string, or SecretKey(...), not this int."),
    (connection("password=SecretKey('db', None)"), "Acme.connection().password.key must be a string"),
    (connection("database=0"), "Acme.connection().database must be a string, not 0."),
    (connection("labels=['client']"), "Acme.connection().labels must be a dict of labels"),
    (connection("image='https://example.com/client'"), "Acme.connection().image must be an image's name"),
    (install("Helm('acme')"), "Acme.install() must be a list, each item Helm(...), Manifests(...), Kustomize(...)"),
    (install("['operator.yaml']"), "Acme.install() must be a list, each item Helm(...)"),
    (install("[Installed]"), "Acme.install() must be a list, each item Helm(...)"),
    (install("[]"), "Acme.install() must give at least one part"),
    (install("[Helm('acme', version=1.10)]"), "Acme.install()[0].version must be a string, not 1.1."),
    (install("[Helm('acme', values='values.yaml')]"), "Acme.install()[0].values must be a dict, not 'values.yaml'."),
    (install("[Helm('acme', api_versions='cert-manager.io/v1')]"), "api_versions must be a list, each item a string"),
    (install("[Helm('acme', {'debug': True})]"), "Acme.install()[0].repository must be a string"),
    (install("[Manifests(HERE, HERE)]"), "Acme.install()[0].name must be a string"),
    (install("[Manifests({'kind': 'Namespace'})]"), "Acme.install()[0].sources must be a string, a Path, or a list"),
    (install("[Manifests(HERE.glob('*.yaml'))]"), "Acme.install()[0].sources must be a string, a Path, or a list"),
    (install("[Kustomize([HERE])]"), "Acme.install()[0].folder must be a string, or a Path"),
    (install("[Helm('a'), Helm('b')]"), 'two parts of one name: give each a name="..."'),
    (
        client("def write(number): pass\n" + READ),
        "client.py:1: write cannot be called. Write def write(target, number)",
    ),
    (client("def write(target, number, value): pass\n" + READ), "Write def write(target, number)."),
    (client("def write(number, target): pass\n" + READ), "Write def write(target, number)."),
    (client("def write(target, *, number): pass\n" + READ), "Write def write(target, number)."),
    (client("async " + WRITE + READ), "Write def write(target, number)."),
    (client("def write(target, number): yield\n" + READ), "Write def write(target, number)."),
    (
        client(WRITE + "def read_all(): return []"),
        "client.py:2: read_all cannot be called. Write def read_all(target).",
    ),
    (client(WRITE + "def read_all(target): list(target)"), "client.py:2: read_all returns nothing. Return list[int]."),
    (client(WRITE + READ + "def query(target): return []"), "Write def query(target, statement)."),
    (client(WRITE + READ + "def identfy(target): return '', True"), "Nothing uses identfy. Did you mean identify?"),
    (client(f"class Client:\n  {WRITE}  {READ}"), "client.py needs a function read_all(target), outside any class."),
    (client(WRITE + "def read_all(target) return []"), "client.py:2: expected ':'"),
    (client("import pymongo\n" + WRITE + READ), "client.py:1: the client's pod has no module pymongo. Set the Conn"),
    (client("from . import shared\n" + WRITE + READ, "image='mine'"), "client.py:1: a client file is sent to its pod"),
    ({"bases": "Resilience, Backups"}, "TestIt extends Backups, which is a base class for its profile. Move it there."),
    ({"tests": "promises = Promises(durable=False)"}, "Nothing uses TestIt.promises. Set it in the profile."),
    ({"tests": "replicas = 5"}, "test_it.py:25: Nothing uses TestIt.replicas. Set it in the profile."),
    ({"tests": "durable = False"}, "Nothing uses TestIt.durable. Write promises = Promises(durable=False) in the"),
    ({"tests": "profile = Acme(),"}, "TestIt.profile must be Profile(...), not (<"),
    ({"tests": "profile = 'acme:Acme'"}, "TestIt.profile must be Profile(...), not 'acme:Acme'."),
    ({"bases": "Lifecycle", "tests": "operations = {'tune': lambda: 1}"}, "each value a function of (database)"),
    ({"bases": "Lifecycle", "tests": "operations = [rule]"}, "TestIt.operations must be a dict, each key a string"),
    (
        marker("disruptive(alnoe=False)"),
        "test_own: the marker disruptive(alnoe=False) is wrong. Write disruptive(alone",
    ),
    (marker("disruptive(False)"), "the marker disruptive(False) is wrong. Write disruptive(alone=..., lane=...)."),
    (marker("disruptive(alone='no')"), "test_own: disruptive's alone must be True or False, not 'no'."),
    (marker("disruptve"), "test_own: there is no marker disruptve. Did you mean disruptive?"),
    (marker("seatrial_need('force')"), "Did you mean seatrial_needs?"),
    (marker("seatrial_needs(['force'])"), "seatrial_needs's capabilities must be"),
    (marker("seatrial_needs(capability='force')"), "is wrong. Write seatrial_needs(*capabilities)."),
    (marker("seatrial_needs('force, primary')"), "There is no capability 'force, primary'. There are: backups, change"),
    (option("replay=kill-primary"), "it must begin with 'faults:' or 'changes:' or 'settings:' or 'related:' or"),
    (option("replay=texts:spec.note=dot", "Searches"), "The texts are space, quote, backslash,"),
    (option("replay=settings:work_mem=8", "Searches"), "is not a JSON object of names and texts"),
    (option("replay=related:User:create,dlete", "Searches"), "The moves are create, copy, change, delete,"),
    (option("replay=faults:kill-primry", "Searches"), "there is no step 'kill-primry'. Did you mean kill-primary"),
    (option("replay=faults:scale+3s", "Searches"), "write whole seconds after the +"),
    (option("replay=faults:kill-primary", "Searches"), "kill-primary cannot be played, for the profile Acme has no"),
    (option("replay=changes:{spec.debug:true}", "Searches"), "is not a JSON object of fields and values"),
    ({"options": ["--seatrial-replay=faults:scale", "-kTestIt"]}, "--seatrial-replay is for a search, and none is"),
    (option("crash-point=statefulsets/db", "Lifecycle"), "write OPERATION:WRITE, as the failure printed it."),
    (option("crash-point=scael:create:pods/db-0", "Lifecycle"), "a name begins with one of create, delete, scale,"),
    ({"options": ["--seatrial-crash-point=scale:create:pods/a", "-kTestIt"]}, "is for test_crash_points, which is not"),
    (option("set=promises.loss_window=-5"), "Acme.promises.loss_window must be a number of at least 0, not -5.0."),
    (option("set=kind=Db"), "write NAME=VALUE"),
    (option("versions=1,"), "Acme.versions must be one or two different strings"),
    (option("source=previous=absent.yaml"), "absent.yaml. Name a chart, a manifest"),
    (option("registry=https://example.com/ci"), "--seatrial-registry takes the start of an image's name, such as"),
    (option("node-image=kindest/node v1.34.0"), "--seatrial-node-image takes an image's name, not 'kindest/node v1"),
    (option("crash-at-once=1.5"), "--seatrial-crash-at-once takes a whole number above 0, not '1.5'."),
    (ini("seatrial_keep = maybe"), "pytest.ini: seatrial_keep: invalid truth value 'maybe'. Write true or false."),
    (ini("seatrial_strict_skips = always"), "seatrial_strict_skips: invalid truth value 'always'"),
    (by_option("import os\nos.environ['NO_TAG']"), "theirs.py:2: --seatrial-profile=theirs:Theirs raised KeyError("),
    (by_option("import no_such_module"), "theirs.py:1: --seatrial-profile=theirs:Theirs raised ModuleNotFoundError("),
    (by_option("\nclass Theirs(:"), "theirs.py:2: --seatrial-profile=theirs:Theirs raised SyntaxError("),
    (by_option("raise SystemExit('set TAG')"), "theirs.py:1: --seatrial-profile=theirs:Theirs raised SystemExit("),
    (by_option("Ours = 1"), "has no attribute 'Theirs'. Write module:Name."),
]
RIGHT = [
    promises("upgrade_pause=float('inf'), loss_window=0, api_outage_pause=None"),
    profile("durable = False\n    promises = Promises(durable=durable)"),
    profile("failover = 'manual'\n    def force(self, database): database.annotate('a', self.failover)"),
    profile("def failover(self, database): pass"),
    profile("versions, related_kinds, rules, scale_by = ['1'], [Kind('acid.zalan.do/v1', 'postgresql')], [rule], -1"),
    profile("size: int = None\n    @property\n    def replicas(self): return 5"),
    profile("def previous_install(self): raise Unsupported('only at night')"),
    profile("@staticmethod\n    def services(spec, more=()): return ('a', 'b.ops.svc')"),
    connection("user=SecretKey('db', 'user'), labels={'example.com/client': ''}"),
    client("import json, os.path\ndef write(*given): pass\ndef read_all(t, limit=0): yield 1\ndef connect(a, b): pass"),
    client("import pymongo\n" + WRITE + READ, "image='example.com/mine:1'"),
    client(f"try: import fast\nexcept ImportError: pass\nif True:\n  @fast.retry\n  def write(a, b, c): pass\n{READ}"),
    {"tests": "replicas = 5\n    def test_more(self, database): database(replicas=self.replicas)"},
    {"tests": "versions = ['1']\n    @pytest.mark.parametrize('v', versions)\n    def test_v(self, cluster, v): 1"},
    {"tests": "profile = Acme"},
    marker("disruptive(alone=False)"),
    marker("upgrade('a marker of their own, with the same name')"),
    option("replay=faults:scale+3/upgrade", "Searches"),
    option("replay=faults:scale"),  # a test of their own may call the search
    option("crash-point=scale:update:statefulsets/db:spec.replicas", "Lifecycle"),
    option("registry=localhost:5000/"),
]


@pytest.fixture
def collect(pytester, home, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # for speed, as are the options

    def collect(case):
        pytester.makepyfile(test_it=SUITE.format(**PLAIN | case))
        for name, text in case.get("files", {}).items():
            (pytester.path / name).write_text(text)
        plugins = ("-pseatrial.plugin", "-pno:unraisableexception", "-pno:cacheprovider", "--assert=plain")
        result = pytester.runpytest_inprocess("--collect-only", *plugins, *case.get("options", ()))
        assert not (home / "state").exists()
        return result

    return collect


def name_of(case):
    return " ".join(str(value) for value in case.values() if value)[-70:] if isinstance(case, dict) else ""


@pytest.mark.parametrize(("case", "said"), MISTAKES, ids=name_of)
def test_a_mistake_ends_the_run_with_its_cause_and_its_fix(collect, case, said):
    result = collect(case)
    assert result.ret == pytest.ExitCode.USAGE_ERROR, f"ended with {result.ret!r}"
    errors = result.stderr.str()
    assert said in errors


@pytest.mark.parametrize("case", RIGHT, ids=name_of)
def test_what_only_looks_like_a_mistake_is_accepted(collect, case):
    assert collect(case).ret == pytest.ExitCode.OK


def test_every_promise_is_checked_and_all_mistakes_are_named_at_once(collect):
    names = [field.name for field in dataclasses.fields(Promises)]
    said = collect(promises(", ".join(f"{name}=-1" for name in names))).stderr.str()
    assert [name for name in names if f"Acme.promises.{name} must be " not in said] == []


def test_a_profile_module_that_raises_is_one_line_for_the_command_too(seatrial, pytester):
    pytester.makepyfile(theirs="import os\nos.environ['NO_TAG']")
    said = f"seatrial: {pytester.path}/theirs.py:2: --profile=theirs:Theirs raised KeyError('NO_TAG').\n"
    assert seatrial("up", "--profile=theirs:Theirs") == (2, "", said)
