"""Every place where we know a secret to stand. `§` marks it, and each gets a secret of its own."""

import base64
import json
import re
import string
import textwrap

from tests.support.objects import config_map, pod, secret

LINES = [
    "+ mysqladmin ping -h db -uroot -p§",
    "+ mariadb-dump -uroot -p'§ §' shop",
    "mysqladmin -u root password §",
    'Liveness probe failed: command "redis-cli -h db -a § ping" timed out',
    "exec [valkey-cli --no-auth-warning -a § ping]",
    "running ['redis-cli', '-a', '§', 'ping']",
    '{"command":["mysql","-uroot","-p§"]}',
    "redis-cli --user alice --pass § ping",
    "redis-cli -h db AUTH alice §",
    '1.5 [0 10.0.0.1:4] "AUTH" "§"',
    "curl -fsS -u alice:§ http://db/health",
    "curl -su 'alice:§' http://db/health",
    "etcdctl --user=root:§ endpoint health",
    "mongosh -u alice -p § --eval ping",
    "sshpass -p § ssh db",
    "sqlcmd -S db -U sa -P §",
    "ldapsearch -D cn=admin -w §",
    "rabbitmqctl add_user alice §",
    "backup --secret-key § --bucket b",
    "backup --storage-key=§",
    "curl -H 'Authorization: Basic §' http://db",
    "headers: map[Accept:[*/*] Authorization:[Bearer §]]",
    "Authorization: Token §",
    "X-Api-Key: §",
    "Cookie: session=§; other=§",
    "SET PASSWORD FOR alice = '§'",
    "SET PASSWORD FOR 'alice'@'%' = PASSWORD('§');",
    "set password='§'",
    "STATEMENT:  ALTER ROLE alice PASSWORD E'§\\'§'",
    "CREATE ROLE alice ENCRYPTED PASSWORD '§''§' LOGIN",
    "ALTER ROLE alice PASSWORD $x$§$x$",
    "ALTER USER alice IDENTIFIED WITH caching_sha2_password BY '§' REPLACE '§'",
    "CREATE USER alice IDENTIFIED WITH 'mysql_native_password' AS '§'",
    "CHANGE MASTER TO MASTER_USER='repl', MASTER_PASSWORD='§'",
    "ACL SETUSER alice on >§ <§ ~* +@all",
    '"ACL" "SETUSER" "alice" ">§"',
    "user default on >§ ~* &* +@all",
    "sentinel auth-pass main §",
    'db.createUser({user: "alice", pwd: "§"})',
    'db.auth("alice", "§")',
    '"alice" "§"',
    "db:5432:shop:alice:§",
    "machine db login alice password §",
    "GET https://b.example/o?X-Amz-Credential=§&X-Amz-Signature=§&X-Amz-Expires=60",
    "GET https://a.example/c?sv=2024&sig=§%3D",
    "cloning https://§§@git.example/repo",
    "DefaultEndpointsProtocol=https;AccountName=a;AccountKey=§==;EndpointSuffix=x",
    "password=ab,§ sslmode=off",
    "password=§;§)§&§",
    "AZURE_STORAGE_KEY=§",
    "export AWS_SECRET_ACCESS_KEY='§'",
    "  password: correct § horse §",
    "ldap.bindPassword = §",
    '{"password":"§\\"§"}',
    '{"msg":"spec","passwords":{"root":"§"}}',
    '{"name":"DB_PASSWORD","value":"§"}',
    "EnvVar{Name:DB_PASSWORD,Value:§,ValueFrom:nil,}",
    "password: |\n  §\n  §",
    "- name: DB_PASSWORD\n  value: §",
]

CONTAINERS = [
    {"readinessProbe": {"exec": {"command": ["mysqladmin", "ping", "-p§ §"]}}},
    {"livenessProbe": {"exec": {"command": ["sh", "-c", "redis-cli -a § ping"]}}},
    {"startupProbe": {"exec": {"command": ["redis-cli", "-a", "§ §", "ping"]}}},
    {"lifecycle": {"preStop": {"exec": {"command": ["curl", "-u", "alice:§ §", "http://db"]}}}},
    {"livenessProbe": {"httpGet": {"port": 80, "httpHeaders": [{"name": "Authorization", "value": "Basic §"}]}}},
    {"command": ["redis-cli"], "args": ["-a", "§"]},
    {"image": "example.com/mysql:8", "args": ["-uroot", "-p§"]},
    {"args": ["--password=§, §", "--api-key", "§", "-token", "§"]},
    {"args": ["--user", "alice", "on", ">§"]},
    *(
        {"env": [{"name": name, "value": "§"}]}
        for name in ("AZURE_STORAGE_KEY", "MYSQL_PWD", "REDISCLI_AUTH", "JWT_SECRET", "AWS_ACCESS_KEY_ID", "DB_PASS")
    ),
]

