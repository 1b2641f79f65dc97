"""`make test-web` runs this folder, which `make test` leaves out."""

import pytest
from web_hosts import Browser, Node, install_package, serving, start_browser

BROWSERS = ["chromium", "firefox"]


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    return install_package(tmp_path_factory.mktemp("project"))


@pytest.fixture(scope="session")
def drivers():
    """Gives a browser by name, which starts when it is first asked for."""
    started = {}
    yield lambda name: started.get(name) or started.setdefault(name, start_browser(name))
    for driver in started.values():
        driver.quit()


@pytest.fixture(params=BROWSERS)
def driver(request, drivers):
    return drivers(request.param)


@pytest.fixture
def node(project):
    return Node(project)


@pytest.fixture
def browser(project, driver):
    with serving({"/": project}) as server:
        yield Browser(project, driver, server)


@pytest.fixture(params=["node", *BROWSERS])
def host(request, project, drivers):
    with serving({"/": project}) as server:
        yield Node(project) if request.param == "node" else Browser(project, drivers(request.param), server)
