"""Names of images."""

import pytest

from seatrial import same_image

OLD, NEW = (f"@sha256:{digit * 64}" for digit in "01")


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("redis", "docker.io/library/redis:latest", True),
        ("redis:7", "redis:8", False),
        ("redis:7", f"redis:7{OLD}", True),
        (f"redis{OLD}", f"docker.io/library/redis{OLD}", True),
        (f"redis{OLD}", f"redis{NEW}", False),
        (f"redis:7{OLD}", f"redis:7{NEW}", False),
    ],
)
def test_whether_two_names_mean_one_image(one, other, is_same):
    assert same_image(one, other) == same_image(other, one) == is_same
