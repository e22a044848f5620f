// A slider over a list of numbers, with a box that shows the chosen one and takes a typed one.
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const written = (number) => number.toLocaleString("en", { maximumFractionDigits: 10 });

function render({ model, el }) {
  const title = model.get("description");
  const range = element("input", { type: "range", min: 0, ariaLabel: title });
  const box = element("input", { type: "text", size: 6, ariaLabel: `${title}, typed` });
  const note = element("span", { role: "status" });
  const read = (value) => {
    box.value = written(value);
    range.setAttribute("aria-valuetext", box.value);
  };
  const show = () => {
    range.max = model.get("options").length - 1;
    range.value = model.get("options").indexOf(model.get("value"));
    read(model.get("value"));
    note.textContent = "";
  };
  const choose = (value) => {
    model.set("value", value);
    model.save_changes();
    show();
  };
  range.oninput = () => read(model.get("options")[range.value]);
  range.onchange = () => choose(model.get("options")[range.value]);
  box.onchange = () => {
    const typed = Number(box.value.replace(/,(?=\d{3})|\s/g, "") || NaN);
    const gap = (value) => Math.abs(value - typed);
    const nearest = model.get("options").reduce((a, b) => (gap(b) < gap(a) ? b : a));
    choose(Number.isFinite(typed) ? nearest : model.get("value"));
    if (!Number.isFinite(typed)) note.textContent = "Type a number.";
    else if (nearest !== typed) note.textContent = `The nearest to ${written(typed)} that was run.`;
  };
  box.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    box.onchange();
  };
  model.on("change:value change:options", show);
  // Without this, JupyterLab takes the arrow keys and Enter for itself.
  range.dataset.lmSuppressShortcuts = box.dataset.lmSuppressShortcuts = "true";
  const row = element("div", { style: "display:flex; gap:8px; align-items:center; margin:4px 8px" });
  row.append(element("span", { textContent: title }), range, box, note);
  el.append(row);
  show();
}

export default { render };
