// Figures: drawn to the width that they have, and saved at their own.
const drawn = new Map(); // element id -> its figure, width and way to let go
const NARROW = 520;
const AXIS_ROOM = 78; // pixels beside a stack of panels, which Vega-Lite cannot fit by itself
const MOST_SVG_ROWS = 1000; // More are slow as SVG. A stack of panels stays SVG, to print sharply.
const PNG_SCALE = 3;

// Work is done one step at a time, so that a quick second click cannot overtake the first.
let work = Promise.resolve();
const queue = (step) => (work = work.then(step).catch(console.error));

function specOf({ layout, tables, values }, width) {
  const narrow = width < NARROW;
  const params = Object.entries({ ...values, narrow }).map(([name, value]) => ({ name, value }));
  const spec = structuredClone({ ...layout, datasets: tables, params });
  if (narrow) spec.config.legend.layout = { top: { direction: "vertical", margin: 3 } };
  if (!width || spec.height?.step) return spec; // Vega-Lite cannot fit a plot that grows by rows.
  if (spec.vconcat) for (const panel of spec.vconcat) panel.width = width - AXIS_ROOM;
  else Object.assign(spec, { width, autosize: { type: "fit-x", contains: "padding" } });
  return spec;
}

// A figure is {layout, tables, values, name}, where the name is for its files. With none, the place
// is hidden. A click on a mark sends the event "pick", with the mark's row as its detail.
async function draw(id, figure) {
  const place = byId(id);
  drawn.get(id)?.finalize();
  drawn.delete(id);
  place.closest("figure").hidden = !figure;
  if (!figure) return place.replaceChildren();
  const width = place.clientWidth;
  const many = !figure.layout.vconcat && Object.values(figure.tables).some((rows) => rows.length > MOST_SVG_ROWS);
  const options = { renderer: many ? "canvas" : "svg", actions: false };
  place.style.minHeight = `${place.clientHeight}px`; // The page must not jump meanwhile.
  const { view, finalize } = await vegaEmbed(place, specOf(figure, width), options);
  place.style.minHeight = "";
  view.addEventListener("click", (_, item) => {
    if (item?.datum) place.dispatchEvent(new CustomEvent("pick", { detail: item.datum, bubbles: true }));
  });
  drawn.set(id, { figure, width, finalize });
  place.view = view;
}

async function saveFigure(id, kind) {
  const { figure } = drawn.get(id);
  const { view, finalize } = await vegaEmbed(element("div"), specOf(figure), { actions: false });
  const canvas = kind === "png" && (await view.toCanvas(PNG_SCALE));
  const image = canvas
    ? await new Promise((done) => canvas.toBlob(done))
    : new Blob([await view.toSVG()], { type: "image/svg+xml" });
  finalize();
  download(image, figure.name, kind);
}

for (const button of document.querySelectorAll("figure [data-save]")) {
  const { id } = button.closest("figure").querySelector(".plot");
  button.addEventListener("click", () => queue(() => saveFigure(id, button.dataset.save)));
}
for (const [name, figure] of Object.entries(content.figures)) {
  queue(async () => draw(name, { ...figure, name, tables: await unpack(figure.tables) }));
}
addEventListener("resize", () =>
  queue(async () => {
    for (const [id, { figure, width }] of [...drawn]) {
      if (byId(id).clientWidth !== width) await draw(id, figure);
    }
  }),
);
