"""For the tests of `seatrial init`."""

import pytest

from tests.cli.projects import OPERATOR, widget, write
from tests.support.objects import WIDGETS


@pytest.fixture
def project(pytester):
    write("crd.yaml", WIDGETS)
    write("example.yaml", widget(replicas=2, image="example.com/postgres:16.1"))
    write("operator.yaml", OPERATOR)


@pytest.fixture
def collected(pytester):
    def collect():
        items, run = pytester.inline_genitems("e2e", "--strict-markers", "-p", "no:cacheprovider")
        assert run.ret == 0
        return items

    return collect
