"""The page's main tests again, in Firefox."""

import json
from xml.etree import ElementTree

import pytest

from tests.report.firefox import firefox
from tests.report.reading import SEARCH_EACH, as_table


@pytest.fixture(scope="module")
def tab(program, tmp_path_factory):
    with firefox(program("firefox-esr"), tmp_path_factory.mktemp("firefox")) as opened:
        yield opened
    assert opened.faults == []


def test_figures_and_sets_are_saved_by_keyboard(tab, example):
    folder, result = example
    tab.visit(folder)
    assert tab.evaluate("document.querySelectorAll('.plot > .marks').length") == 8
    tab.press("#signal-table a", "ArrowDown", "ArrowDown", "Enter")
    tab.until("document.activeElement.id === 'detail-heading'")
    stem = f"gwas-signal-3-{result.signals['id'][2]}"
    tab.press("figure:has(#regional) [data-save='png']", "Enter")
    assert tab.downloaded(f"{stem}-regional.png").startswith(b"\x89PNG")
    tab.press("figure:has(#curve) [data-save='svg']", "Enter")
    assert ElementTree.fromstring(tab.downloaded(f"{stem}-coverage.svg")).tag.endswith("svg")
    members = result.variants.filter("in_adjusted", signal=3)["id"]
    tab.press("#take-adjusted button", "Tab", "Enter")
    assert as_table(tab.downloaded(f"{stem}-adjusted-set.tsv"))["id"].equals(members)
    tab.press("#take-shortlist button", "Enter")
    tab.until("document.getElementById('said').textContent === 'Copied 20 rows.'")


def test_every_set_member_is_listed_and_found(tab, wide):
    names = wide[1].variants["id"].to_list()
    tab.visit(wide[0])
    assert (
        tab.evaluate(
            "[...document.querySelectorAll('#variant-table td:first-child')].map((cell) => cell.textContent)"
        )
        == names
    )
    assert tab.evaluate(f"({SEARCH_EACH})({json.dumps([*names, 'rs0'])})") == [[1]] * len(names) + [
        []
    ]


def test_a_phone_shows_the_sets_and_a_wrong_link_shows_no_signal(tab, rich):
    tab.visit(rich[0], width=360)
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    assert tab.evaluate(
        "[...document.querySelectorAll('#variant-table th.tick')].map((th) => th.getBoundingClientRect().right < 360)"
    ) == [True, True]
    tab.evaluate("location.hash = '#signal-3'")
    tab.until("document.getElementById('detail').hidden && document.activeElement.id === 'missing'")
