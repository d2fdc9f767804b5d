// Lays out the data-flow graph with dagre. The nodes are links that the server wrote; this places them and draws the edges.

const WIDTH = 232;
const HEIGHT = 34;
const GAP = 16;
const SMALLEST_READABLE = 0.75;

export function drawGraph(graph) {
  const drawing = graph.querySelector(".drawing");
  const svg = drawing.querySelector("svg");
  const nodes = [...drawing.querySelectorAll(".node")];
  const layout = new dagre.graphlib.Graph().setGraph({ nodesep: GAP, ranksep: nodes.length > 12 ? 34 : 22, edgesep: 12, marginx: GAP, marginy: GAP });
  // Prefixed, because a sender's id may be "constructor" or "__proto__".
  const key = (id) => `span ${id}`;
  for (const node of nodes) layout.setNode(key(node.dataset.span), { width: WIDTH, height: HEIGHT, node });
  for (const [source, target, inferred] of JSON.parse(graph.dataset.edges)) {
    if (source !== target) layout.setEdge(key(source), key(target), { inferred });
  }
  stackLooseNodes(layout);
  dagre.layout(layout);
  if (layout.graph().width * SMALLEST_READABLE > graph.clientWidth) packRanks(layout);

  for (const id of layout.nodes()) {
    const { x, y, node } = layout.node(id);
    Object.assign(node.style, { left: `${x - WIDTH / 2}px`, top: `${y - HEIGHT / 2}px`, width: `${WIDTH}px`, height: `${HEIGHT}px` });
  }
  for (const edge of layout.edges()) {
    const { points, inferred, unseen } = layout.edge(edge);
    if (!unseen) svg.append(line(points, inferred, layout.node(edge.v), layout.node(edge.w)));
  }
  const { width, height } = layout.graph();
  Object.assign(drawing.style, { width: `${width}px`, height: `${height}px` });
  fitWidth(graph);
  graph.classList.add("drawn");
  dragToPan(graph);
}

// Left alone, spans with no edge would make one endless row. They go in columns, in the order in which they ran.
function stackLooseNodes(layout) {
  const loose = layout.nodes().filter((id) => !layout.nodeEdges(id).length);
  const rows = Math.max(6, Math.ceil(loose.length / 3));
  loose.forEach((id, i) => i % rows && layout.setEdge(loose[i - 1], id, { unseen: true }));
}

// Dagre keeps long edges straight, so a long run drifts sideways by thousands of pixels. This keeps its ranks and
// their order, and closes the gaps towards the middle.
function packRanks(layout) {
  const bends = layout.edges().flatMap((edge) => bendsOf(layout.edge(edge).points));
  const ranks = [...Map.groupBy([...layout.nodes().map((id) => layout.node(id)), ...bends], ({ y }) => y).values()];
  const room = (item) => (item.node ? WIDTH + GAP : GAP / 2);
  const widths = ranks.map((rank) => rank.reduce((sum, item) => sum + room(item), 0));
  layout.graph().width = Math.max(...widths) + GAP;
  ranks.forEach((rank, i) => {
    let left = (layout.graph().width - widths[i]) / 2;
    for (const item of rank.sort((a, b) => a.x - b.x)) {
      item.x = left + room(item) / 2;
      left += room(item);
    }
  });
}

// Where an edge passes a rank. Dagre's other points lie between ranks.
const bendsOf = (points) => points.slice(2, -2).filter((_, i) => i % 2 === 0);

// Leaves the bottom of one node and enters the top of the other, through dagre's bends.
function line(points, inferred, from, to) {
  const down = Math.sign(to.y - from.y);
  const bends = bendsOf(points);
  const port = (node, towards, side) => ({
    x: node.x + Math.max(-WIDTH / 2 + 20, Math.min(WIDTH / 2 - 20, (towards.x - node.x) / 4)),
    y: node.y + (side * HEIGHT) / 2,
  });
  const beside = bends.flatMap(({ x, y }) => [{ x, y: y - (down * HEIGHT) / 2 }, { x, y: y + (down * HEIGHT) / 2 }]);
  const route = [port(from, bends[0] ?? to, down), ...beside, port(to, bends.at(-1) ?? from, -down)];
  const end = route.at(-1);
  const tip = end.y;
  end.y -= down * 5;
  const curves = route.slice(1).map(({ x, y }, i) => {
    const middle = (route[i].y + y) / 2;
    return `C${route[i].x} ${middle} ${x} ${middle} ${x} ${y}`;
  });
  const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
  path.setAttribute("d", `M${route[0].x} ${route[0].y}${curves.join("")}V${tip}`);
  path.classList.add("edge", inferred ? "inferred" : "known");
  const blamed = ["root_cause", "propagated"].includes(from.node.dataset.role) && to.node.dataset.role === "propagated";
  path.classList.toggle("blamed", blamed);
  Object.assign(path.dataset, { from: from.node.dataset.span, to: to.node.dataset.span });
  return path;
}

export function fitWidth(graph) {
  const { style } = graph.querySelector(".drawing");
  style.zoom = Math.max(Math.min(graph.clientWidth / parseFloat(style.width), 1), SMALLEST_READABLE);
}

export function zoomGraph(graph, factor) {
  const { style } = graph.querySelector(".drawing");
  const tallest = parseFloat(getComputedStyle(graph).maxHeight) || graph.clientHeight;
  const fit = Math.min(graph.clientWidth / parseFloat(style.width), tallest / parseFloat(style.height), 1);
  style.zoom = factor ? Math.max(fit / 2, Math.min(style.zoom * factor, 2)) : fit;
}

function dragToPan(graph) {
  graph.addEventListener("pointermove", (event) => {
    if (event.pointerType === "mouse" && event.buttons === 1) graph.scrollBy(-event.movementX, -event.movementY);
  });
}
