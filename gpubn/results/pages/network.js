// The network's view. Only MOST_NODES nodes are ever drawn at once, so the size of the whole does not matter.
"use strict";

const MOST_NODES = 80;
const MOST_EDGES = 400;

const numbers = new Map(data.nodes.map((name, node) => [name, node]));
const ends = data.edges.source.map((source, edge) => [numbers.get(source), numbers.get(data.edges.target[edge])]);
const incident = data.nodes.map(() => []); // each node's edges, the widest first
for (const edge of [...ends.keys()].sort((a, b) => data.widths[b] - data.widths[a])) {
  for (const node of ends[edge]) incident[node].push(edge);
}
const byDegree = [...data.nodes.keys()].sort((a, b) => incident[b].length - incident[a].length);
const joined = byDegree.filter((node) => incident[node].length);
const lowerNames = data.nodes.map((name) => name.toLowerCase());
let centre = null;

const view = cytoscape({
  container: byId("view"),
  minZoom: 0.1,
  maxZoom: 3,
  autounselectify: true,
  style: [
    {
      selector: "node",
      style: {
        label: "data(name)",
        shape: "round-rectangle",
        width: "data(width)",
        height: 22,
        "font-family": "system-ui, sans-serif",
        "font-size": 13,
        "text-valign": "center",
        "text-wrap": "ellipsis",
        "text-max-width": 200,
        color: "#1c2733",
        "background-color": "#e6eff8",
        "border-color": "#8fb1d4",
        "border-width": 1,
      },
    },
    { selector: "node[?centre]", style: { color: "white", "background-color": "#2f6fb0", "z-index": 1 } },
    { selector: "edge", style: { width: "data(width)", "curve-style": "straight", "line-color": "#d98324" } },
    {
      selector: "edge[?directed]",
      style: { "line-color": "#66758a", "target-arrow-color": "#66758a", "target-arrow-shape": "triangle" },
    },
    { selector: "edge[?dashed]", style: { "line-style": "dashed" } },
  ],
});
view.on("tap", "node", (event) => show(Number(event.target.id())));

const ruler = Object.assign(element("canvas").getContext("2d"), { font: "13px system-ui, sans-serif" });

function showByName(name) {
  show(numbers.get(name));
  byId("subject").scrollIntoView({ block: "nearest" });
}

const listEdges = sortableTable(byId("edges"), data.edges, { source: showByName, target: showByName });

const mark = chooser((query) => {
  const rank = (node) => (lowerNames[node] === query ? 0 : lowerNames[node].startsWith(query) ? 1 : 2);
  return byDegree
    .filter((node) => lowerNames[node].includes(query))
    .sort((a, b) => rank(a) - rank(b))
    .map((node) => ({ key: node, label: data.nodes[node], note: counted(incident[node].length, "edge") }));
}, show);

// The nodes within some steps of one, the nearest first.
function around(start, steps) {
  const distances = new Map([[start, 0]]);
  for (const [node, distance] of distances) {
    if (distance === steps) break;
    for (const other of incident[node].flatMap((edge) => ends[edge])) {
      if (!distances.has(other)) distances.set(other, distance + 1);
    }
  }
  return [...distances.keys()];
}

// Draws as many of `wanted` as stay legible, and says how many that is.
function draw(wanted) {
  const nodes = new Set();
  const edges = [];
  for (const node of wanted) {
    if (nodes.size === MOST_NODES || edges.length > MOST_EDGES) break;
    nodes.add(node);
    edges.push(...incident[node].filter((edge) => ends[edge].every((end) => nodes.has(end))));
  }
  const nodeData = (node) => ({
    id: String(node),
    name: data.nodes[node],
    width: Math.min(ruler.measureText(data.nodes[node]).width, 200) + 14,
    centre: node === centre,
  });
  const edgeData = (edge) => ({
    id: `edge ${edge}`,
    source: String(ends[edge][0]),
    target: String(ends[edge][1]),
    directed: data.edges.directed[edge],
    dashed: data.edges.kind[edge] !== "edge",
    width: 1.2 * data.widths[edge],
  });
  view.elements().remove();
  view.add([...[...nodes].map(nodeData), ...edges.map(edgeData)].map((each) => ({ data: each })));
  arrange();
  const some = nodes.size < wanted.length ? `the nearest ${nodes.size} of ` : "";
  byId("shown").textContent = `Showing ${some}${counted(wanted.length, "variable")}.`;
}

