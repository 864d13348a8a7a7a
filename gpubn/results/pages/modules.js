// One module at a time: its figure, its genes and its regulators.
"use strict";

const regulatorRows = [...(data.regulators.module ?? []).keys()];
const modules = new Map(data.modules.map((name, at) => [name, { figure: data.figures[at], genes: [], rows: [] }]));
data.members.gene.forEach((gene, row) => modules.get(String(data.members.module[row])).genes.push(gene));
for (const row of regulatorRows) modules.get(String(data.regulators.module[row])).rows.push(row);
let current = null;

const listRegulators = byId("regulators") && sortableTable(byId("regulators"), data.regulators, { module: show });

const mark = chooser((query) => {
  const matches = [];
  for (const [name, { genes, rows }] of modules) {
    const label = `Module ${name}`;
    const regulators = rows.map((row) => data.regulators.regulator[row]);
    const among = (names, test) => names.find((each) => test(each.toLowerCase()));
    const tests = [(each) => each === query, (each) => each.includes(query)];
    // The best kind of match: the module's name, a gene's or a regulator's, and whole before partial.
    const notes = tests.flatMap((test) => [
      among([name, label], test) && counted(genes.length, "gene"),
      among(genes, test) && `has ${among(genes, test)}`,
      among(regulators, test) && `regulator ${among(regulators, test)}`,
    ]);
    const rank = notes.findIndex(Boolean);
    if (rank >= 0) matches.push({ key: name, label, note: notes[rank], rank });
  }
  return matches.sort((a, b) => a.rank - b.rank);
}, show);

function show(name) {
  const { figure, genes, rows } = modules.get((current = name));
  byId("subject").textContent = `Module ${name}`;
  byId("genes").textContent = `${counted(genes.length, "gene")}: ${genes.join(", ")}`;
  if (figure) byId("figure").src = `data:image/svg+xml,${encodeURIComponent(figure)}`;
  if (listRegulators) listRegulators(byId("all").checked ? regulatorRows : rows);
  mark(name);
}

if (listRegulators) byId("all").onchange = () => show(current);
if (modules.size) show(data.modules[0]);
