"""The page as a whole: it is drawn, fits its screen or paper, and can be worked by keyboard."""

import shutil
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import expect

import finecal as fc
from tests.builders import PANEL
from tests.report.reading import as_table, downloaded, opened, search, signals_shown, table_of

HOSTILE = "</script><b>bold</b>"
FORMAT_1 = Path(__file__).parents[1] / "results" / "format_1"
PHONE, A4 = 360, 700


@pytest.mark.parametrize("case", ["genome", "no signal", "no signs", "format 1"])
def test_every_plot_is_drawn_and_nothing_overflows(visit, genome, locus, case):
    page = visit(
        {
            "genome": lambda: fc.run(genome[0], ld=genome[1]),
            "no signal": lambda: fc.run(locus.gwas((0.0,)), ld=PANEL),
            "no signs": lambda: fc.run(
                fc.read_sumstats(locus.gwas()).drop("beta", "z", "se"), ld=PANEL
            ),
            "format 1": lambda: fc.load(FORMAT_1),
        }[case](),
        PHONE,
    )
    assert page.locator("figure:visible").count() == page.locator(".plot > .marks").count() >= 2
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE


def test_signals_sort_and_open_from_the_plots(visit, example):
    folder, result = example
    page = visit(folder)
    by_p = result.signals.sort("neglog10p", descending=True)["signal"].to_list()
    for expected in (by_p, by_p[::-1]):
        page.get_by_role("button", name="P", exact=True).or_(
            page.locator("th[aria-sort] button")
        ).click()
        assert signals_shown(page) == expected
    x, y = page.locator("#manhattan").evaluate(
        """({view}) => {
            const {x, y} = view.data("signals")[2], [left, top] = view.origin();
            return [view.padding().left + left + view.scale("x")(x), view.padding().top + top + view.scale("y")(y)];
        }"""
    )
    page.locator("#manhattan canvas").click(position={"x": x, "y": y})
    assert result.signals["id"][2] in opened(page, 3)
    page.locator("#regional [aria-label*='other signal']").first.hover()
    expect(page.locator("#vg-tooltip-element")).to_contain_text(result.signals["id"][1])
    page.locator("#regional path[aria-label*='other signal']").first.click()
    assert result.signals["id"][1] in opened(page, 2)


