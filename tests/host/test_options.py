"""The values of options become settings."""

import pytest

from seatrial.host.options import parse_settings
from seatrial.model.errors import UsageError


def test_values_get_their_types_and_empty_ones_their_defaults():
    given = {"timeout_scale": "2.5", "crash_budget": "", "set": ["a=1"], "keep": True, "reports": None, "handler": "up"}
    settings = parse_settings(given | {"kubeconfig": "caf\udce9"})
    assert (settings.timeout_scale, settings.set, settings.keep) == (2.5, ("a=1",), True)
    assert (settings.crash_budget, settings.reports) == (600, "reports")
    assert settings.kubeconfig == "caf\udce9"  # a file name that is not UTF-8


@pytest.mark.parametrize("text", ["0", "-1", "nan", "inf", "fast"])
def test_a_number_is_finite_and_above_zero(text):
    with pytest.raises(UsageError, match=f"--seatrial-crash-budget takes a number above 0, not '{text}'"):
        parse_settings({"crash_budget": text})
