// What both reports share: their data, a list to choose from, and a table. Names only ever become text nodes.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The search box and its list. `find` takes lower-case text, and returns {key, label, note} for each match.
function chooser(find, choose) {
  const MOST = 300;
  let chosen = null;
  let matches = [];
  function refresh() {
    const query = byId("search").value.trim().toLowerCase();
    matches = find(query);
    const items = matches.slice(0, MOST).map(({ key, label, note }) => {
      const properties = { type: "button", ariaCurrent: key === chosen, onclick: () => choose(key) };
      return element("li", {}, element("button", properties, element("span", {}, label), element("small", {}, note)));
    });
    byId("matches").replaceChildren(...items);
    const first = matches.length > MOST ? `The first ${MOST} of ` : "";
    byId("found").textContent = `${first}${matches.length.toLocaleString("en")} ${query ? "found" : "entries"}`;
  }
  byId("search").oninput = refresh;
  byId("search").onkeydown = (event) => {
    if (event.key === "Enter" && matches.length) choose(matches[0].key);
  };
  return function mark(key) {
    chosen = key;
    refresh();
  };
}

// A table of `columns` that sorts and shows a page at a time. A cell of a column in `links` calls that function.
// Returns the function that sets its rows, by number.
function sortableTable(container, columns, links) {
  const PAGE = 15;
  const INFINITIES = { inf: Infinity, "-inf": -Infinity };
  const names = Object.keys(columns);
  const collator = new Intl.Collator("en", { numeric: true });
  const isNumeric = (name) => !links[name] && columns[name].some((value) => typeof value === "number");
  const classes = new Map(names.map((name) => [name, isNumeric(name) ? "number" : ""]));
  let rows = [];
  let first = 0;
  let order = null;

  const heads = names.map((name) =>
    element("th", { className: classes.get(name) }, element("button", { type: "button", onclick: () => sortBy(name) }, name)),
  );
  const body = element("tbody");
  const place = element("span");
  const previous = element("button", { type: "button", onclick: () => showFrom(first - PAGE) }, "Previous");
  const next = element("button", { type: "button", onclick: () => showFrom(first + PAGE) }, "Next");
  container.append(
    element("div", { className: "scroll" }, element("table", {}, element("thead", {}, element("tr", {}, ...heads)), body)),
    element("div", { className: "pager" }, place, previous, next),
  );

  function cell(name, value) {
    const fractional = typeof value === "number" && !Number.isInteger(value);
    const rounded = fractional && Math.abs(value) < 1e-3 ? value.toExponential(2) : fractional ? value.toFixed(3) : value;
    const text = String(rounded ?? "");
    const content = links[name] ? element("button", { type: "button", onclick: () => links[name](text) }, text) : text;
    return element("td", { className: classes.get(name) }, content);
  }

  function showFrom(row) {
    first = row;
    const page = rows.slice(first, first + PAGE);
    body.replaceChildren(...page.map((at) => element("tr", {}, ...names.map((name) => cell(name, columns[name][at])))));
    const range = rows.length > PAGE ? `${first + 1}–${first + page.length} of ` : "";
    place.textContent = range + counted(rows.length, "row");
    previous.disabled = first === 0;
    next.disabled = first + PAGE >= rows.length;
  }

  function setRows(numbers) {
    rows = [...numbers];
    if (order) {
      const values = columns[order.name];
      const compare = isNumeric(order.name)
        ? (a, b) => (INFINITIES[a] ?? a) - (INFINITIES[b] ?? b) || 0
        : collator.compare;
      // Empty cells go last either way.
      rows.sort((a, b) => (values[a] === null) - (values[b] === null) || order.sign * compare(values[a], values[b]) || a - b);
    }
    showFrom(0);
  }

  function sortBy(name) {
    order = { name, sign: order?.name === name ? -order.sign : 1 };
    const direction = order.sign > 0 ? "ascending" : "descending";
    heads.forEach((head, at) => (head.ariaSort = names[at] === name ? direction : null));
    setRows(rows);
  }

  return setRows;
}
