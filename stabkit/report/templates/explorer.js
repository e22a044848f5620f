// Controls over finished results. explorer.py describes the data that each ".explorer" holds.
// Text is only ever appended as text nodes, so a feature's name cannot become markup.
"use strict";

const SVG = "http://www.w3.org/2000/svg";
const BOX = { width: 290, height: 230, left: 40, right: 20, top: 24, bottom: 38 };

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS(SVG, tag), attributes, children);
const matches = (row, names, chosen) => names.every((name) => row[name] === chosen[name]);

// What can be shown of `wanted`. Each control offers what was run with the controls before it.
function resolve({ controls, runs }, wanted) {
  const [chosen, offers] = [{}, {}];
  for (const { name, values, slider } of controls) {
    const possible = runs.filter((run) => matches(run, Object.keys(chosen), chosen));
    const offer = values.filter((value) => possible.some((run) => run[name] === value));
    const gap = (value) => (slider ? Math.abs(value - wanted[name]) : Number(value !== wanted[name]));
    chosen[name] = offer.reduce((best, value) => (gap(value) < gap(best) ? value : best));
    offers[name] = offer;
  }
  return { chosen, offers };
}

function control({ name, title, slider, values, labels }, choose) {
  // A browser that refilled the control after Back would do so without telling us.
  const shared = { name, autocomplete: "off", "aria-label": title };
  const input = slider ? html("input", { ...shared, type: "range" }) : html("select", shared);
  const readout = html("output", { "aria-hidden": true });
  const label = (value) => labels[values.indexOf(value)];
  let offered = [];
  input.addEventListener("input", () => choose(name, offered[input.value]));
  const show = (offer, value) => {
    if (slider) filled(input, { min: 0, max: offer.length - 1, "aria-valuetext": label(value) }, []);
    else if (String(offer) !== String(offered))
      input.replaceChildren(...offer.map((each, place) => html("option", { value: place }, label(each))));
    offered = offer;
    input.value = offer.indexOf(value);
    readout.textContent = label(value);
  };
  return { name, title, label, show, node: html("label", {}, title, input, ...(slider ? [readout] : [])) };
}

// A row holds the values of `keys`, and then its cells.
function table({ keys, headings, numeric, rows }, chosen) {
  const found = rows.filter((row) => keys.every((key, i) => row[i] === chosen[key]));
  if (!found.length) return [];
  const row = (tag, cells) =>
    html("tr", {}, ...cells.map((cell, i) => html(tag, { class: numeric[i] ? "number" : "" }, cell)));
  const body = html("tbody", {}, ...found.map((cells) => row("td", cells.slice(keys.length))));
  return [html("div", { class: "scrolls" }, html("table", {}, html("thead", {}, row("th", headings)), body))];
}

// Round numbers that enclose all of `values`.
function linearTicks(values) {
  const low = Math.min(...values);
  const high = Math.max(...values, low + 0.01);
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (power * factor) <= 5);
  const first = Math.floor(low / step + 0.05); // a value just under a tick earns no new one
  const count = Math.ceil(high / step) - first + 1;
  return Array.from({ length: count }, (_, i) => Number(((first + i) * step).toPrecision(6)));
}

function logTicks(low, high) {
  const powers = Array.from({ length: 16 }, (_, i) => 10 ** (i - 6));
  const inside = powers.filter((power) => low <= power && power <= high);
  return inside.length > 1 ? inside : [...new Set([low, high])];
}

function scale(low, high, start, end) {
  return (value) => start + ((end - start) * (value - low)) / (high - low || 1);
}

