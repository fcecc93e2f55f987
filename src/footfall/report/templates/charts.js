"use strict";
// Each kind of chart turns its data into Plotly's traces and layout, and into rows for its table.

const calendar = JSON.parse(document.getElementById("calendar").textContent);
const DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const HOURS = Array.from({ length: 24 }, (_, hour) => hour);
const sum = (values) => values.reduce((a, b) => a + b, 0);
const number = (value) => value.toLocaleString("en");
const percent = (share) => (100 * share).toFixed(share < 0.0995 ? 1 : 0) + "%";
const dataOf = (figure) => JSON.parse(figure.querySelector("script").textContent);
const colourOf = (element, name) => getComputedStyle(element).getPropertyValue(`--${name}`).trim();
const faded = (hex, opacity) => `rgba(${[1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16))},${opacity})`;
// Plotly reads some tags in its labels, links among them.
const literal = (text) => text.replace(/[&<>%$]/g, (mark) => `&#${mark.charCodeAt(0)};`);
const tail = (text, width) => (text.length > width ? "…" + text.slice(1 - width) : text);

function axes(colour) {
  const axis = { fixedrange: true, zeroline: false, automargin: true, gridcolor: colour("rule") };
  return { xaxis: { ...axis, showgrid: false }, yaxis: { ...axis, rangemode: "tozero", nticks: 5, tickformat: ",~r" } };
}

