import pytest
from playwright.sync_api import expect, sync_playwright

from tests import servers
from tests.dashboard.site import running_site

expect.set_options(timeout=1000 * servers.PATIENCE_S)

# Once for each tab, so that a test can sign out. Without a name, every action would first ask for one.
ON_SHIFT = """if (location.origin !== "null" && !sessionStorage.began) {
    sessionStorage.began = true;
    localStorage.setItem("somwatch.operator", "Olga");
}"""


@pytest.fixture(scope="module")
def browser():
    program = servers.require(*servers.CHROMIUM)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def site(tmp_path_factory, plant_model_path):
    with running_site(tmp_path_factory.mktemp("site"), plant_model_path) as (site, _):
        yield site


@pytest.fixture
def console():
    """The errors that the page has logged. A test takes out the ones it expects; any other fails it."""
    return []


@pytest.fixture
def page(browser, console):
    """A page that must log no error, and ask nothing of any address but its own."""
    context = browser.new_context(viewport={"width": 1400, "height": 900}, reduced_motion="reduce")
    context.set_default_timeout(1000 * servers.PATIENCE_S)
    context.add_init_script(ON_SHIFT)
    page = context.new_page()
    origins = set()
    page.on("console", lambda message: message.type in ("error", "warning") and console.append(message.text))
    page.on("pageerror", lambda error: console.append(error.stack))
    context.on("request", lambda request: origins.add(request.url.split("/")[2]))
    yield page
    own = page.url.split("/")[2]
    context.close()
    assert console == []
    assert origins == {own}


@pytest.fixture
def excuse(console):
    """Chromium itself logs every failed request. `excuse("401")` forgives those that a test brought about."""

    def excuse(*causes):
        failed = [line for line in console if line.startswith("Failed to load resource")]
        console[:] = [line for line in console if line not in failed or not any(c in line for c in causes)]

    return excuse
