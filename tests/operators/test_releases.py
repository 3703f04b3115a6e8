"""What the profiles ask of the operators' public releases."""

import re

import pytest

from seatrial import CloudNativePG, KubeBlocks, TiDB
from seatrial.profile.profile import example_spec
from seatrial.scenarios.backup_source import has_begun
from seatrial.scenarios.versions import numbers_in


def test_cloudnativepgs_images_are_of_a_kind_that_is_still_built_and_holds_barman():
    profile = CloudNativePG()
    for version in profile.versions:
        [image], [number] = profile.images(version), numbers_in(version, profile.versions)
        assert re.fullmatch(r"17\.\d+", number)
        assert image == f"ghcr.io/cloudnative-pg/postgresql:{number}-system-trixie"


def test_another_kubeblocks_keeps_the_addon_that_offers_the_profiles_versions():
    charts = KubeBlocks(release="1.0.1").install()[1:]
    assert [(chart.chart, chart.version) for chart in charts] == [("kubeblocks", "1.0.1"), ("mysql", "1.0.2")]


def test_kubeblocks_bad_setting_is_none_that_its_addon_holds_immutable():
    immutable = (
        r"innodb_(data_|temp_data|page_size|force|read_only|log_group)|\w*dir$|port$|log.bin|gtid_mode|init_file"
    )
    assert not re.match(immutable, KubeBlocks.setting_to_break[0])


def test_a_tikv_has_more_room_than_the_8_gib_below_which_pd_may_call_it_full():
    size = TiDB().resource(example_spec(TiDB()))["spec"]["tikv"]["requests"]["storage"]
    assert int(size.removesuffix("Gi")) > 8


@pytest.mark.parametrize(("phase", "expected"), [("Scheduled", False), ("Prepare", False), ("Running", True)])
def test_a_backup_of_tidb_is_not_under_way_before_br_runs(phase, expected):
    assert bool(has_begun({"status": {"phase": phase}})) == expected
