// The table of items. Only one page of it is ever in the document.

const PAGE_ROWS = 100;
const ANY = "any";
const SUBMITTED = "submitted";
const NUMBERS = ["speedup", "own_share"];
const byId = (id) => document.getElementById(id);
const naturally = new Intl.Collator("en", { numeric: true }).compare;

const items = index.items.map(([
  task, status, speedup, own_share, measured_by, run, submission, reason, chunk, offset,
]) => ({
  task, status, speedup, own_share, measured_by, run, submission, reason, chunk, offset,
  level: task.split("/")[0],
  words: [task, status, measured_by, run, submission, reason].join(" ").toLowerCase(),
}));
const headers = [...document.querySelectorAll("#items th")];
const columns = headers.map((header) => header.className);
let shown = [];
let first = 0;

function sortBy(column, direction) {
  const compare = NUMBERS.includes(column) ? (a, b) => a - b : naturally;
  const isEmpty = (item) => item[column] === null || item[column] === "";
  items.sort((a, b) => isEmpty(a) - isEmpty(b) || direction * compare(a[column], b[column]));
  for (const header of headers) {
    header.ariaSort = header.className !== column ? null : direction > 0 ? "ascending" : "descending";
  }
  filter();
}

function filter() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const choices = ["status", "level", "run"].map((name) => [name, byId(name).value]);
  const isChosen = (item, [name, choice]) =>
    choice === ANY || choice === `=${item[name]}` || (choice === SUBMITTED && item.submission);
  shown = items.filter((item) =>
    choices.every((choice) => isChosen(item, choice)) && words.every((word) => item.words.includes(word)));
  showPage(0);
}

function showPage(start) {
  first = start;
  const page = shown.slice(first, first + PAGE_ROWS);
  document.querySelector("#items tbody").replaceChildren(...page.map(rowOf));
  const [from, to, total] = [first + 1, first + page.length, shown.length].map((n) => n.toLocaleString("en"));
  byId("count").textContent = page.length ? `${from} to ${to} of ${total}` : "Nothing matches.";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE_ROWS >= shown.length;
}

function rowOf(item) {
  const row = element("tr");
  const texts = {
    ...item,
    speedup: item.speedup === null ? "" : `${item.speedup.toFixed(2)}x`,
    own_share: item.own_share === null ? "" : `${(100 * item.own_share).toFixed(1)}%`,
  };
  row.append(...columns.map((column) => element("td", texts[column], column)));
  row.querySelector(".task").replaceChildren(element("button", item.task));
  if (item.status !== "missing") row.querySelector(".status").style.color = `var(--${item.status})`;
  row.onclick = () => openItem(item);
  return row;
}

async function openItem(item) {
  const { sections, files } = JSON.parse(await embeddedText(`chunk-${item.chunk}`))[item.offset];
  const parts = [
    element("p", [item.status, item.run, item.submission].filter(Boolean).join(" · "), "note"),
    ...sections.flatMap(([name, text]) => [element("h3", name), element("pre", text)]),
    ...files.flatMap(([name, text, markedLine]) => [element("h3", name), listing(text, markedLine)]),
  ];
  if (item.submission && !files.length) {
    parts.push(element("p", "The run's folder does not hold its source.", "note"));
  }
  byId("opened").textContent = item.task;
  byId("details").replaceChildren(...parts);
  document.querySelector("dialog").showModal();
  document.querySelector("dialog").scrollTop = 0;
}

function listing(text, markedLine) {
  const source = element("pre", "", "source");
  text.trimEnd().split("\n").forEach((line, position) => {
    source.append(element("span", `${line}\n`, position + 1 === markedLine ? "marked" : ""));
  });
  return source;
}

for (const name of ["status", "level", "run"]) {
  const values = [...new Set(items.map((item) => item[name]))].sort(naturally);
  const select = byId(name);
  if (name === "status" && values.includes("missing")) select.add(new Option("all but missing", SUBMITTED));
  select.add(new Option(`any ${name}`, ANY));
  for (const value of values) select.add(new Option(value, `=${value}`));
  select.hidden = name !== "status" && values.length < 2;
  select.onchange = filter;
}
for (const header of headers) {
  const usual = NUMBERS.includes(header.className) ? -1 : 1;
  const reversed = { ascending: -1, descending: 1 };
  header.onclick = () => sortBy(header.className, reversed[header.ariaSort] ?? usual);
}
byId("search").oninput = filter;
byId("previous").onclick = () => showPage(first - PAGE_ROWS);
byId("next").onclick = () => showPage(first + PAGE_ROWS);
byId("close").onclick = () => document.querySelector("dialog").close();
sortBy("task", 1);