function arrange() {
  if (view.nodes().empty()) return;
  // Rings around the first node are a start without crossings, and the same one every time.
  view.layout({ name: "breadthfirst", circle: true, roots: view.nodes().first(), spacingFactor: 0.8 }).run();
  view.layout({ name: "cose", animate: false, idealEdgeLength: 50, nodeRepulsion: 20000, gravity: 0.3 }).run();
  fillView();
  separateLabels();
  view.fit(undefined, 16);
  if (view.zoom() > 1.2) view.zoom(1.2).center();
}

// Zooming to fit would shrink the names, so move the nodes instead.
function fillView() {
  const nodes = view.nodes();
  const spread = (axis) => {
    const values = nodes.map((node) => node.position(axis));
    return Math.max(...values) - Math.min(...values) || 1;
  };
  const [across, down] = spread("y") > spread("x") === view.width() > view.height() ? ["y", "x"] : ["x", "y"];
  const most = 110 * Math.sqrt(nodes.length); // so that a few nodes stay together
  const scaleX = Math.min(Math.min(view.width() - 110, 1.5 * most) / spread(across), 3);
  const scaleY = Math.min(Math.min(view.height() - 60, most) / spread(down), 3);
  nodes.positions((node) => ({ x: node.position(across) * scaleX, y: node.position(down) * scaleY }));
}

// Each node in turn takes the first free place on a spiral from its own.
function separateLabels() {
  const taken = [];
  for (const node of view.nodes()) {
    const { x, y } = node.position();
    const box = { x, y, width: node.data("width") };
    const hides = (other) => Math.abs(box.x - other.x) < (box.width + other.width) / 2 + 20 && Math.abs(box.y - other.y) < 40;
    for (let turn = 0; taken.some(hides); turn += 0.4) {
      Object.assign(box, { x: x + 2 * turn * Math.cos(turn), y: y + turn * Math.sin(turn) });
    }
    taken.push(box);
    node.position({ x: box.x, y: box.y });
  }
}

// The connected parts, the largest first, each from its best connected node outwards.
function parts() {
  const seen = new Set();
  const found = [];
  for (const node of joined) {
    if (seen.has(node)) continue;
    found.push(around(node, Infinity));
    for (const member of found.at(-1)) seen.add(member);
  }
  return found.sort((a, b) => b.length - a.length);
}

function showOverview() {
  if (joined.length <= MOST_NODES && ends.length <= MOST_EDGES) {
    byId("subject").textContent = joined.length ? "All variables that have edges" : "There are no edges";
    return draw(joined);
  }
  const all = parts();
  let room = MOST_NODES / 2;
  const whole = all.filter((part) => (room -= part.length) >= 0);
  byId("subject").textContent = whole.length
    ? `The largest ${whole.length} of ${counted(all.length, "connected part")}`
    : `Around ${data.nodes[all[0][0]]}, the hub of the largest connected part`;
  draw(whole.length ? whole.flat() : all[0]);
}

// A node's neighbourhood, or for null the overview.
function show(node) {
  centre = node;
  if (node === null) {
    showOverview();
  } else {
    byId("subject").textContent = `Around ${data.nodes[node]}`;
    draw(around(node, Number(byId("steps").value)));
  }
  byId("edges-title").textContent = node === null ? "All edges" : `Edges of ${data.nodes[node]}`;
  byId("steps").disabled = byId("overview").disabled = node === null;
  listEdges(node === null ? ends.keys() : incident[node]);
  mark(node);
}

byId("steps").onchange = () => show(centre);
byId("overview").onclick = () => show(null);
show(null);