// The axes are those of all the data, so that they stand still while the controls move.
function frame(lines, { y, title }) {
  const xs = lines.points.map((point) => point[lines.x]);
  const [low, high] = [Math.min(...xs), Math.max(...xs)];
  const ticks = linearTicks(lines.points.map((point) => point[y]).filter(Number.isFinite));
  const [right, floor] = [BOX.width - BOX.right, BOX.height - BOX.bottom];
  const along = scale(Math.log(low), Math.log(high), BOX.left, right);
  const across = (value) => along(Math.log(value));
  const up = scale(ticks[0], ticks.at(-1), floor, BOX.top);
  const text = (x, y, anchor, words) => svg("text", { x, y, "text-anchor": anchor }, words);
  const picture = svg(
    "svg",
    { viewBox: `0 0 ${BOX.width} ${BOX.height}`, role: "img", "aria-label": title },
    text(BOX.left, 12, "start", title),
    text((BOX.left + right) / 2, BOX.height - 4, "middle", lines.xTitle),
    ...logTicks(low, high).map((x) => text(across(x), floor + 15, "middle", x.toLocaleString("en"))),
    ...ticks.flatMap((tick) => [
      svg("path", { d: `M${BOX.left} ${up(tick)}H${right}`, stroke: "#e3e3e3" }),
      text(BOX.left - 6, up(tick) + 4, "end", String(tick)),
    ]),
  );
  return { picture, across, up, floor };
}

function panel(lines, measure, chosen) {
  const { picture, across, up, floor } = frame(lines, measure);
  const shown = lines.points.filter(
    (point) => matches(point, lines.filters, chosen) && Number.isFinite(point[measure.y]),
  );
  if (lines.x in chosen) {
    const d = `M${across(chosen[lines.x])} ${BOX.top}V${floor}`;
    picture.append(svg("path", { d, stroke: "#767676", "stroke-dasharray": "2 3" }));
  }
  for (const { name, colour } of lines.looks) {
    const points = shown.filter((point) => point[lines.series] === name);
    const place = (point) => [across(point[lines.x]), up(point[measure.y])];
    const opacity = (chosen[lines.series] ?? name) === name ? 1 : 0.3;
    const line = { points: points.map(place).join(" "), fill: "none", "stroke-width": 2 };
    const dots = points.map((point) => {
      const [cx, cy] = place(point);
      return svg("circle", { cx, cy, r: point[lines.x] === chosen[lines.x] ? 4 : 1.5 });
    });
    const look = { stroke: colour, fill: colour, opacity, "data-series": name };
    picture.append(svg("g", look, svg("polyline", line), ...dots));
  }
  return picture;
}

function chart(lines, chosen) {
  const key = ({ label, colour }) => html("span", {}, html("i", { style: `background:${colour}` }), label);
  return [
    html("div", { class: "panels" }, ...lines.panels.map((measure) => panel(lines, measure, chosen))),
    html("div", { class: "legend" }, ...lines.looks.map(key)),
  ];
}

document.querySelectorAll(".explorer").forEach((explorer, number) => {
  const data = JSON.parse(explorer.querySelector("script").textContent);
  // The choice is kept with the page's entry in the history, so Back and Forward return to it.
  const first = Object.fromEntries(data.controls.map(({ name, first }) => [name, first]));
  const wanted = { ...first, ...history.state?.[number] };
  const remember = () => history.replaceState({ ...history.state, [number]: wanted }, "");
  const controls = data.controls.map((each) =>
    control(each, (name, value) => {
      wanted[name] = value;
      redraw();
      remember();
    }),
  );
  const [moved, view] = [html("p", { class: "moved", role: "status" }), html("div")];

  // The controls and the view are both drawn from `chosen`, so they cannot disagree.
  function redraw() {
    const { chosen, offers } = resolve(data, wanted);
    for (const { name, show } of controls) show(offers[name], chosen[name]);
    moved.textContent = controls
      .filter(({ name, label }) => chosen[name] !== wanted[name] && label(wanted[name]))
      .map(({ name, title, label }) => `${title}: showing ${label(chosen[name])}, as this choice has no results for ${label(wanted[name])}.`)
      .join(" ");
    view.replaceChildren(
      ...(data.lines ? chart(data.lines, chosen) : []),
      html("div", { class: "tables" }, ...data.tables.flatMap((source) => table(source, chosen))),
    );
  }

  explorer.append(html("div", { class: "controls" }, ...controls.map(({ node }) => node)), moved, view);
  addEventListener("pageshow", redraw);
  addEventListener("hashchange", remember);
  redraw();
});
