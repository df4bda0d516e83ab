"""Every link between the pages leads to a file and a heading, and every page can be found."""

import re

import pytest

from tests.docs.pages import FENCE, PAGES, ROOT


def links(page):
    """The file and the heading of each link that stays in the repository."""
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", FENCE.sub("", page.read_text())):
        name, _, heading = target.partition("#")
        yield (page.parent / name).resolve() if name else page, heading


def headings(page):
    """As GitHub spells them in a link."""
    titles = re.findall(r"^#+ (.+)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


@pytest.mark.smoke
def test_every_link_leads_to_one_place():
    broken = [
        f"{page.name}: {path.name}#{heading}"
        for page in PAGES
        for path, heading in links(page)
        if not path.exists() or (heading and headings(path).count(heading) != 1)
    ]
    assert not broken


@pytest.mark.smoke
def test_the_readme_links_to_every_page():
    linked = {path for path, _ in links(ROOT / "README.md")}
    assert {page.resolve() for page in (ROOT / "docs").glob("*.md")} <= linked
