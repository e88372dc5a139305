// Drawing, panning and zooming. Text from the model only ever becomes a text node.

const canvas = document.getElementById("canvas");
const scene = document.getElementById("scene");
const camera = { x: 0, y: 0, scale: 1 };
const slowest = [...nodesByName.values()].reduce((most, box) => Math.max(most, box.children.length ? 0 : box.seconds), 0);
let selected = null;

function shape(parent, tag, attributes, text) {
  const element = parent.appendChild(document.createElementNS(canvas.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (text !== undefined) element.textContent = text;
  return element;
}

function curveThrough(points) {
  const bends = points.slice(1, -1).map(([x, y], i) => {
    const [nextX, nextY] = points[i + 2];
    return i + 3 < points.length ? `Q${x},${y} ${(x + nextX) / 2},${(y + nextY) / 2}` : `Q${x},${y} ${nextX},${nextY}`;
  });
  return `M${points[0]}${bends.join("")}`;
}

const areFused = (a, b) => a.steps.some((step) => step.boxes.includes(b));

function classesOf(box) {
  const holds = box.children.length > 0;
  const isFused = box.steps.some((step) => step.boxes.length > 1);
  // What has no shape yet is compiled on first use, and may get a step then.
  const hasShape = /[^.]\]$/.test(typeOf(box.outputs[0]));
  const isFree = drawing.built && box.node && hasShape && !holds && !box.steps.length;
  return ["box", box.kind, holds && "holder", box.open && "open", isFused && !holds && "fused", isFree && "free", box.level];
}

function draw(box, parent) {
  box.element = shape(parent, "g", { transform: `translate(${box.x ?? 0},${box.y ?? 0})` });
  box.element.box = box;
  if (box !== root) {
    box.element.setAttribute("class", classesOf(box).filter((name) => name).join(" "));
    const frame = shape(box.element, "rect", { width: box.width, height: box.height, rx: box.kind === "port" ? 16 : 5 });
    shape(frame, "title", {}, box.node?.name ?? box.title);
    if (box.seconds > 0 && !box.open) {
      const heat = Math.sqrt(Math.min(1, box.seconds / slowest));
      frame.style.fill = `hsl(${45 - 33 * heat} 100% ${97 - 31 * heat}%)`;
    }
    const place = box.open ? { x: 10 } : { x: box.width / 2, "text-anchor": "middle" };
    shape(box.element, "text", { ...place, y: 17, class: "title" }, titleOf(box));
    shape(box.element, "text", { ...place, y: 31, class: "detail" }, detailOf(box));
  }
  if (!box.open || !box.children.length) return;
  for (const { from, to, points } of box.edges) {
    shape(box.element, "path", { d: curveThrough(points), class: areFused(from, to) ? "edge fused" : "edge" });
  }
  for (const child of box.children) draw(child, box.element);
}

function redraw() {
  layOut(root);
  scene.replaceChildren();
  draw(root, scene);
  highlight();
}

function highlight() {
  for (const element of scene.querySelectorAll(".selected, .related")) element.classList.remove("selected", "related");
  if (!selected) return;
  const makers = selected.inputs.map((id) => tensors.get(id).maker);
  const readers = selected.outputs.flatMap((id) => tensors.get(id).readers);
  for (const box of [...makers, ...readers].filter((each) => each)) {
    [box, ...ancestors(box)].find((each) => each.element?.isConnected).element.classList.add("related");
  }
  selected.element?.classList.add("selected");
}

function moveCamera(x, y, scale = camera.scale) {
  Object.assign(camera, { x, y, scale });
  scene.setAttribute("transform", `translate(${x},${y}) scale(${scale})`);
}

// A long graph is shown from its top, and not so small that it cannot be read.
function fit(smallest = 0.002) {
  const { width, height } = canvas.getBoundingClientRect();
  const scale = Math.max(smallest, Math.min(1, (width - 20) / root.width, height / root.height));
  moveCamera((width - root.width * scale) / 2, 0, scale);
}

function select(box) {
  selected = box;
  highlight();
  showPanel();
}

function reveal(box) {
  for (const above of ancestors(box)) setOpen(above, true);
  redraw();
  const [x, y] = cornerOf(box);
  const { width, height } = canvas.getBoundingClientRect();
  moveCamera(Math.max(20, (width - box.width) / 2) - x, height / 2 - y - HEADER / 2, 1);
  select(box);
}

// The corner that was clicked stays where it is.
function toggle(box) {
  const [x, y] = cornerOf(box);
  setOpen(box, !box.open);
  redraw();
  const [newX, newY] = cornerOf(box);
  moveCamera(camera.x + (x - newX) * camera.scale, camera.y + (y - newY) * camera.scale);
}

let drag = null;
canvas.addEventListener("pointerdown", (event) => (drag = { x: event.clientX, y: event.clientY, from: { ...camera } }));
window.addEventListener("pointermove", (event) => {
  if (!drag || !event.buttons) return;
  const [dx, dy] = [event.clientX - drag.x, event.clientY - drag.y];
  drag.hasMoved ||= Math.hypot(dx, dy) > 4;
  if (drag.hasMoved) moveCamera(drag.from.x + dx, drag.from.y + dy);
});
window.addEventListener("pointerup", () => setTimeout(() => (drag = null)));
canvas.addEventListener("click", (event) => {
  if (drag?.hasMoved) return;
  const element = event.target.closest(".box");
  const box = element?.box.kind === "graph" ? element.box.parent : element?.box;
  const isOnHeader = element && event.clientY - box.element.getBoundingClientRect().top < HEADER * camera.scale;
  if (box?.children.length && isOnHeader) toggle(box);
  select(box ?? null);
});
canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  if (!event.ctrlKey && !event.metaKey) return moveCamera(camera.x - event.deltaX, camera.y - event.deltaY);
  const scale = Math.min(3, Math.max(0.002, camera.scale * Math.exp(-event.deltaY / 400)));
  const { left, top } = canvas.getBoundingClientRect();
  const [x, y, ratio] = [event.clientX - left, event.clientY - top, scale / camera.scale];
  moveCamera(x - (x - camera.x) * ratio, y - (y - camera.y) * ratio, scale);
}, { passive: false });
