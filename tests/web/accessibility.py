"""Checks for every page of the site, in a browser: axe-core and the width of a phone."""

from axe_playwright_python.sync_playwright import Axe

PHONE_VIEWPORT = {"width": 360, "height": 740}


def find_page_problems(page):
    """Return axe-core's serious findings at phone width, and any horizontal overflow."""
    original_viewport = page.viewport_size
    page.set_viewport_size(PHONE_VIEWPORT)
    violations = Axe().run(page, options={"resultTypes": ["violations"]}).response["violations"]
    problems = [
        f"{page.url}: {violation['id']}: {node['html'][:150]}"
        for violation in violations
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"][:3]
    ]
    if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
        problems.append(f"{page.url}: wider than a phone")
    page.set_viewport_size(original_viewport)
    return problems
