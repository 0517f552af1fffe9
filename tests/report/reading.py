"""What a reader sees and does on a page."""

import io

import polars as pl

# Type each query, wait for the answer, and give the signals that are left.
SEARCH_EACH = """async (queries) => {
    const box = document.getElementById("search"), found = [];
    for (const query of queries) {
        box.value = query;
        box.dispatchEvent(new Event("input"));
        for (let turn = 0; turn < 3; turn++) await null;
        const rows = document.querySelectorAll("#signal-table tbody tr:not([hidden])");
        found.push([...rows].map((row) => +row.dataset.signal));
    }
    return found;
}"""


def search(page, query):
    page.fill("#search", query)
    return signals_shown(page)


def signals_shown(page):
    return [
        int(text)
        for text in page.locator("#signal-table tbody tr:visible td:first-child").all_inner_texts()
    ]


def table_of(page, selector):
    """A table's text, by heading."""
    rows = page.locator(selector).evaluate(
        "(table) => [...table.rows].map((row) => [...row.cells].map((cell) => cell.textContent.trim()))"
    )
    return {heading: cells for heading, *cells in zip(*rows, strict=True)}


def texts_in(page, plot, role):
    return page.locator(f"#{plot} .role-{role} text").all_text_contents()


def downloaded(page, selector):
    """The name and the bytes of the file that a button gives when Enter is pressed on it."""
    with page.expect_download() as caught:
        page.locator(selector).press("Enter")
    return caught.value.suggested_filename, caught.value.path().read_bytes()


def as_table(content):
    return pl.read_csv(
        io.BytesIO(content), separator="\t", null_values="NA", infer_schema_length=None
    )


def opened(page, signal):
    page.wait_for_selector(f"#detail[data-signal='{signal}']")
    return page.locator("#detail-heading").inner_text()