function time({ series, also }, colour) {
  const shown = series.filter(([, , values]) => sum(values));
  const last = calendar.bars.length - 1;
  const opacity = calendar.bars.map((_, at) => (last > 1 && (at === 0 || at === last) ? 0.5 : 1));
  const traces = shown.map(([name, tone, y]) => ({
    type: "bar", name, x: calendar.bars, y, marker: { color: colour(tone), opacity, line: { width: 0 } },
    customdata: also?.[1], hovertemplate: "%{y:,}" + (also ? `<br>${also[0]} : %{customdata:,}` : ""),
  }));
  const layout = { ...axes(colour), barmode: "stack", bargap: 0.15, hovermode: "x unified", showlegend: shown.length > 1 };
  layout.legend = { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" };
  const columns = [...shown.map(([name, , values]) => [name, values]), ...(also ? [also] : [])];
  const rows = calendar.bars.map((bar, at) => [bar.slice(0, calendar.grain === "hour" ? 16 : 10), ...columns.map(([, values]) => values[at])]);
  return { traces, layout, rows: [["From", ...columns.map(([name]) => name)], ...rows] };
}

function hours({ counts }, colour) {
  const week = dataOf(document.querySelector(".chart.week")).counts;
  const shares = (values) => values.map((value) => value / sum(values));
  const own = shares(counts), site = shares(HOURS.map((hour) => sum(week.map((day) => day[hour]))));
  const layout = { ...axes(colour), bargap: 0.15, hovermode: "x unified" };
  Object.assign(layout.xaxis, { dtick: 3, ticksuffix: ":00" });
  Object.assign(layout.yaxis, { tickformat: ".0%", hoverformat: ".1%", nticks: 4 });
  const traces = [
    { type: "bar", name: "This profile", x: HOURS, y: own, marker: { color: colour("own") } },
    { type: "scatter", mode: "lines", name: "Whole site", x: HOURS, y: site, line: { color: colour("ink"), width: 1.5 } },
  ];
  return { traces, layout, rows: [["Hour", "This profile", "Whole site"], ...HOURS.map((hour) => [`${hour}:00`, percent(own[hour]), percent(site[hour])])] };
}

function week({ counts }, colour) {
  const layout = axes(colour);
  Object.assign(layout.xaxis, { dtick: 3, ticksuffix: ":00" });
  layout.yaxis = { fixedrange: true, automargin: true, autorange: "reversed", showgrid: false, ticks: "" };
  const trace = {
    type: "heatmap", x: HOURS, y: DAYS, z: counts, zmin: 0, xgap: 2, ygap: 2, showscale: false,
    colorscale: [[0, colour("paper")], [1, colour("people")]], hovertemplate: "%{y} %{x}: %{z:,} visits<extra></extra>",
  };
  return { traces: [trace], layout, rows: [["Hour", ...DAYS], ...HOURS.map((hour) => [`${hour}:00`, ...counts.map((day) => day[hour])])] };
}

const isPage = ([, kind]) => kind === "page" || kind === "section";
const nodeName = (node, pixels) => (node[2] === "/" ? "/ (home)" : literal(tail(node[2], Math.floor(pixels / 6.4))));
const NARROWEST_FLOW = 600; // pixels; with fewer, the columns' labels have no room

// A flow on a phone: its columns one below the other, each as a list of bars.
function steps(columns, inColumn, shareOf, colour, width) {
  const lines = columns.flatMap((title, at) => [title, ...inColumn[at]]);
  const isTitle = (line) => typeof line === "string";
  const trace = {
    type: "bar", orientation: "h", y: lines.map((_, at) => at), x: lines.map((line) => (isTitle(line) ? 0 : shareOf(line))),
    marker: { color: lines.map((line) => faded(colour(isPage(line) ? "own" : "rest"), 0.3)) }, hoverinfo: "skip",
  };
  const annotations = lines.map((line, y) => ({
    xref: "paper", x: 0, y, xanchor: "left", showarrow: false, font: { color: colour(isPage(line) ? "ink" : "faint") },
    text: isTitle(line) ? `<b>${line}</b>` : `<b>${percent(shareOf(line))}</b> ${nodeName(line, 0.88 * width - 60)}`,
  }));
  const axis = (range) => ({ visible: false, fixedrange: true, range });
  return { traces: [trace], layout: { annotations, height: 22 * lines.length + 16, xaxis: axis([0, 1]), yaxis: axis([lines.length - 0.5, -0.5]) } };
}

function flow({ columns, nodes, links }, colour, { width, height }, isCentred = false) {
  const inColumn = columns.map((_, column) => nodes.filter(([at]) => at === column));
  const totals = inColumn.map((some) => sum(some.map((node) => node[3])));
  const shareOf = ([column, , , count]) => count / totals[isCentred ? column : 0];
  const rows = [["From", "To", "Count"], ...links.map(([from, to, count]) => [`${columns[nodes[from][0]]}: ${nodes[from][2]}`, nodes[to][2], count])];
  if (width < NARROWEST_FLOW) return { ...steps(columns, inColumn, shareOf, colour, width), rows };
  const room = width / (columns.length + (isCentred ? 0.5 : 0)), top = 28, pad = 15, inner = height - top - 10;
  // Nodes are placed here, so that the labels can stand beside them. This is the scale that Plotly picks.
  const spare = inColumn.map((some) => inner - pad * (some.length - 1));
  const scale = Math.min(...spare.map((pixels, at) => pixels / totals[at]));
  const filled = spare.map((pixels, at) => (isCentred ? (pixels - scale * totals[at]) / 2 : 0));
  const y = nodes.map(([column, , , count]) => ((filled[column] += count * scale + pad) - pad - (count * scale) / 2) / inner);
  const x = nodes.map(([column]) => 0.001 + (0.998 * column) / (columns.length - 1));
  const tone = (node) => (isPage(node) ? colour("own") : colour("rest"));
  const trace = {
    type: "sankey", arrangement: "fixed",
    node: {
      x, y, pad, thickness: 10, align: "left", color: nodes.map(tone), line: { width: 0 },
      customdata: nodes.map((node) => `${literal(tail(node[2], 80))}<br>${number(node[3])}`), hovertemplate: "%{customdata}<extra></extra>",
    },
    link: {
      source: links.map((link) => link[0]), target: links.map((link) => link[1]), value: links.map((link) => link[2]),
      color: links.map(([from, to]) => faded(tone(nodes[isCentred && !nodes[from][0] ? from : to]), nodes[to][1] === "left" ? 0.13 : 0.24)),
      line: { width: 0 }, hovercolor: links.map(() => faded(colour("own"), 0.6)),
      customdata: links.map(([from, to, count]) => `${literal(tail(nodes[from][2], 80))}<br>→ ${literal(tail(nodes[to][2], 80))}<br>${number(count)}`),
      hovertemplate: "%{customdata}<extra></extra>",
    },
  };
  const label = (column, gap) => {
    const isLeft = isCentred && !column;
    return { xref: "paper", yref: "paper", showarrow: false, borderpad: 0, xanchor: isLeft ? "right" : "left", xshift: isLeft ? -gap : gap };
  };
  const annotations = [
    ...columns.map((text, at) => ({ ...label(at, -6), text: `<b>${text}</b>`, x: at / (columns.length - 1), y: 1, yanchor: "bottom", yshift: 9 })),
    ...nodes.map((node, at) => ({
      ...label(node[0], 8), x: x[at], y: 1 - y[at], yanchor: "middle", text: `<b>${percent(shareOf(node))}</b> ${nodeName(node, room - 58)}`,
      bgcolor: faded(colour("card"), 0.7), font: { color: colour(isPage(node) ? "ink" : "faint") },
    })),
  ];
  return { traces: [trace], layout: { annotations, margin: { l: isCentred ? room : 8, r: room, t: top, b: 10 } }, rows };
}

const around = ({ flows }, colour, size) => flow(flows[document.querySelector("#around select").selectedIndex], colour, size, true);

function wrapped(text, width, most) {
  const lines = text.match(new RegExp(`\\S.{0,${width - 1}}(?=\\s|$)|\\S{${width}}`, "gu")) ?? [];
  return lines.slice(0, most).map(literal).join("<br>") + (lines.length > most ? "…" : "");
}

function map({ circles, links }, colour, { width, height }) {
  const [across, up] = height > width ? [4, 3] : [3, 4]; // upright on a phone
  const range = (at) => [Math.min(...circles.map((circle) => circle[at] - circle[5])) - 0.03, Math.max(...circles.map((circle) => circle[at] + circle[5])) + 0.03];
  const [wide, high] = [range(across), range(up)];
  const scale = Math.min(width / (wide[1] - wide[0]), height / (high[1] - high[0]));
  const axis = ([low, top], pixels) => ({ visible: false, fixedrange: true, range: [-1, 1].map((side) => (low + top + (side * pixels) / scale) / 2) });
  const most = Math.max(...links.map((link) => link[2]));
  const lines = links.map(([a, b, count]) => ({
    type: "scatter", mode: "lines", hoverinfo: "skip", x: [a, b].map((end) => circles[end][across]), y: [a, b].map((end) => circles[end][up]),
    line: { color: faded(colour("faint"), 0.45), width: 1 + (11 * count) / most },
  }));
  const text = circles.map(([id, name, , , , radius]) => {
    const letters = Math.floor((radius * scale) / 4.1);
    return letters < 8 ? `${id}` : `<b>${id}</b><br>${wrapped(name, letters, letters < 11 ? 1 : letters < 15 ? 2 : 3)}`;
  });
  const trace = {
    type: "scatter", mode: "markers+text", x: circles.map((circle) => circle[across]), y: circles.map((circle) => circle[up]),
    text, textfont: { color: colour("on-colour") }, ids: circles.map(([id]) => `profile-${id}`),
    marker: {
      size: circles.map((circle) => 2 * circle[5] * scale), opacity: 1, line: { width: 0 },
      color: circles.map(([id]) => colourOf(document.getElementById(`profile-${id}`), "own")),
    },
    customdata: circles.map(([, name, visits]) => `${literal(name)}<br>${number(visits)} visits`), hovertemplate: "%{customdata}<extra></extra>",
  };
  const layout = { xaxis: axis(wide, width), yaxis: axis(high, height), margin: { l: 0, r: 0, t: 0, b: 0 } };
  const rows = links.map(([a, b, count]) => [circles[a][1], circles[b][1], count]);
  return { traces: [...lines, trace], layout, rows: [["Profile", "Overlaps with", "Shared visits"], ...rows] };
}

const CHARTS = { time, hours, week, flow, around, map };
