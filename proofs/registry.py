"""A real container registry, Debian's, inside a private engine's network."""

import contextlib
import subprocess

from tests.support.needs import eventually

PORT = 5000


@contextlib.contextmanager
def registry_beside(private_engine, folder):
    folder.mkdir()
    subprocess.run(["apt-get", "update", "-qq"], check=False)
    subprocess.run(["apt-get", "download", "-qq", "docker-registry"], cwd=folder, check=True)
    subprocess.run(["dpkg", "--extract", next(folder.glob("*.deb")), folder], check=True)
    storage = f"{{filesystem: {{rootdirectory: {folder}/data}}}}"
    (folder / "config.yaml").write_text(f"version: 0.1\nstorage: {storage}\nhttp: {{addr: ':{PORT}'}}\n")
    enter = ["nsenter", f"--net=/proc/{private_engine.daemon().pid}/ns/net"]
    log = folder / "log"
    with log.open("w") as output:
        server = subprocess.Popen(
            [*enter, folder / "usr/bin/docker-registry", "serve", folder / "config.yaml"], stdout=output, stderr=output
        )
    try:
        eventually(lambda: "listening on" in log.read_text())
        yield log
    finally:
        server.kill()
        server.wait()
