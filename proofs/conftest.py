import pytest

from proofs.runs import kept_cluster


@pytest.fixture(scope="session")
def kept():
    with kept_cluster() as provider:
        yield provider
