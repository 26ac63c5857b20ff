// Draws one page of rows at a time. The data's text only ever goes into text nodes.
"use strict";
const PAGE = 50;
const STATUS = { succeeded: "Fooled", failed: "Held", untested: "Untested", skipped: "Skipped", error: "Error" };
const byId = (id) => document.getElementById(id);
const rows = JSON.parse(byId("data").textContent);
let shown = rows;
let page = 0;

function node(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const editsOf = (arm) => (arm.texts ?? []).flat().filter((part) => typeof part !== "string");

function drawEdit(edit) {
  const letters = Array.from(edit.new, (letter, place) => {
    if (!edit.glyphs[place]) return letter;
    return Object.assign(node("mark", "", letter), { title: edit.glyphs[place] });
  });
  const added = Object.assign(node("ins", "", ...letters), { title: edit.kind });
  // Where only marked letters differ, the old word would look the same.
  const old = Array.from(edit.old);
  const alike = old.length === letters.length && letters.every((each, place) => edit.glyphs[place] || each === old[place]);
  return alike || !edit.old ? added : node("span", "", node("del", "", edit.old), added);
}

// Long untouched stretches are shortened. The whole text stands in the column beside them.
const shorten = (text) => (text.length > 260 ? `${text.slice(0, 110)} […] ${text.slice(-110)}` : text);

function drawOutcome(arm) {
  const detail = arm.texts ? `${arm.from} → ${arm.to}` : arm.reason;
  const queries = arm.queries === null ? "" : ` · ${arm.queries} ${arm.queries === 1 ? "query" : "queries"}`;
  const texts = (arm.texts ?? []).map((parts) =>
    node("div", "text", ...parts.map((part) => (typeof part === "string" ? shorten(part) : drawEdit(part)))));
  const glyphs = new Set(editsOf(arm).flatMap((edit) => Object.values(edit.glyphs)));
  const status = node("div", "", node("span", `status ${arm.status}`, STATUS[arm.status]), node("small", "", detail + queries));
  return node("td", "", ...texts, status, ...Array.from(glyphs, (name) => node("div", "glyph", name)));
}

function drawRow(row) {
  const label = row.label ? [node("small", "", `label: ${row.label}`)] : [];
  const original = node("td", "", ...row.texts.map((text) => node("div", "text", text)), ...label);
  return node("tr", "", node("td", "soft", row.id), original, ...row.arms.map(drawOutcome));
}

function draw() {
  const first = page * PAGE;
  const some = shown.slice(first, first + PAGE);
  byId("rows").tBodies[0].replaceChildren(...some.map(drawRow));
  byId("count").textContent = some.length ? `${first + 1}–${first + some.length} of ${shown.length}` : "No rows match";
  byId("previous").disabled = page === 0;
  byId("next").disabled = first + PAGE >= shown.length;
}

const FILTERS = {
  all: () => true,
  words: (row) => row.arms.some((arm) => arm.texts && editsOf(arm).every((edit) => edit.kind !== "homoglyph")),
  glyphs: (row) => row.arms.some((arm) => editsOf(arm).some((edit) => edit.kind === "homoglyph")),
  differ: (row) => row.arms.some((arm) => arm.status !== row.arms[0].status),
};

function filter() {
  const choice = byId("filter").value;
  const wanted = FILTERS[choice] ?? ((row) => row.arms.some((arm) => arm.status === choice));
  const query = byId("search").value.trim().toLowerCase();
  const holds = (row) => {
    row.searched ??= [...row.texts, ...row.arms.flatMap(editsOf).map((edit) => edit.new)].join("\n").toLowerCase();
    return row.searched.includes(query);
  };
  shown = rows.filter((row) => wanted(row) && (!query || holds(row)));
  page = 0;
  draw();
}

byId("search").addEventListener("input", filter);
byId("filter").addEventListener("change", filter);
byId("previous").addEventListener("click", () => { page -= 1; draw(); });
byId("next").addEventListener("click", () => { page += 1; draw(); });
filter();
