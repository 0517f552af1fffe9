"""The page's figures stand alone, and are saved as what they say they are."""

import itertools
import re
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm

import finecal as fc
from tests.report.reading import downloaded, opened, texts_in

BOXES = "(all) => all.map((one) => one.getBoundingClientRect().toJSON())"
LOOKS = "(all) => all.map((one) => [one.getAttribute('fill'), one.getAttribute('d').includes('A')])"


def test_a_figure_saved_by_keyboard_is_an_image_with_a_name_of_its_own(visit, example):
    page, names = visit(example[0]), []
    for signal in (1, 2):
        page.click(f"#signal-table tr[data-signal='{signal}']")
        opened(page, signal)
        for plot in ("regional", "curve"):
            name, content = downloaded(page, f"figure:has(#{plot}) [data-save='svg']")
            image = ElementTree.fromstring(content)
            assert image.tag == "{http://www.w3.org/2000/svg}svg"
            assert example[1].signals["id"][signal - 1] in "".join(image.itertext())
            names.append(name)
    assert len(set(names)) == 4
    assert names[-1] == f"gwas-signal-2-{example[1].signals['id'][1]}-coverage.svg"
    name, content = downloaded(page, "figure:has(#manhattan) [data-save='png']")
    assert (name, content[:4]) == ("gwas-manhattan.png", b"\x89PNG")
    page.mouse.move(0, 0)
    shown = "(all) => all.filter((one) => one.checkVisibility({opacityProperty: true, visibilityProperty: true})).length"
    assert (
        page.locator("[data-save]").evaluate_all(shown)
        == 2 * page.locator("figure:visible").count()
        == 16
    )


def test_legends_match_the_marks_and_no_label_covers_a_point(visit, rich):
    page = visit(rich[0])
    assert texts_in(page, "curve", "legend-label") == [
        "standard set, at each threshold", "standard set, as reported", "adjusted set", "coverage asked for",
    ]  # fmt: skip
    labels = texts_in(page, "regional", "legend-label")
    assert {"top variant", "other signal", ".8–1", "both", "not tested"} <= set(labels)
    key = dict(
        zip(
            labels,
            page.locator("#regional .role-legend-symbol path").evaluate_all(LOOKS),
            strict=True,
        )
    )
    dots = page.locator("#regional .mark-symbol.role-mark path")
    marks = {tuple(look) for look in dots.evaluate_all(LOOKS)}
    untested = {(key[name][0], False) for name in ("both", "adjusted", "neither")}
    assert marks & untested
    assert marks - untested <= {tuple(look) for look in key.values()}
    texts = page.locator("#regional text").evaluate_all(BOXES)
    for text, dot in itertools.product(texts, dots.evaluate_all(BOXES)):
        x, y = dot["x"] + dot["width"] / 2, dot["y"] + dot["height"] / 2
        assert not (text["left"] < x < text["right"] and text["top"] < y < text["bottom"])


def test_the_conditional_plot_takes_out_the_other_signal_and_marks_it(visit, rich):
    folder, result = rich
    page = visit(folder, link="#signal-2")
    assert any(
        "given the other signals" in text for text in texts_in(page, "regional", "axis-title")
    )
    assert "1" in texts_in(page, "regional", "mark")
    marginal, conditional = (
        pl.DataFrame(page.evaluate(f"document.getElementById('regional').view.data('{name}')"))
        for name in ("points", "conditional")
    )
    first, second = result.signals.rows(named=True)
    near = pl.col("id").is_in(result.variants.filter(signal=1)["id"].implode())
    assert marginal.filter(near)["neglog10p"].max() > 15
    assert not len(conditional.filter(near, pl.col("neglog10p") > 3))
    expected = -np.log10(2 * norm.sf(abs(second["z_joint"])))
    assert conditional.filter(id=second["id"])["neglog10p"].item() == pytest.approx(
        expected, abs=0.03
    )
    assert page.locator(f"#regional path[aria-label*='{first['id']}'][fill='white']").count() == 2
    assert not re.search(r"\bnull\b", page.locator("#regional").inner_html())


def test_compressed_axes_say_so(visit, example, locus):
    def drawn(page, plot):
        return page.locator(f"#{plot}").evaluate("({view}) => view.toSVG()")

    strong, ordinary = visit(fc.run(locus.gwas((30.0,)))), visit(example[0])
    for plot in ("manhattan", "qq"):
        assert "−log10 p (compressed scale)<" in drawn(strong, plot)
        assert "−log10 p<" in drawn(ordinary, plot)
    for plot, count in (("sizes", 2), ("shortlist", 1)):
        assert drawn(ordinary, plot).count("(log scale)<") == count


def test_a_variant_with_no_id_is_named_by_its_place_and_alleles(visit, locus):
    result = fc.run(locus.gwas().drop("id"))
    name = "20:{pos}:{other_allele}:{effect_allele}".format(**result.signals.row(0, named=True))
    assert texts_in(visit(result), "regional", "title-text") == [f"Signal 1: {name}, chromosome 20"]
