// Choosing lines, a page at a time. The choice lives in the address, so links and Back lead to it.
const PAGE = 50;
const form = byId("controls");
const body = byId("rows").tBodies[0];
let shown = [];
let page = 0;

const offer = (name, values, title = String) =>
  form.elements[name].append(...[...new Set(values)].map((value) => node("option", { value }, title(value))));
offer("status", Object.keys(STATUS), (status) => STATUS[status]);
offer("flip", successes.map(flipOf).sort());
offer("family", successes.flatMap(familiesOf).sort());

const FILTERS = {
  arm: (line, arm) => arm === String(line.arm) || arm === `behind ${about.defences[line.arm]}`,
  status: (line, status) =>
    (status === "differ" ? line.row.arms.some((other) => other.status !== line.status) : line.status === status),
  flip: (line, flip) => line.edits && flipOf(line) === flip,
  family: (line, family) => line.edits && familiesOf(line).includes(family),
  edits: (line, most) => line.size <= Number(most),
  review: (line, verdict) => line.edits && (verdicts[line.key] ?? "open") === verdict,
  search: (line, text) => {
    const query = text.trim().toLowerCase();
    line.searched ??= [...line.row.texts, line.edits ? adversarial(line) : ""].join("\n").toLowerCase();
    return query === `#${line.row.id}` || query === String(line.row.id) || line.searched.includes(query);
  },
};
const ORDERS = {
  edits: (line) => line.size ?? Number.MAX_VALUE,
  most: (line) => -(line.size ?? 0),
  queries: (line) => line.queries ?? Number.MAX_VALUE,
  random: (line) => parseInt(line.key ?? "f".repeat(13), 16),
};

function draw() {
  const first = page * PAGE;
  const some = shown.slice(first, first + PAGE);
  body.replaceChildren(...some.map(drawLine));
  byId("count").textContent = some.length ? `${first + 1}–${first + some.length} of ${shown.length}` : "No rows match";
  byId("previous").disabled = page === 0;
  byId("next").disabled = first + PAGE >= shown.length;
  showVerdicts();
}

function followAddress() {
  const choice = new URLSearchParams(location.hash.slice(1));
  for (const control of form.elements) {
    if (control.value !== (choice.get(control.name) ?? "")) control.value = choice.get(control.name) ?? "";
  }
  const filters = Object.keys(FILTERS).filter((name) => choice.get(name));
  shown = lines.filter((line) => filters.every((name) => FILTERS[name](line, choice.get(name))));
  const asked = (line) => (choice.get("search")?.trim() === String(line.row.id) ? 0 : 1);
  const order = ORDERS[choice.get("sort")] ?? asked;
  shown.sort((one, other) => order(one) - order(other));
  page = Math.max(0, Math.min(Number(choice.get("page")) || 0, Math.ceil(shown.length / PAGE) - 1));
  draw();
}

function address(number) {
  const choice = [...new FormData(form), ["page", number]].filter(([, value]) => value);
  return `#${new URLSearchParams(choice)}`;
}

// The lines stay as they are, or those that have just been reviewed would shift the pages.
function turn(by) {
  page += by;
  history.pushState(null, "", address(page));
  draw();
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", ({ target }) => {
  const typingOn = target.name === "search" && history.state === "search";
  history[typingOn ? "replaceState" : "pushState"](target.name, "", address(0));
  followAddress();
});
addEventListener("popstate", followAddress);
addEventListener("pageshow", followAddress);
for (const link of document.querySelectorAll('a[href^="#"]')) {
  link.addEventListener("click", () => setTimeout(() => { byId("browse").scrollIntoView(); byId("browse").focus(); }));
}
byId("previous").addEventListener("click", () => turn(-1));
byId("next").addEventListener("click", () => turn(1));

function move(from, by) {
  let to = from ? body.rows[from.sectionRowIndex + by] : body.rows[0];
  if (!to && !byId(by > 0 ? "next" : "previous").disabled) {
    turn(by);
    to = body.rows[by > 0 ? 0 : body.rows.length - 1];
  }
  to?.focus({ preventScroll: true });
  to?.scrollIntoView({ block: "nearest" });
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const row = event.target.closest("#rows tbody tr");
  const rule = (verdict) => row && (judge(row.line, verdict), verdict && move(row, 1));
  ({
    j: () => move(row, 1), k: () => move(row, -1), y: () => rule("keep"), n: () => rule("reject"), u: () => rule(null),
    c: () => row?.querySelector(".copy")?.click(), s: () => byId("save").click(),
  })[event.key]?.();
});

followAddress();
if (location.hash.length > 1) byId("browse").scrollIntoView();
