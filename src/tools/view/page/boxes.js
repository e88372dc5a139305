// The model as a tree of boxes, and their layout. A box is a node, an input, an output, a subgraph or a group of nodes.

const { dagre, graphlib } = dagreD3;
const drawing = JSON.parse(document.getElementById("drawing").textContent);
const tensors = new Map(drawing.tensors.map((tensor) => [tensor.id, { ...tensor, readers: [] }]));
const nodesByName = new Map();

// Layout takes worse than linear time, so a large graph is shown as groups, each of which is laid out when it is opened.
const MOST_BOXES = 300;
const GROUP_SIZE = 60;
// A tensor that is read all over a graph gets one edge. Its other readers show when it is selected.
const MOST_EDGES = 8;
const HEADER = 40;
const MARGIN = 14;

function makeBox(kind, title, detail, children = []) {
  const box = { kind, title, detail, children, inputs: [], outputs: [], steps: [], remarks: [], seconds: 0, open: false };
  for (const child of children) child.parent = box;
  return box;
}

function* descendants(box) {
  yield box;
  for (const child of box.children) yield* descendants(child);
}

function* ancestors(box) {
  for (let above = box.parent; above; above = above.parent) yield above;
}

const typeOf = (id) => tensors.get(id)?.type ?? "";
const nameOf = (id) => tensors.get(id)?.name ?? id;

function connect(box, inputs, outputs) {
  Object.assign(box, { inputs: inputs.filter((id) => tensors.has(id)), outputs: outputs.filter((id) => id) });
  for (const id of box.inputs) tensors.get(id).readers.push(box);
  for (const id of box.outputs) tensors.get(id).maker = box;
  return box;
}

function nodeBox(node) {
  const graphs = node.graphs.map((graph) => Object.assign(makeBox("graph", graph.role, "", contentsOf(graph)), { open: true }));
  const box = makeBox("node", node.op, typeOf(node.outputs[0]), graphs.length === 1 ? graphs[0].children : graphs);
  if (graphs.length) box.detail = node.name;
  nodesByName.set(node.name, box);
  return connect(Object.assign(box, { node }), node.inputs, node.outputs);
}

// In order of depth, so that a run of boxes belongs together. A box that can wait comes just before its first reader.
function inOrderOfUse(boxes) {
  const depths = new Map();
  const needs = new Map();
  const readers = new Map(boxes.map((box) => [box, []]));
  for (const box of boxes) {
    const makers = [...descendants(box)].flatMap((each) => each.inputs).map((id) => tensors.get(id).maker);
    needs.set(box, [...new Set(makers)].filter((maker) => depths.has(maker)));
    depths.set(box, needs.get(box).reduce((depth, need) => Math.max(depth, depths.get(need) + 1), 0));
    for (const need of needs.get(box)) readers.get(need).push(box);
  }
  for (const box of [...boxes].reverse()) {
    if (readers.get(box).length < Math.max(1, needs.get(box).length)) continue;
    depths.set(box, readers.get(box).reduce((depth, reader) => Math.min(depth, depths.get(reader) - 1), Infinity));
  }
  return [...boxes].sort((a, b) => depths.get(a) - depths.get(b));
}

function grouped(boxes) {
  if (boxes.length <= MOST_BOXES) return boxes;
  const groups = [];
  for (let i = 0; i < boxes.length; i += GROUP_SIZE) {
    const group = makeBox("group", "", "", boxes.slice(i, i + GROUP_SIZE));
    const names = [...descendants(group)].filter((box) => box.node).map((box) => box.node.name);
    groups.push(Object.assign(group, { title: `${names.length} nodes`, detail: `up to ${names.at(-1)}` }));
  }
  return grouped(groups);
}

function contentsOf(graph) {
  const inputs = graph.inputs.map((id) => connect(makeBox("port", nameOf(id), typeOf(id)), [], [id]));
  const nodes = graph.nodes.map(nodeBox);
  // What a loop only hands on to its next turn is drawn once.
  const outputs = graph.outputs.filter((id) => !graph.role || !graph.inputs.includes(id)).map((id) => connect(makeBox("port", nameOf(id), typeOf(id)), [id], []));
  return [...inputs, ...(nodes.length > MOST_BOXES ? grouped(inOrderOfUse(nodes)) : nodes), ...outputs];
}

const root = Object.assign(makeBox("graph", "", "", contentsOf(drawing.graph)), { open: true });