def test_focus_follows_the_open_signal(visit, example):
    page = visit(example[0])
    page.locator("#signal-table th button").last.focus()
    for key in ("Tab", "ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    opened(page, 3)
    expect(page.locator("#detail-heading")).to_be_focused()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    opened(page, 4)
    expect(page.locator("#detail-heading")).to_be_focused()  # The link to the next has gone.
    page.locator("#back").press("Enter")
    expect(page.locator("#signal-table tr[data-signal='4'] a")).to_be_focused()
    for key in ("Home", "Tab"):
        page.keyboard.press(key)
    expect(page.locator("#previous")).to_be_focused()


def test_a_link_to_a_signal_that_does_not_exist_says_so(visit, example):
    page = visit(example[0], link="#signal-99")
    assert (
        page.locator("#missing").inner_text()
        == "There is no signal 99. This report has signals 1 to 4."
    )
    expect(page.locator("#detail")).to_be_hidden()
    page.locator("#signal-table tr[data-signal='2']").click()
    assert example[1].signals["id"][1] in opened(page, 2)
    expect(page.locator("#missing")).to_be_hidden()
    page.go_back()
    expect(page.locator("#detail")).to_be_hidden()
    assert search(page, example[1].signals["id"][3]) == [4]
    page.get_by_role("link", name="Methods").click()
    assert example[1].signals["id"][0] in opened(page, 1)


def test_a_page_of_many_signals_thins_its_plots_and_keeps_every_listed_variant(visit, rich):
    result, copies = rich[1], 200

    def repeated(table):
        moved = [name for name in ("pos", "locus_start", "locus_end") if name in table]
        return pl.concat(
            table.with_columns(
                pl.col("signal") + 2 * k, pl.col(moved) + k * 2 * 10**6, pl.col("^locus$") + f"/{k}"
            )
            for k in range(copies)
        )

    tables = {name: getattr(result, name) for name in ("signals", "variants", "evidence")}
    tables |= {name: result.plots[name] for name in ("points", "curves")}
    many = fc.Result.of({name: repeated(table) for name, table in tables.items()}, result.record)
    page = visit(many, link="#signal-380")
    for signal in (380, 381):
        assert opened(page, signal).startswith(f"Signal {signal}:")
        listed = set(many.variants.filter("tested", signal=signal)["pos"])
        for name in ("points", "conditional"):
            drawn = page.locator("#regional").evaluate(
                f"({{view}}) => view.data('{name}').map((point) => point.pos)"
            )
            assert listed <= set(drawn)
            assert len(drawn) < len(many.plots["points"].filter(signal=signal))
        page.click("#next")


def test_a_page_that_shows_some_signals_steps_over_the_others(visit, example):
    result = example[1]
    tables = {
        name: getattr(result, name).filter(pl.col("signal").is_in([2, 4]))
        for name in ("signals", "variants", "shortlist")
    }
    page = visit(replace(result, **tables))
    opened(page, 2)
    expect(page.locator("#previous")).to_be_hidden()
    page.click("#next")
    assert result.signals["id"][3] in opened(page, 4)


def test_a_phone_and_paper_show_which_variants_are_in_the_set(visit, rich):
    def right_edge(table, heading):
        box = page.locator(f"#{table} th", has_text=heading).last.bounding_box()
        return box["x"] + box["width"]

    page = visit(rich[0], PHONE)
    for heading in ("Adjusted set", "Standard set", "PIP"):
        assert right_edge("variant-table", heading) < PHONE
    assert right_edge("signal-table", "Coverage") < PHONE
    assert page.locator("#regional svg").bounding_box()["width"] < PHONE
    page.set_viewport_size({"width": A4, "height": 1000})
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") == A4
    hidden = "(boxes) => boxes.filter((box) => box.scrollWidth > box.clientWidth || box.scrollHeight > box.clientHeight + 1).length"
    assert page.locator(".scroll").evaluate_all(hidden) == 0


def test_users_text_stays_text(visit, locus, tmp_path):
    ids = pl.when(pl.int_range(400) % 2 == 0).then(pl.lit(HOSTILE)).otherwise(pl.lit("=1+1"))
    path = tmp_path / "<b>bold.tsv"
    locus.gwas((6.5,)).with_columns(id=ids).write_csv(path, separator="\t")
    fc.run(path, ld=PANEL, out=tmp_path / "out")
    page = visit(tmp_path / "out")
    assert page.locator("b:has-text('bold')").all_inner_texts() == [path.name]
    assert page.locator("h1").inner_text() == path.name
    assert {HOSTILE, "=1+1"} <= set(table_of(page, "#variant-table")["Variant"])
    name, content = downloaded(page, "#take-all :text('Download')")
    assert name == "_b_bold-all-sets.tsv"
    assert "'=1+1" in as_table(content)["id"]
    assert str(tmp_path) not in (tmp_path / "out" / "report.html").read_text()
    for name in ("variants.tsv", "shortlist.tsv"):
        text = (tmp_path / "out" / name).read_text()
        assert "\t'=1+1" in text
        assert "\t=" not in text


def test_the_page_is_rebuilt_from_the_folder_alone(example, cli, tmp_path):
    shutil.copytree(example[0], tmp_path / "copy", ignore=shutil.ignore_patterns("*.gz*", "*.html"))

    assert cli("report", tmp_path / "copy").status == 0
    assert (tmp_path / "copy" / "report.html").read_bytes() == (
        example[0] / "report.html"
    ).read_bytes()


def test_a_page_rebuilt_with_genes_names_the_nearest(example, cli, visit, tmp_path):
    shutil.copytree(example[0], tmp_path / "copy")
    (tmp_path / "genes.bed").write_text("20\t1200000\t1210000\tABC1\n20\t3800000\t3810000\tXYZ2\n")
    assert cli("report", tmp_path / "copy", "--genes", tmp_path / "genes.bed").status == 0
    page = visit(tmp_path / "copy")
    assert table_of(page, "#signal-table")["Nearest gene"][::3] == ["ABC1", "XYZ2"]
    assert search(page, "xyz2")[-1] == 4
    assert "ABC1" in page.locator("#regional").text_content()
