// The table of signals, and the one that is open.
const SIGNALS_IN_PART = +byId("detail").dataset.signalsInPart;
const signalRows = new Map([...byId("signal-table").tBodies[0].rows].map((row) => [+row.dataset.signal, row]));
const numbers = [...signalRows.keys()]; // A page of many traits has gaps in them.
const linkOf = (row) => row.querySelector("a");
let opened = null; // {signal, name, variants}
let sought = new Set(); // the variants that the search found

async function tablesOf(signal) {
  const part = await unpack(content.data[`part-${Math.floor((signal - 1) / SIGNALS_IN_PART)}`]);
  const tables = Object.entries({ ...part, variants: (await lists).variants });
  return Object.fromEntries(tables.map(([name, rows]) => [name, rows.filter((row) => row.signal === signal)]));
}

async function open(signal) {
  const { about: [about], values: [{ signal: _, ...values }], ...tables } = await tablesOf(signal);
  const { signals, excluded } = await lists;
  const own = signals.find((row) => row.signal === signal);
  const name = `signal-${signal}-${own.id}`;
  opened = { signal, name, variants: tables.variants };

  const [heading, facts, studies] = element("template", { innerHTML: about.html }).content.children;
  byId("detail-heading").replaceChildren(...heading.childNodes);
  byId("detail-facts").replaceChildren(facts);
  byId("study-effects").replaceChildren(studies ?? "");
  for (const [number, row] of signalRows) row.classList.toggle("open", number === signal);
  oneStop(signalRows.get(signal));
  for (const [id, by] of [["previous", -1], ["next", 1]]) {
    const other = numbers[numbers.indexOf(signal) + by];
    Object.assign(byId(id), { href: `#signal-${other}`, hidden: !signalRows.has(other) });
  }
  for (const set of ["adjusted", "standard"]) byId(`take-${set}`).hidden = !filled(tables.variants, `in_${set}`);
  const isAlone = !tables.conditional.length;
  fillTable(byId("variant-table"), VARIANT_COLUMNS.filter(([key]) => !(isAlone && key === "z_conditional")), tables.variants);
  byId("variants").hidden = !tables.variants.length;
  markSought();
  const inLocus = (row) => row.trait === own.trait && isAt(row, { chrom: lower(own.chrom), start: own.locus_start, end: own.locus_end });
  const leftOut = excluded.filter(inLocus).sort((a, b) => (a.z === null) - (b.z === null));
  fillTable(byId("excluded-table"), EXCLUDED_COLUMNS, leftOut);
  byId("excluded").hidden = !leftOut.length;

  const figure = (layout, kind) => content.layouts[layout] && { layout: content.layouts[layout], tables, values, name: `${name}-${kind}` };
  await draw("regional", figure(about.layout, "regional"));
  await draw("curve", tables.curve.length && figure("curve", "coverage"));
  await draw("studies", filled(tables.studies, "beta") && figure("studies", "studies"));
  byId("detail").dataset.signal = signal;
}

function markSought() {
  const rows = [...(byId("variant-table").tBodies[0]?.rows ?? [])];
  rows.forEach((row, index) => row.classList.toggle("sought", sought.has(opened?.variants[index])));
  const first = rows.find((row) => row.classList.contains("sought"));
  const box = byId("variant-table").parentElement;
  box.scrollTop = first ? first.offsetTop - box.clientHeight / 2 : 0;
}

// The table is one stop for the Tab key, and the arrows move inside it.
function oneStop(row) {
  for (const link of byId("signal-table").querySelectorAll("a[tabindex='0']")) link.tabIndex = -1;
  if (row) linkOf(row).tabIndex = 0;
}

function step(event) {
  const rows = [...byId("signal-table").tBodies[0].rows].filter((row) => !row.hidden);
  const at = rows.indexOf(event.target.closest("tr"));
  const row = rows[{ ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: rows.length - 1 }[event.key]];
  if (!row) return;
  event.preventDefault();
  oneStop(row);
  linkOf(row).focus();
}

async function followLink() {
  const [, asked] = location.hash.match(/^#signal-(.*)$/) ?? [];
  const exists = asked === undefined || (/^\d+$/.test(asked) && signalRows.has(+asked));
  const stepping = document.activeElement.closest("#detail nav") && document.activeElement;
  byId("detail").hidden = !exists;
  byId("missing").hidden = exists;
  if (asked === undefined) return opened || open(numbers[0]);
  if (exists) await open(+asked);
  else {
    byId("missing").firstElementChild.textContent = `There is no signal ${asked}.`;
    signalRows.get(opened?.signal)?.classList.remove("open");
    opened = null;
    oneStop(signalRows.get(numbers[0]));
  }
  byId(exists ? "detail" : "missing").scrollIntoView();
  const focused = exists ? (stepping && !stepping.hidden ? stepping : byId("detail-heading")) : byId("missing");
  focused.focus({ preventScroll: true });
}

function go(signal) {
  if (location.hash === `#signal-${signal}`) queue(followLink);
  else location.hash = `#signal-${signal}`;
}

async function search() {
  const query = byId("search").value.trim();
  const found = query && find(await lists, query);
  for (const [signal, row] of signalRows) row.hidden = Boolean(found) && !found.signals.has(signal);
  byId("found").textContent = found && tell(found);
  sought = new Set(found ? found.variants : []);
  oneStop([signalRows.get(opened?.signal), ...signalRows.values()].find((row) => row && !row.hidden));
  markSought();
}

byId("search").addEventListener("input", search);
byId("search").addEventListener("keydown", ({ key }) => {
  const first = byId("signal-table").querySelector("tbody tr:not([hidden])");
  if (key === "Enter" && first) go(+first.dataset.signal);
});
byId("signal-table").tBodies[0].addEventListener("keydown", step);
byId("signal-table").tBodies[0].addEventListener("click", (event) => {
  if (event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  go(+event.target.closest("tr").dataset.signal);
});
byId("back").addEventListener("click", (event) => {
  event.preventDefault();
  byId("signals").scrollIntoView();
  (byId("signal-table").querySelector("a[tabindex='0']") ?? byId("search")).focus();
});
addEventListener("pick", ({ target, detail }) => {
  const signal = target.closest("#detail") ? detail.opens : detail.signal;
  if (signal) go(signal);
});
addEventListener("hashchange", () => queue(followLink));
for (const set of ["adjusted", "standard"]) {
  offer(`take-${set}`, () => takeaway(`${opened.name}-${set}-set`, VARIANT_KEYS, opened.variants.filter((row) => row[`in_${set}`])));
}
queue(followLink);