for (const step of drawing.steps) {
  step.boxes = [...new Set(step.nodes)].map((name) => nodesByName.get(name)).filter((box) => box);
  for (const box of step.boxes) box.steps.push(step);
  const holders = new Set(step.boxes.flatMap((box) => [box, ...ancestors(box)]));
  for (const box of holders) box.seconds += step.seconds;
}

for (const [level, remarks] of [["note", drawing.notes], ["fault", drawing.faults]]) {
  for (const remark of remarks) {
    const names = [remark.node, ...remark.within.map((around) => around.node).reverse()];
    Object.assign(remark, { level, box: names.map((name) => nodesByName.get(name)).find((box) => box) });
    if (!remark.box) continue;
    remark.box.remarks.push(remark);
    for (const box of [remark.box, ...ancestors(remark.box)]) box.level = level;
  }
}

// Between the children of `box`. What a child's own descendants read or make counts as that child's.
function edgesIn(box) {
  const childOf = (inner) => [inner, ...ancestors(inner)].find((each) => each.parent === box);
  const edges = [];
  for (const to of box.children) {
    const makers = [...descendants(to)].flatMap((each) => each.inputs).map((id) => tensors.get(id).maker);
    for (const from of new Set(makers.filter((maker) => maker).map(childOf))) {
      if (from && from !== to) edges.push({ from, to });
    }
  }
  const counts = new Map();
  for (const { from } of edges) counts.set(from, (counts.get(from) ?? 0) + 1);
  const drawn = new Set();
  return edges.filter(({ from }) => counts.get(from) <= MOST_EDGES || (!drawn.has(from) && drawn.add(from)));
}

const shorten = (text, length) => (text.length > length ? `${text.slice(0, 8)}…${text.slice(9 - length)}` : text);
const titleOf = (box) => (box.children.length && box.kind !== "graph" ? (box.open ? "▾ " : "▸ ") : "") + shorten(box.title, 22);

// On a box, a size that is a long expression is only a "?". The panel has it in full.
function detailOf(box) {
  let text = box.detail;
  for (let last; text !== last; ) [last, text] = [text, text.replace(/\([^()]*\)/g, "\0")];
  const sizes = text.replace(/(?<=\[|, )[^,[\]]*\0[^,[\]]*/g, "?");
  return shorten(sizes.includes("\0") ? box.detail : sizes, 36);
}

// Sets the size of `box`, and if it is open, the corner of each child within it.
function layOut(box) {
  if (box.isLaidOut) return;
  box.isLaidOut = true;
  box.width = Math.max(70, 22 + Math.max(titleOf(box).length * 7.8, detailOf(box).length * 5.7));
  box.height = box.detail ? HEADER : 26;
  if (!box.open || !box.children.length) return;

  const top = box.height;
  const graph = new graphlib.Graph().setGraph({ ranksep: 26, nodesep: 18, edgesep: 10 });
  const ids = new Map(box.children.map((child, index) => [child, `n${index}`]));
  for (const child of box.children) {
    layOut(child);
    graph.setNode(ids.get(child), { width: child.width, height: child.height });
  }
  box.edges = edgesIn(box);
  for (const edge of box.edges) graph.setEdge(ids.get(edge.from), ids.get(edge.to), {});
  dagre.layout(graph);

  const routes = box.edges.map((edge) => graph.edge(ids.get(edge.from), ids.get(edge.to)).points);
  const places = box.children.map((child) => graph.node(ids.get(child)));
  const xs = [...routes.flat().map(({ x }) => x), ...places.flatMap(({ x, width }) => [x - width / 2, x + width / 2])];
  const [left, right] = [xs.reduce((a, b) => Math.min(a, b)), xs.reduce((a, b) => Math.max(a, b))];
  box.width = Math.max(box.width, right - left + 2 * MARGIN);
  box.height = top + graph.graph().height + MARGIN;
  const shift = (box.width - right - left) / 2;
  box.children.forEach((child, i) => {
    child.x = places[i].x - child.width / 2 + shift;
    child.y = places[i].y - child.height / 2 + top;
  });
  box.edges.forEach((edge, i) => (edge.points = routes[i].map(({ x, y }) => [x + shift, y + top])));
}

function setOpen(box, open) {
  if (box.open === open) return;
  box.open = open;
  for (const each of [box, ...ancestors(box)]) each.isLaidOut = false;
}

function cornerOf(box) {
  return [box, ...ancestors(box)].reduce(([x, y], each) => [x + (each.x ?? 0), y + (each.y ?? 0)], [0, 0]);
}
