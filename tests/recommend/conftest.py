import subprocess
import sys

import pytest

from footfall.recommend.recommender import Recommender


@pytest.fixture(scope="session")
def recommender(demo):
    return Recommender(demo.store)


@pytest.fixture(scope="session")
def server(demo):
    """The address of `footfall serve` on the demo's store."""
    command = [sys.executable, "-m", "footfall", "serve", "--store", demo.store, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[2].rstrip(".")
        finally:
            process.terminate()