SPECS = [
    {"passwords": {"root": "§", "user": "§"}},
    {"passwords": ["§", "§"]},
    {"passwords": [{"name": "root", "value": "§"}]},
    {"rootPassword": {"value": "§"}},
    {"apiKey": {"value": "§"}},
    {"credentials": {"username": "alice", "root": "§"}},
    {"s3": {"accessKey": "§", "secretKey": "§"}},
    {"tls": {"tls.key": "§"}},
    {"oidc": {"clientSecret": "§"}},
    {"parameters": [{"key": "admin_password", "value": "§"}]},
    {"extra": [secret("inner", anything="§")]},
    {"config": "users:\n  passwords:\n    root: §\n"},
    {"initSql": ["CREATE DATABASE shop", "SET PASSWORD FOR alice = '§'"]},
]

CONFIGS = [
    {"userlist.txt": '"alice" "§"\n"bob" "§"\n'},
    {"pgbouncer.ini": '[users]\n"alice" "§"\n'},
    {"my.cnf": "[client]\nuser=alice\npassword=§\n"},
    {"users.acl": "user alice on >§ +@all\n"},
    {"DB_PASSWORD": "§"},
    {"pod.yaml": "env:\n- name: DB_PASSWORD\n  value: §\n"},
]

SECRETS = [
    {"config.yaml": "host: db\npassword: §\nlicence: §\nnested:\n  other: '§'\n§\n"},
    {"config.json": '{"password": "§", "other": "§"}'},
    {"my.cnf": "[client]\npassword=§\nother = §\n"},
    {"dsn": "host=db user=alice password=§ other=§"},
    {"anything": "§"},
]
"""The log prints each of their secrets bare."""


class Planter:
    def __init__(self, random):
        self._random = random
        self.secrets = {}
        """Where each was planted."""

    def fill(self, template, alphabet=string.ascii_letters + string.digits):
        def new(_):
            made = self._random.choice(string.ascii_letters) + "".join(self._random.choices(alphabet, k=15))
            self.secrets[made] = template
            return made

        return json.loads(re.sub("§", new, json.dumps(template, ensure_ascii=False)))

    def private_key(self):
        """Its lines, of which the last one is short."""
        lines = textwrap.wrap(
            base64.b64encode(self._random.randbytes(48 * 4 + self._random.randint(9, 27))).decode(), 64
        )
        self.secrets |= dict.fromkeys(lines, "a private key")
        return ["-----BEGIN PRIVATE KEY-----", *lines, "-----END PRIVATE KEY-----"]

    def everything(self):
        """Objects, of which the pods are never scheduled, and the lines of a log."""
        held = [secret(f"planted-{number}", **self.fill(values)) for number, values in enumerate(SECRETS)]
        lines = [f"it read {value}" for value in self.secrets]
        lines += [line for template in LINES for line in self.fill(template).split("\n")]
        lines += [*self.private_key(), *(json.dumps({"level": "info", "msg": line}) for line in self.private_key())]
        containers = [{"name": f"c{n}", "image": "db:1"} | self.fill(each) for n, each in enumerate(CONTAINERS)]
        encoded_key = base64.b64encode("\n".join(self.private_key()).encode()).decode()
        number = self._random.randrange(10**11, 10**12)
        self.secrets |= {encoded_key[40:-40]: "a key in base64", str(number): "a number"}
        parts = [*map(self.fill, SPECS), {"adminPassword": number, "bundle": encoded_key}]
        widget = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "planted"}}
        maps = [config_map(f"planted-{number}", **self.fill(data)) for number, data in enumerate(CONFIGS)]
        return [*held, *maps, pod("planted", containers=containers), widget | {"spec": {"parts": parts}}], lines

    def leaks(self, text, piece=10):
        shown = {text[start : start + piece] for start in range(len(text))}
        return [
            place
            for value, place in self.secrets.items()
            for form in (value, base64.b64encode(value.encode()).decode())
            if any(form[start : start + piece] in shown for start in range(len(form) - piece + 1))
        ]
