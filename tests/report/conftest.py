"""Runs with something of everything in them, and one Chromium to open their pages."""

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import finecal as fc
from tests.builders import PANEL, write_bed


@pytest.fixture(scope="session")
def rich(locus, tmp_path_factory):
    """A disease with two signals in a locus, genes, an untested proxy, a wild row and a mixed bag of IDs."""
    folder = tmp_path_factory.mktemp("rich")
    gwas = locus.gwas((9.0, 7.5)).with_row_index("row")
    r2 = np.corrcoef(locus.genotypes) ** 2
    first, second = locus.causal
    proxy = next(int(k) for k in np.argsort(-r2[first]) if k != first)
    apart = (r2[first] < 0.02) & (r2[second] < 0.02) & (locus.genotypes.std(axis=1) > 0.55)
    wild = int(np.flatnonzero(apart & ((r2 > 0.95).sum(axis=1) > 4))[0])
    beta = pl.when(row=wild).then(pl.col("se") * 12).otherwise("beta")
    gwas = (
        gwas.filter(pl.col("row") != proxy).with_columns(odds_ratio=beta.exp()).drop("row", "beta")
    )
    gwas.write_csv(folder / "disease.tsv", separator="\t")
    at = locus.variants["pos"]
    (folder / "genes.bed").write_text(
        f"20\t{at[first] - 50}\t{at[first] + 50}\tSEPT1\n20\t{at[second] - 50}\t{at[second] + 50}\tMARCH2\n"
        f"20\t{at[0] - 90_000}\t{at[0] - 80_000}\tFARAWAY1\n"
    )
    nameless = locus.variants.with_columns(
        id=pl.when(pl.int_range(400) == proxy).then(pl.lit(".")).otherwise("id")
    )
    panel = write_bed(folder / "panel", nameless, locus.genotypes)
    (folder / "people.txt").write_text(
        "sample\tpop\n" + "".join(f"s{k}\tEUR\n" for k in range(locus.genotypes.shape[1]))
    )
    options = {"panel": folder / "people.txt", "population": "EUR", "genes": folder / "genes.bed"}
    return folder / "out", fc.run(folder / "disease.tsv", ld=panel, out=folder / "out", **options)


@pytest.fixture(scope="session")
def wide(locus, tmp_path_factory):
    """One set of over 300 variants, with no LD."""
    folder = tmp_path_factory.mktemp("wide")
    result = fc.run(locus.gwas((0.0,)), region="20:1-9000000", out=folder)
    assert result.signals["standard_size"].item() > 300
    return folder, result


@pytest.fixture(scope="session")
def meta(locus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("meta")
    paths = [folder / f"{name}.tsv" for name in ("north", "south")]
    for seed, path in enumerate(paths):
        locus.gwas((6.0,), seed).write_csv(path, separator="\t")
    return folder / "out", fc.run(paths, ld=PANEL, out=folder / "out")


@pytest.fixture(scope="package")
def browser(program):
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=program("chromium"), args=["--disable-background-networking"]
        )
        yield chromium.new_context(permissions=["clipboard-read", "clipboard-write"])
        chromium.close()


@pytest.fixture
def visit(browser, tmp_path):
    """Open a folder's page, or a result's, away from its folder. Any request or complaint fails the test."""
    faults, pages = [], []

    def open_page(source, width=1280, link=""):
        path = tmp_path / f"mailed-{len(pages)}.html"
        is_result = isinstance(source, fc.Result)
        path.write_bytes(
            source.page().encode() if is_result else (source / "report.html").read_bytes()
        )
        page, allowed = browser.new_page(), (path.as_uri(), "data:", "blob:")
        pages.append(page)
        page.set_default_timeout(60_000)
        page.set_viewport_size({"width": width, "height": 800})
        page.on(
            "request", lambda request: request.url.startswith(allowed) or faults.append(request.url)
        )
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.goto(path.as_uri() + link)
        page.wait_for_selector("body[data-ready]")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []
