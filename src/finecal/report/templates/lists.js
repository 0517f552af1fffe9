// The lists of variants: a signal's, all the sets, the shortlist and the rows left out.
const fixed = (digits) => (value) => value.toFixed(digits).replace("-", "−");
const figures = (value) => value.toPrecision(3).replaceAll("-", "−");
const tick = (value) => (value ? "✓" : "");
const chance = (value) => (value < 0.0005 ? "<0.001" : value.toFixed(3));
const signalLink = (signal) => element("a", { href: `#signal-${signal}`, tabIndex: -1 }, String(signal));
const variantName = (id, row) =>
  row.tested === false ? element("span", {}, `${id} `, element("span", { className: "tag" }, "not tested")) : id;

function pValue(neglog10p) {
  if (neglog10p < 3) return String(+(10 ** -neglog10p).toPrecision(2));
  const power = Math.ceil(neglog10p);
  const [digits, carried] = (10 ** (power - neglog10p)).toExponential(1).split("e");
  return `${digits}e−${power - carried}`;
}

const NAME = ["id", "Variant", variantName, "name"];
const PIP = ["pip", "PIP", chance, "number"];
const POSITION = ["pos", "Position", (pos, row) => `${row.chrom}:${pos}`];
const ALLELES = [["effect_allele", "Effect allele", String, "name"], ["other_allele", "Other allele", String, "name"]];
// What says whether a variant is in the set comes first, where no screen or paper cuts it off.
const VARIANT_COLUMNS = [
  NAME, ["in_adjusted", "Adjusted set", tick, "tick"], ["in_standard", "Standard set", tick, "tick"], PIP,
  POSITION, ...ALLELES, ["eaf", "Frequency", fixed(3), "number"],
  ["beta", "Effect", figures, "number"], ["se", "SE", figures, "number"], ["odds_ratio", "Odds ratio", fixed(3), "number"],
  ["neglog10p", "P", pValue, "number"], ["z_conditional", "Conditional z", fixed(1), "number"], ["r2", "r²", fixed(2), "number"],
];
const SHORTLIST_COLUMNS = [
  ["rank", "Rank", String, "number"], NAME, PIP, ["signal", "Signal", signalLink, "number"], ["trait", "Trait"], POSITION, ...ALLELES,
];
const EXCLUDED_COLUMNS = [
  NAME, ["z", "z", fixed(1), "number"], ["z_expected", "Expected z", fixed(1), "number"], ["reason", "Why", String, "words"], POSITION,
];
const VARIANT_KEYS = `trait signal chrom pos id effect_allele other_allele in_adjusted in_standard pip tested eaf beta se
  odds_ratio odds_ratio_low odds_ratio_high neglog10p z_conditional r2`.split(/\s+/);
const SHORTLIST_KEYS = "rank trait chrom pos id effect_allele other_allele signal pip expected_causal tested".split(" ");
const MOST_SHORTLIST_ROWS = 1000; // to draw. Copy and Download have them all.

const lists = unpack(content.data.lists);
const takeaway = (name, keys, rows) => ({ name, rows, keys: keys.filter((key) => filled(rows, key)) });

async function shortlisted() {
  const { shortlist, variants } = await lists;
  const budget = Math.min(Math.max(Math.floor(byId("budget").value) || 0, 0), shortlist.length);
  let expected = 0;
  const rows = shortlist.slice(0, budget).map(({ row, pip }, index) => {
    expected += pip;
    return { ...variants[row], pip, rank: index + 1, expected_causal: +expected.toFixed(3) };
  });
  const tied = shortlist.slice(budget).filter(({ pip }) => pip === rows.at(-1)?.pip).length;
  return { rows, expected, tied };
}

async function showShortlist() {
  const { rows, expected, tied } = await shortlisted();
  fillTable(byId("shortlist-table"), SHORTLIST_COLUMNS, rows.slice(0, MOST_SHORTLIST_ROWS));
  byId("bought").textContent = [
    rows.length ? `Among the best ${counted(rows.length, "variant")}, expect ${expected.toFixed(1)} to be causal.` : "Enter a number of variants.",
    tied ? `The last is tied with ${counted(tied, "more variant")}.` : "",
    rows.length > MOST_SHORTLIST_ROWS ? `The first ${MOST_SHORTLIST_ROWS.toLocaleString("en")} are shown. Copy and Download have them all.` : "",
  ].join(" ").trim();
}

offer("take-all", async () =>
  takeaway("all-sets", VARIANT_KEYS, (await lists).variants.filter((row) => row.in_adjusted || row.in_standard)),
);
if (byId("budget")) {
  byId("budget").addEventListener("input", () => queue(showShortlist));
  offer("take-shortlist", async () => {
    const { rows } = await shortlisted();
    return takeaway(`shortlist-${rows.length}`, SHORTLIST_KEYS, rows);
  });
  queue(showShortlist);
}
