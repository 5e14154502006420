import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.api.running import TIMEOUT_SECONDS, Service
from tests.support import chromium
from tests.viewer.visiting import Visit
from worldbake_api.routes.viewer import FOLDER

FLAGS = (
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-gpu",
    "--enable-unsafe-swiftshader",
)


# Not for the session: while Playwright runs, it holds this thread's event loop.
@pytest.fixture(scope="module")
def browser():
    program = chromium()
    expect.set_options(timeout=1000 * TIMEOUT_SECONDS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=FLAGS) as browser:
        yield browser


@pytest.fixture(scope="module")
def service(island, tmp_path_factory):
    """The service without a worker, so jobs stay queued. It holds a copy of the island."""
    data = tmp_path_factory.mktemp("data")
    shutil.copytree(island.path, data / "worlds" / "island")
    with Service(data, "--no-worker") as service:
        yield service


@pytest.fixture(scope="module")
def modules(browser):
    """A blank page from which scripts can import the viewer's modules, for what needs no service and no picture."""
    with browser.new_context() as context:
        page = context.new_page()
        page.route("**/", lambda route: route.fulfill(body="", content_type="text/html"))
        page.route("**/*.js", lambda route: route.fulfill(path=FOLDER / urlsplit(route.request.url).path[1:]))
        page.goto("http://viewer.test/")
        yield page


@pytest.fixture
def visit(browser):
    """A tab. The test fails if it logs an error, or asks anything of another host."""
    with browser.new_context(viewport={"width": 800, "height": 520}, reduced_motion="reduce") as context:
        context.set_default_timeout(1000 * TIMEOUT_SECONDS)
        visit = Visit(context)
        yield visit
        visit.assert_clean()
