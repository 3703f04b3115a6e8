import contextlib
import os
import tempfile

import pytest
from docker.models.containers import Container

from tests.support.docker_engine import DockerEngine


@pytest.fixture
def engine(tmp_path, monkeypatch):
    """The user's engine. It has no image and no network."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "config.json").write_text("{}")
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    with contextlib.closing(DockerEngine(tmp_path / "bin", tempfile.gettempdir())) as stand_in:
        monkeypatch.setenv("DOCKER_HOST", stand_in.address["DOCKER_HOST"])
        monkeypatch.setattr(
            Container, "exec_run", lambda container, command: stand_in.exec_run(container.name, command)
        )
        yield stand_in
