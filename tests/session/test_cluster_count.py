import pytest

from seatrial.model.errors import UsageError
from seatrial.model.settings import Settings
from seatrial.provision.providers.choice import provider_class
from seatrial.session.cluster_count import asked_count, fitting_count

GIB = 2**30


def asked(count, workers, provider="kind"):
    return asked_count(Settings(cluster_count=count), workers, provider_class(provider))


@pytest.mark.parametrize(
    ("count", "workers", "provider", "complaint"),
    [
        ("0", 2, "kind", "a number above 0, or auto"),
        ("two", 2, "kind", "a number above 0, or auto"),
        ("3", 2, "gke", "Pass -n 3 too"),
        ("2", 2, "existing", "an existing cluster is one cluster"),
    ],
)
def test_a_count_that_cannot_work_is_refused(count, workers, provider, complaint):
    with pytest.raises(UsageError, match=complaint):
        asked(count, workers, provider)


def test_auto_never_pays_for_a_second_cluster_in_the_cloud():
    assert (asked("auto", 4, "gke"), asked("2", 4, "gke"), asked("auto", 4)) == (1, 2, None)


@pytest.mark.parametrize(
    ("workers", "cores", "gib", "count"), [(4, 2, 24, 1), (4, 16, 13, 2), (3, 64, 64, 3), (2, 1, 2, 1)]
)
def test_auto_fits_the_engine(workers, cores, gib, count):
    assert fitting_count(None, workers, cores=cores, memory=gib * GIB) == count


@pytest.mark.parametrize(("cores", "gib"), [(2, 64), (16, 8)])
def test_more_clusters_than_fit_are_refused(cores, gib):
    assert fitting_count(2, 4, cores=cores, memory=gib * GIB) == 2
    with pytest.raises(UsageError, match=f"Docker has {cores} core.* and {gib}.0 GiB. Ask for at most 2"):
        fitting_count(3, 4, cores=cores, memory=gib * GIB)
