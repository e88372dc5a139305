// The side panel: what the search finds, or else the selected box, or else the faults and the slowest steps.

const panel = document.getElementById("panel");
const search = document.getElementById("search");
const MOST_ROWS = 100;

function append(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

// Each row is [text, small text, the box that it leads to, a class].
function section(title, rows) {
  if (rows.length) append(panel, "h3", title);
  for (const [text, small, box, className = ""] of rows.slice(0, MOST_ROWS)) {
    const row = append(panel, box ? "button" : "div", text, `row ${className}`);
    append(row, "small", small ?? "");
    if (box) row.addEventListener("click", () => ((search.value = ""), reveal(box)));
  }
  if (rows.length > MOST_ROWS) append(panel, "div", `and ${rows.length - MOST_ROWS} more`, "row");
}

const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const boxRow = (box) => [box.node?.name ?? box.title, box.node ? `${box.title}  ${typeOf(box.outputs[0])}` : box.detail, box];

function duration(seconds) {
  const share = `${((100 * seconds) / root.seconds).toFixed(1)}%`;
  return seconds < 1e-3 ? `${(seconds * 1e6).toFixed(1)} µs, ${share}` : `${(seconds * 1e3).toFixed(2)} ms, ${share}`;
}

function remarkRow({ node, operator, subject, message, remedy, box, level }) {
  const place = node === null ? subject : `${node} (${operator})`;
  return [place ? `${place}: ${message}` : message, remedy, box, level];
}

function tensorRow(id, box) {
  const { name, type, value } = tensors.get(id);
  return [name, value === null ? type : `${type} constant ${value}`, box];
}

function showBox(box) {
  append(panel, "h2", box.title);
  append(panel, "div", box.node?.name ?? box.detail);
  section("Faults and notes", box.remarks.map(remarkRow));
  if (box.seconds > 0) section("Time in one run", [[duration(box.seconds)]]);
  section("Inputs", box.inputs.map((id) => tensorRow(id, tensors.get(id).maker)));
  section("Outputs", box.outputs.map((id) => tensorRow(id)));
  section("Attributes", (box.node?.attributes ?? []).map((text) => [text]));
  section("Runs as", [...new Set(box.steps.map((step) => step.kernel))].map((kernel) => [kernel]));
  if (box.element.classList.contains("free")) section("Runs as", [["No step of its own", "It is folded, merged, or a view."]]);
  section("Fused with", [...new Set(box.steps.flatMap((step) => step.boxes))].filter((each) => each !== box).map(boxRow));
  section("Read by", [...new Set(box.outputs.flatMap((id) => tensors.get(id).readers))].map(boxRow));
}

function matches(query) {
  const texts = (box) => [box.title, box.node?.name ?? "", ...box.outputs.map(nameOf)].map((text) => text.toLowerCase());
  const found = [...descendants(root)].filter((box) => (box.node || box.kind === "port") && texts(box).some((text) => text.includes(query)));
  return found.sort((a, b) => texts(b).includes(query) - texts(a).includes(query));
}

function showOverview() {
  section(counted(drawing.faults.length, "fault"), drawing.faults.map(remarkRow));
  section(counted(drawing.notes.length, "note"), drawing.notes.map(remarkRow));
  const timed = drawing.steps.filter((step) => step.seconds > 0 && step.boxes.length).sort((a, b) => b.seconds - a.seconds);
  const stepRow = (step) => [`${step.kernel}: ${duration(step.seconds)}`, shorten(step.nodes.join(", "), 90), step.boxes[0]];
  section("Slowest steps", timed.slice(0, 8).map(stepRow));
  const ports = root.children.filter((box) => box.kind === "port");
  section("Inputs", ports.filter((box) => box.outputs.length).map(boxRow));
  section("Outputs", ports.filter((box) => !box.outputs.length).map(boxRow));
  section("Keys", [["Drag or scroll to move, and scroll with Ctrl to zoom.", "Click the head of a loop, a branch or a group to open or close it."]]);
}

function showPanel() {
  panel.replaceChildren();
  const query = search.value.trim().toLowerCase();
  if (!query) return selected ? showBox(selected) : showOverview();
  const found = matches(query);
  section(`${found.length} found`, found.length ? found.map(boxRow) : [["Nothing matches."]]);
}

search.addEventListener("input", showPanel);
search.addEventListener("keydown", (event) => event.key === "Enter" && panel.querySelector("button")?.click());
document.getElementById("fit").addEventListener("click", () => fit());
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") (search.value = ""), select(null);
  if (event.target === search || event.ctrlKey || event.metaKey) return;
  if (event.key === "f") fit();
  if (event.key === "/") event.preventDefault(), search.focus();
});

document.title = document.getElementById("title").textContent = drawing.title;
document.getElementById("summary").textContent = `${counted(nodesByName.size, "node")}, ${counted(drawing.faults.length, "fault")}`;
for (const [name, text, isShown] of [["fused", "fused", drawing.built], ["free", "no step", drawing.built], ["time", "time", drawing.profiled]]) {
  if (isShown) append(document.getElementById("legend"), "span", text).prepend(Object.assign(document.createElement("i"), { className: name }));
}
// A small model starts with its loops and branches open.
if (nodesByName.size <= MOST_BOXES) for (const box of nodesByName.values()) setOpen(box, box.children.length > 0);
redraw();
fit(0.8);
showPanel();
