"""The links in the README and the docs lead somewhere, and the README lists every page."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
README = ROOT / "README.md"
DOCS_PAGES = sorted((ROOT / "docs").rglob("*.md"))

CODE_BLOCK = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)
INLINE_CODE = re.compile(r"`[^`\n]*`")
LINK_TARGET = re.compile(r"\]\(([^)\s]+)")  # of a link or an image
HEADING = re.compile(r"^#+ +(.+)$", re.MULTILINE)
URL_SCHEME = re.compile(r"[a-z]+:")


def read_prose(page):
    """Return a page's text without its code blocks, whose comments would pass for headings."""
    return CODE_BLOCK.sub("", page.read_text(encoding="utf-8"))


def relative_targets(text):
    targets = LINK_TARGET.findall(INLINE_CODE.sub("", text))
    return [target for target in targets if not URL_SCHEME.match(target)]


def heading_anchors(page):
    """Return the anchors that GitHub gives to a page's headings."""
    anchors = set()
    for heading in HEADING.findall(read_prose(page)):
        words = re.sub(r"[^\w\- ]", "", heading.strip().lower())
        anchors.add(words.replace(" ", "-"))
    return anchors


def resolves(page, target):
    path, _, anchor = target.partition("#")
    destination = page.parent / path if path else page
    if not destination.exists():
        return False
    return not anchor or anchor in heading_anchors(destination)


def broken_targets(page):
    return [target for target in relative_targets(read_prose(page)) if not resolves(page, target)]


@pytest.mark.parametrize("page", [README, *DOCS_PAGES], ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_anchor_and_image_resolves(page):
    assert broken_targets(page) == []


def test_the_readmes_tables_list_every_page():
    listed_pages = set()
    for line in read_prose(README).splitlines():
        if line.startswith("| ["):
            first_cell = line.split("|")[1]
            listed_pages.update(ROOT / target for target in relative_targets(first_cell))
    assert listed_pages == set(DOCS_PAGES)


def test_a_missing_page_anchor_or_image_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A link's `state`\n"
        "```sh\n# comment\n[code](ignored.md)\n```\n"
        "[good](#a-links-state) [good](page.md#a-links-state) [web](https://example.org)\n"
        "[page](gone.md) [anchor](page.md#comment) ![image](gone.png)\n"
    )
    assert broken_targets(page) == ["gone.md", "page.md#comment", "gone.png"]
