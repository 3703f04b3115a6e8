import signal

import pytest

from proofs.runs import kept_cluster


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "brief: takes about two minutes on the kept cluster; `make proof-share` draws it"
    )
    # A shell starts its background jobs with SIGINT ignored, and the runs that we interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def kept():
    with kept_cluster() as provider:
        yield provider
