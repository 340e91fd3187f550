"""One base image for every test that builds sandbox/Dockerfile."""

import pytest

from judge.execution.image import compute_purpose_label
from judge.execution.packages import find_packages
from tests.engine import build_base_image, remove_images_by_purpose


@pytest.fixture(scope="session")
def base_image(private_cache):
    """Also contains an `image_only` module and an installed judge with a reference solution."""
    site_directory = find_packages([]).directories[0]
    files = {
        f"{site_directory}/image_only.py": "SEVEN = 7",
        f"{site_directory}/judge/__init__.py": "",
        f"{site_directory}/challenges/reference.py": "",
    }
    with build_base_image(["numpy", "pyseccomp", "pip"], files) as image_name:
        yield image_name
        remove_images_by_purpose(compute_purpose_label(image_name))
        remove_images_by_purpose(image_name)  # the label that simulated_host.py sets
