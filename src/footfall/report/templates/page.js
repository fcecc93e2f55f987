// What the page does. All its text and tables read well without this.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function moreButton(count, action) {
  return element("button", { className: "more", onclick: action }, `Show all ${number(count)}`);
}

// Charts

const PAPER_WIDTH = 640;

async function unpackLibrary(packed) {
  const text = atob(packed.textContent), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const source = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  document.head.append(element("script", { textContent: await new Response(source).text() }));
}

const isShown = (figure) => !figure.closest("details:not([open])") && figure.querySelector(".plot").clientWidth > 0;

function draw(figure, width) {
  const plot = figure.querySelector(".plot"), data = dataOf(figure);
  const colour = (name) => colourOf(figure, name);
  plot.style.height = "";
  const size = { width: width ?? plot.clientWidth, height: plot.clientHeight };
  const { traces, layout, rows } = CHARTS[data.type](data, colour, size);
  if (layout.height) plot.style.height = `${layout.height}px`;
  const shared = {
    ...size, margin: { l: 8, r: 8, t: 8, b: 8 }, showlegend: false, dragmode: false,
    paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: getComputedStyle(figure).fontFamily, size: 12, color: colour("faint") },
    hoverlabel: { bgcolor: colour("card"), bordercolor: colour("rest"), font: { color: colour("ink") } },
  };
  Plotly.newPlot(plot, traces, { ...shared, ...layout }, { displayModeBar: false, staticPlot: Boolean(width) });
  if (data.type === "map") plot.on("plotly_click", ({ points }) => (location.hash = reveal(points[0].id)));
  const line = (cells, tag) => element("tr", {}, ...cells.map((cell) => element(tag, {}, typeof cell === "number" ? number(cell) : cell)));
  figure.querySelector("table").replaceChildren(line(rows[0], "th"), ...rows.slice(1).map((row) => line(row, "td")));
  figure.dataset.drawn = size.width;
}

async function startCharts(figures) {
  for (const figure of figures) {
    const plot = element("div", { className: "plot", role: "img", ariaLabel: figure.ariaLabel });
    const table = element("details", { className: "note" }, element("summary", {}, "As a table"), element("table"));
    figure.append(element("div", { className: "frame" }, plot), table);
  }
  await unpackLibrary(document.getElementById("library"));
  // One chart at a time, so that the page stays responsive. Those in closed profiles wait until they show.
  let timer;
  const catchUp = () => {
    clearTimeout(timer);
    if (document.documentElement.matches(".paper")) return;
    const due = figures.filter((figure) => isShown(figure) && figure.dataset.drawn != figure.querySelector(".plot").clientWidth);
    const distance = (figure) => Math.abs(figure.getBoundingClientRect().top);
    if (!due.length) return;
    draw(due.sort((a, b) => distance(a) - distance(b))[0]);
    timer = setTimeout(catchUp);
  };
  const redraw = () => {
    figures.forEach((figure) => delete figure.dataset.drawn);
    catchUp();
  };
  catchUp();
  addEventListener("resize", catchUp);
  addEventListener("toggle", catchUp, true);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
  document.querySelector("#around select")?.addEventListener("change", () => draw(document.querySelector("#around figure")));
  let closed = [];
  addEventListener("beforeprint", () => {
    document.documentElement.classList.add("paper");
    closed = all(":is(.list > details, details.rest-of, details.card):not([open])");
    closed.forEach((details) => (details.open = true));
    figures.forEach((figure) => draw(figure, PAPER_WIDTH));
  });
  addEventListener("afterprint", () => {
    document.documentElement.classList.remove("paper");
    closed.forEach((details) => (details.open = false));
    redraw();
  });
}

// Rules

function startRules(section) {
  const table = section.querySelector("table"), rules = all("tr[data-kind]", table);
  const search = section.querySelector("input"), grouping = section.querySelector("select");
  const [FEW, unfolded] = [6, new Set()];
  let key = "rank", direction = 1;

  function show() {
    const words = search.value.toLowerCase().split(/\s+/);
    const found = rules.filter((row) => words.every((word) => row.cells[0].textContent.toLowerCase().includes(word)));
    found.sort((a, b) => direction * (b.dataset[key] - a.dataset[key]));
    const groups = new Map();
    for (const row of found) {
      const name = row.dataset[grouping.value] ?? "All rules";
      groups.set(name, [...(groups.get(name) ?? []), row]);
    }
    const bodies = [...groups].map(([name, rows], index) => {
      const shown = unfolded.has(name) || groups.size === 1 && search.value ? rows : rows.slice(0, groups.size > 1 ? FEW : 3 * FEW);
      const heading = element("th", { colSpan: 4, scope: "rowgroup", tabIndex: -1 }, name);
      const unfold = () => {
        unfolded.add(name);
        show();
        table.tBodies[index].querySelector("th").focus();
      };
      if (shown.length < rows.length) {
        const note = element("span", { className: "note on-paper" }, ` the first ${shown.length} of ${number(rows.length)}`);
        heading.append(moreButton(rows.length, unfold), note);
      }
      return element("tbody", {}, element("tr", {}, heading), ...shown);
    });
    table.replaceChildren(table.tHead, ...bodies);
    section.querySelector("[role=status]").textContent = search.value ? `${found.length} of ${rules.length} match “${search.value}”` : "";
  }

  for (const button of all("thead button", table)) {
    button.onclick = () => {
      [key, direction] = [button.dataset.key, key === button.dataset.key ? -direction : 1];
      all("thead th", table).forEach((heading) => heading.removeAttribute("aria-sort"));
      button.parentNode.ariaSort = direction > 0 ? "descending" : "ascending";
      show();
    };
  }
  search.oninput = grouping.onchange = show;
  show();
}

// The rest

// Opens a profile, and leaves the scrolling to the browser, which then knows where Back returns to.
function reveal(id) {
  const target = document.getElementById(id);
  if (target?.tagName === "DETAILS") {
    target.open = true;
    target.querySelector("summary").focus({ preventScroll: true });
  }
  return id;
}

for (const table of all("table.long").filter((list) => list.tBodies[0].rows.length > 12)) {
  const count = table.tBodies[0].rows.length;
  const button = moreButton(count, () => {
    button.textContent = table.classList.toggle("folded") ? `Show all ${count}` : "Show fewer";
  });
  table.classList.add("folded");
  table.after(button);
}
all("a[href^='#profile-']").forEach((link) => link.addEventListener("click", () => reveal(link.hash.slice(1))));
for (const profile of all("details.profile")) {
  profile.querySelector("summary").addEventListener("click", () => {
    const hash = `#${profile.id}`;
    if (!profile.open && location.hash !== hash) history.pushState(null, "", hash);
    if (profile.open && location.hash === hash) history.replaceState(null, "", "#profiles");
  });
}
addEventListener("hashchange", () => reveal(location.hash.slice(1)));
// After a reload the browser would return to a place that has moved, as other profiles are closed again.
all("details.profile").filter(({ id }) => `#${id}` === location.hash).forEach((profile) => {
  reveal(profile.id);
  addEventListener("load", () => setTimeout(() => profile.scrollIntoView()));
});
all("#rules").forEach(startRules);
if (document.getElementById("library")) startCharts(all("figure.chart"));
