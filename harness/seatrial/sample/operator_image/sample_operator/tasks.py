"""Runs on the database's image, from its ConfigMap: once at bootstrap, and in Jobs. libpq reads the PG* variables."""

import hashlib
import hmac
import io
import os
import subprocess
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
import zipfile

import psycopg2


def s3(method: str, body: bytes = b"") -> bytes:
    """One request for the object at BACKUP_URL, under AWS's signature version 4."""
    url, now = urllib.parse.urlsplit(os.environ["BACKUP_URL"]), time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    digest, scope = hashlib.sha256(body).hexdigest(), f"{now[:8]}/us-east-1/s3/aws4_request"
    headers = {"host": url.netloc, "x-amz-content-sha256": digest, "x-amz-date": now}
    names, lines = ";".join(headers), [f"{name}:{value}" for name, value in headers.items()]
    request = hashlib.sha256("\n".join([method, url.path, "", *lines, "", names, digest]).encode()).hexdigest()
    key = f"AWS4{os.environ['AWS_SECRET_ACCESS_KEY']}".encode()
    for part in (*scope.split("/"), f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{request}"):
        key = hmac.digest(key, part.encode(), "sha256")
    signed = f"Credential={os.environ['AWS_ACCESS_KEY_ID']}/{scope}, SignedHeaders={names}, Signature={key.hex()}"
    headers |= {"authorization": f"AWS4-HMAC-SHA256 {signed}", "content-type": "application/octet-stream"}
    try:
        with urllib.request.urlopen(
            urllib.request.Request(url.geturl(), body or None, headers, method=method)
        ) as answer:
            return bytes(answer.read())
    except urllib.error.HTTPError as error:
        sys.exit(f"ERROR: {method} {url.geturl()}: {' '.join(error.read().decode().split())}")


def set_password(verb: str, server: str = "") -> None:
    with psycopg2.connect(server) as connection:
        statement = f"{verb} role postgres superuser login password %s"
        connection.cursor().execute(statement, [os.environ["CLIENT_PASSWORD"]])


def bootstrap(server: str) -> None:
    os.environ["PGOPTIONS"] = "-c synchronous_commit=local"  # there is no standby yet
    set_password("create", server)
    if "BACKUP_URL" in os.environ:
        restore(server)


def ask(server: str, statement: str) -> list[str]:
    connection = psycopg2.connect(server)
    connection.autocommit = True
    (cursor := connection.cursor()).execute(statement)
    return [row[0] for row in cursor] if cursor.description else []


def back_up() -> None:
    """Each database, and the names of the roles. The image has no psql, which pg_dumpall's script would need."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        roles = "select quote_ident(rolname) from pg_roles where not rolcanlogin and rolname !~ '^pg_'"
        archive.writestr("roles", "\n".join(ask("", roles)))
        for name in ask("", "select datname from pg_database where not datistemplate"):
            archive.writestr(f"{name}.dump", subprocess.check_output(["pg_dump", "--format=custom", name]))
    s3("PUT", content.getvalue())


def restore(server: str) -> None:
    with zipfile.ZipFile(io.BytesIO(s3("GET"))) as archive:
        for role in archive.read("roles").decode().splitlines():
            ask(server, f"create role {role}")
        for name in archive.namelist()[1:]:
            options = ["--exit-on-error", f"--dbname={server}", *["--create"] * (name != "postgres.dump")]
            subprocess.run(["pg_restore", *options], input=archive.read(name), check=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["bootstrap", server]:
            bootstrap(server)
        case ["password"]:
            set_password("alter")
        case ["backup"]:
            back_up()
