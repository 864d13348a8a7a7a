// The network's view. Only a few hundred nodes are ever drawn, so the size of the whole does not matter.
"use strict";

const MOST_NODES = 150;
const MOST_EDGES = 600;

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

const listEdges = sortableTable(byId("edges"), data.edges, ["source", "target", "directed", "kind"], {
  source: showByName,
  target: showByName,
});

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
function draw(wanted, most) {
  const nodes = new Set();
  const edges = [];
  for (const node of wanted) {
    if (nodes.size === most || edges.length > MOST_EDGES) break;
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
  view.layout({ name: "cose", animate: false, idealEdgeLength: 40, nodeOverlap: 20, nodeRepulsion: 9000 }).run();
  view.fit(undefined, 20);
  if (view.zoom() > 1.3) view.zoom(1.3).center();
}

// A node's neighbourhood, or for null the overview: all that have edges, or else those near the best connected.
function show(node) {
  centre = node;
  if (node !== null) {
    byId("subject").textContent = `Around ${data.nodes[node]}`;
    draw(around(node, Number(byId("steps").value)), MOST_NODES);
  } else if (joined.length <= MOST_NODES && ends.length <= MOST_EDGES) {
    byId("subject").textContent = joined.length ? "All variables that have edges" : "There are no edges";
    draw(joined, MOST_NODES);
  } else {
    byId("subject").textContent = `Around ${data.nodes[joined[0]]}, which has the most edges`;
    draw(around(joined[0], Infinity), MOST_NODES / 2);
  }
  byId("edges-title").textContent = node === null ? "All edges" : `Edges of ${data.nodes[node]}`;
  byId("steps").disabled = byId("overview").disabled = node === null;
  listEdges(node === null ? ends.keys() : incident[node]);
  mark(node);
}

byId("steps").onchange = () => show(centre);
byId("overview").onclick = () => show(null);
show(null);
