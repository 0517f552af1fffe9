// Search: which signals a query names, and where its variants stand.
const PLACE = /^(?:chr)?(\w+?)[:_ ](\d+)(?:-(\d+)|[:_ ]([^:_/> ]+)[:_/> ]([^:_/> ]+))?$/;
const MOST_TOLD = 3;
const lower = (text) => (text ?? "").toLowerCase();
const bare = (name) => lower(name).replace(/^chr(?=\w+[:_])/, "");

function placeOf(query) {
  const text = query.replace(/(?<=\d),(?=\d{3})/g, "");
  const [, chrom, start, end, ...alleles] = text.match(PLACE) ?? text.match(/^()(\d{4,})$/) ?? [];
  return start && { chrom, start: +start, end: +(end ?? start), alleles: alleles[0] && alleles.sort().join() };
}

function isAt(row, { chrom, start, end, alleles }) {
  if (row.pos < start || row.pos > end || (chrom && lower(row.chrom) !== chrom)) return false;
  const own = [row.effect_allele, row.other_allele];
  return !alleles || !own.every(Boolean) || own.map(lower).sort().join() === alleles;
}

// A whole name or a place comes first. Only if nothing has it is the query the start of a name.
function find({ signals, variants, excluded, genes }, typed) {
  const query = bare(typed.trim());
  const place = placeOf(query);
  const flag = query.replaceAll(" ", "_");
  const inLocus = ({ chrom, locus_start, locus_end }) =>
    place && !place.alleles && (!place.chrom || lower(chrom) === place.chrom) && place.start <= locus_end && place.end >= locus_start;
  const matching = (test) => {
    const named = (row) => test((row.key ??= bare(row.id)), query) || (place && isAt(row, place));
    const found = { variants: variants.filter(named), excluded: excluded.filter(named) };
    const described = (row) =>
      [row.id, row.nearest_gene, row.trait].some((name) => test(bare(name), query)) ||
      row.flags.some((name) => test(name, flag)) ||
      query.replace(/^signal /, "") === String(row.signal) ||
      inLocus(row);
    const rows = [...found.variants, ...signals.filter(described), ...genes.filter((gene) => test(lower(gene.name), query))];
    return { ...found, signals: new Set(rows.map((row) => row.signal).filter(Boolean)) };
  };
  const whole = matching((name, text) => name === text);
  if (whole.signals.size || whole.variants.length || whole.excluded.length) return whole;
  return matching((name, text) => name.startsWith(text));
}

function standing(row) {
  if (!row.signal) return `${row.id} is on the shortlist, outside every signal.`;
  const sets = ["adjusted", "standard"].filter((name) => row[`in_${name}`]);
  if (!sets.length) return `${row.id} is listed for signal ${row.signal}, but is not in its set.`;
  return `${row.id} is in signal ${row.signal}’s ${sets.join(" and ")} set${sets.length > 1 ? "s" : ""}.`;
}

function tell(found) {
  const told = [...found.variants.map(standing), ...found.excluded.map((row) => `${row.id} was left out: ${row.reason}.`)];
  if (told.length && told.length <= MOST_TOLD) return told.join(" ");
  if (found.signals.size) return `${counted(found.signals.size, "signal")} found.`;
  return told.length ? `${counted(told.length, "variant")} found, outside every signal.` : "No signal has that variant, position, gene or flag.";
}
