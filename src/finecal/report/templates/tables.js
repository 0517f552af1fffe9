// Tables: unpacked from the page, shown, sorted, copied and downloaded.
const byId = (id) => document.getElementById(id);
const content = JSON.parse(byId("content").textContent);
const FORMULA = /^'*\s*(?:[=@]|[+-].*[^+\-?0])/; // A spreadsheet would run text that starts like this.
const SAID_FOR_MS = 5000;

// Packed tables, as arrays of rows by name.
async function unpack(packed) {
  const text = atob(packed);
  const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const tables = Object.entries(await new Response(stream).json());
  return Object.fromEntries(tables.map(([name, columns]) => [name, rowsOf(columns)]));
}

function rowsOf(columns) {
  const names = Object.keys(columns);
  return columns[names[0]].map((_, index) => {
    const row = {};
    for (const name of names) row[name] = columns[name][index];
    return row;
  });
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const counted = (count, thing) => `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;
const filled = (rows, key) => rows.some((row) => (row[key] ?? null) !== null);

// A column is [key, heading, how to show a value, class]. Those with no values are left out.
function fillTable(table, columns, rows) {
  const shown = columns.filter(([key]) => filled(rows, key));
  const headings = shown.map(([, heading, , className = ""]) => element("th", { scope: "col", className }, heading));
  const body = element("tbody");
  for (const row of rows) {
    const cells = shown.map(([key, , show = String, className = ""]) =>
      element("td", { className }, (row[key] ?? null) === null ? "" : show(row[key], row)),
    );
    body.append(element("tr", {}, ...cells));
  }
  table.replaceChildren(element("thead", {}, element("tr", {}, ...headings)), body);
}

// A cell's data-value, if it has one, is the number that it is sorted by.
function sortBy(heading) {
  const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  const [body] = heading.closest("table").tBodies;
  const natural = new Intl.Collator("en", { numeric: true });
  const numeric = heading.classList.contains("number");
  const keyed = [...body.rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    return [cell.dataset.value ?? cell.textContent.trim(), row];
  });
  keyed.sort(([a], [b]) => {
    if (a === "" || b === "") return (a === "") - (b === ""); // Empty cells go last.
    return direction * (numeric ? a - b : natural.compare(a, b));
  });
  body.append(...keyed.map(([, row]) => row));
}

for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => sortBy(button.parentElement));
}

// As finecal writes its own tables.
function tabSeparated(keys, rows) {
  const cell = (value) => {
    if (typeof value !== "string") return value ?? "NA";
    const text = FORMULA.test(value) ? `'${value}` : value;
    return /["\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  };
  const lines = [keys, ...rows.map((row) => keys.map((key) => cell(row[key])))];
  return lines.map((cells) => `${cells.join("\t")}\n`).join("");
}

function say(text) {
  clearTimeout(say.timer);
  byId("said").textContent = text;
  say.timer = setTimeout(() => (byId("said").textContent = ""), SAID_FOR_MS);
}

// Files are named for the study first, so that those of two reports do not collide.
function download(blob, name, ending) {
  const study = content.title.split(", ")[0].replace(/(\.[a-z]\w{0,7}){1,2}$/i, "");
  const stem = `${study.slice(0, 60)}-${name.slice(0, 100)}`.replace(/[^\p{L}\p{N}_-]+/gu, "_");
  const link = element("a", { href: URL.createObjectURL(blob), download: `${stem}.${ending}` });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  say(`Saved ${link.download}.`);
}

// Make the buttons of `parts.takeaway` work. `take` gives {name, keys, rows}.
function offer(id, take) {
  const [copy, save] = byId(id).querySelectorAll("button");
  copy.addEventListener("click", async () => {
    const { keys, rows } = await take();
    try {
      await navigator.clipboard.writeText(tabSeparated(keys, rows));
      say(`Copied ${counted(rows.length, "row")}.`);
    } catch {
      say("This browser does not let the page copy. Use Download.");
    }
  });
  save.addEventListener("click", async () => {
    const { name, keys, rows } = await take();
    download(new Blob([tabSeparated(keys, rows)], { type: "text/tab-separated-values" }), name, "tsv");
  });
}
