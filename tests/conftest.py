import itertools
import shutil

import pytest
from hypothesis import HealthCheck, settings

import footfall
from footfall.cli import main
from footfall.demo import write_demo

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write(tmp_path):
    """Write lines, text or bytes to a new file."""
    numbers = itertools.count()

    def write(content, name=None):
        path = tmp_path / (name or f"access-{next(numbers)}.log")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else "".join(content).encode())
        return path

    return write


@pytest.fixture
def ingest(tmp_path, write):
    """Read one log into a new store."""
    numbers = itertools.count()
    return lambda content, **options: footfall.ingest(
        write(content), store=tmp_path / f"store-{next(numbers)}", **options
    )


@pytest.fixture
def mine(write):
    return lambda content, **options: footfall.mine(write(content), **{"report": None, **options})


@pytest.fixture
def run(capsys):
    """Run the command line. Returns the exit status, standard output and standard error."""
    return lambda *arguments: (main([str(it) for it in arguments]), *capsys.readouterr())


@pytest.fixture(scope="session")
def demo_logs(tmp_path_factory):
    return write_demo(tmp_path_factory.mktemp("demo"), 2000)


@pytest.fixture(scope="session")
def demo(demo_logs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mined")
    site = demo_logs[0].parents[1] / "site"
    return footfall.mine(demo_logs, site=site, store=folder / "store", report=folder / "report.html")


@pytest.fixture(scope="session")
def browser():
    """Playwright on the Chromium that is installed."""
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not program:
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic", "--disable-gpu"])
