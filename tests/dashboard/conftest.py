import pytest
from starlette.testclient import TestClient

from footfall.dashboard.app import dashboard_app
from footfall.dashboard.pages import prepare
from footfall.dashboard.snapshot import LiveStore


@pytest.fixture(scope="session")
def open_dashboard():
    """Returns a function that gets the dashboard's pages, with their parameters as keywords."""

    def open_dashboard(store):
        live = LiveStore(store, {}, prepare)
        client = TestClient(dashboard_app(live), base_url="http://localhost:8341")

        def get(path="/", headers=None, **parameters):
            return client.get(path, params=parameters or None, headers=headers)

        get.live = live
        return get

    return open_dashboard


@pytest.fixture(scope="session")
def dashboard(open_dashboard, demo):
    return open_dashboard(demo.store)
