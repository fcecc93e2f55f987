import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest
import uvicorn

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


@pytest.fixture(scope="session")
def serving():
    """Run an application on a thread, and give its address."""

    @contextmanager
    def serving(app, **options):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            server = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none", **options))
            thread = threading.Thread(target=server.run, args=[[listener]])
            thread.start()
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.should_exit = True
                thread.join()

    return serving
