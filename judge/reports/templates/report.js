// Filters the table of learners, and shows one learner's code beside their results.
"use strict";
const getElement = (id) => document.getElementById(id);
const PAGE_SIZE = 50;
const ROSTER_FIELDS = ["section", "group"];
const collator = new Intl.Collator(undefined, { numeric: true });
const rows = [...getElement("rows").rows].map((element, index) => ({
  index,
  element,
  tags: element.dataset.tags.split(" "),
  text: normalizeText(element.textContent),
  name: element.cells[0].textContent,
  section: element.dataset.section ?? "",
  group: element.dataset.group ?? "",
  grade: parseFloat(element.cells[2].textContent),
}));
let filteredRows = rows;
let rowLimit = PAGE_SIZE;
let currentIndex = 0;
let panels; // parsed when the first panel is opened

function normalizeText(text) {
  return text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
}

function applyFilters() {
  const words = normalizeText(getElement("search").value).split(/\s+/);
  const filterTag = getElement("filter").value;
  const order = getElement("order").value;
  const matchesRoster = (row) => ROSTER_FIELDS.every((field) => ["", row[field]].includes(getElement(field).value));
  filteredRows = rows.filter(
    (row) => (!filterTag || row.tags.includes(filterTag)) && matchesRoster(row) && words.every((word) => row.text.includes(word)),
  );
  if (isNaN(order)) filteredRows.sort((left, right) => collator.compare(left[order], right[order]));
  else if (Number(order)) filteredRows.sort((left, right) => isNaN(left.grade) - isNaN(right.grade) || order * (left.grade - right.grade));
  rowLimit = PAGE_SIZE;
  renderRows();
}

function renderRows() {
  const visibleRows = filteredRows.slice(0, rowLimit).map((row) => row.element);
  for (const element of visibleRows) element.hidden = false;
  getElement("rows").replaceChildren(...visibleRows);
  getElement("row-count").value =
    `${visibleRows.length.toLocaleString()} of ${filteredRows.length.toLocaleString()}`;
  getElement("show-more").hidden = visibleRows.length === filteredRows.length;
}

function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Only `fragments` and lines of code are HTML, and the judge has escaped both.
// Everything else is set as text.
const joinFragments = (indices) => indices.map((index) => panels.fragments[index]).join("");

function buildGradePanel(grade, index) {
  const title = document.querySelector(`#challenge-${index} h2 span`).textContent;
  const link = grade.url ? createElement("a", { href: grade.url }, "Open this attempt") : "";
  const code = grade.code.map(([label, lines]) =>
    createElement("figure", { className: "listing" },
      createElement("figcaption", {}, label),
      createElement("pre", { className: "code", tabIndex: 0, innerHTML: lines })));
  const results = createElement("div", { innerHTML: joinFragments(grade.summary) },
    createElement("ol", { className: "cases", innerHTML: joinFragments(grade.cases) }));
  return createElement("section", {},
    createElement("h3", {}, title, " ", createElement("small", {}, grade.attempt, " ", link)),
    createElement("div", { className: "beside" }, createElement("div", {}, ...code), results));
}

function getAdjacentRow(step) {
  const candidateRows = filteredRows.includes(rows[currentIndex]) ? filteredRows : rows;
  return candidateRows[candidateRows.indexOf(rows[currentIndex]) + step];
}

function showPanel(index) {
  panels ??= JSON.parse(getElement("panels").textContent);
  currentIndex = index;
  const [learnerCell, , totalCell] = rows[index].element.cells;
  const learner = panels.learners[index];
  getElement("panel-title").replaceChildren(
    learnerCell.firstChild.textContent,
    createElement("small", {}, `${learnerCell.lastChild.textContent} · grade ${totalCell.textContent}`));
  getElement("panel-body").replaceChildren(
    createElement("div", { innerHTML: joinFragments([learner.adjustments]) }),
    ...learner.grades.map(buildGradePanel));
  for (const button of document.querySelectorAll("[data-step]")) {
    button.disabled = !getAdjacentRow(Number(button.dataset.step));
  }
  if (!getElement("panel").open) getElement("panel").showModal();
  getElement("panel").scrollTop = 0;
}

document.addEventListener("click", (event) => {
  const target = event.target.closest("a, button");
  const learner = target?.getAttribute("href")?.match(/^#learner-(\d+)$/);
  if (learner) {
    event.preventDefault();
    showPanel(Number(learner[1]));
  } else if (target?.dataset.step) {
    showPanel(getAdjacentRow(Number(target.dataset.step)).index);
  } else if (target?.dataset.filter) {
    for (const id of ["search", ...ROSTER_FIELDS]) getElement(id).value = "";
    getElement("filter").value = target.dataset.filter;
    applyFilters();
  }
});
getElement("close").addEventListener("click", () => getElement("panel").close());
getElement("show-more").addEventListener("click", () => {
  rowLimit *= 4;
  renderRows();
});
for (const id of ["search", "filter", "order", ...ROSTER_FIELDS]) getElement(id).addEventListener("input", applyFilters);
applyFilters();
