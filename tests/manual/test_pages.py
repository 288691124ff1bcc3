"""What can be checked by reading the docs."""

import re
import runpy

import pytest
from pages import PAGES, ROOT, blocks, lines


def test_the_settings_page_is_what_the_types_say():
    page = runpy.run_path(f"{ROOT}/docs/make_settings.py")["page"]
    assert "\n".join(page()) == PAGES["settings.md"].read_text(), "Run `make docs`."


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        path = PAGES[page].parent / (target or page)
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    assert set(re.findall(r"\(docs/([\w-]+\.md)", PAGES["README.md"].read_text())) == PAGES.keys() - {"README.md"}


def test_the_benchmarks_that_are_shown_exist_and_have_those_flags():
    shown = [line for page in PAGES for _, block in blocks(page) for line in lines(block) if "benchmarks/" in line]
    assert shown
    for line in shown:
        source = (ROOT / line.split()[1]).read_text()
        assert [flag for flag in re.findall(r" (--[\w-]+)", line) if f'"{flag}"' not in source] == [], line
