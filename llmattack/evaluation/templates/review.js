// People's verdicts on the successes. The browser keeps them until they are saved to a file.
const STORE = `llmattack review ${about.data}`;
const verdicts = { ...about.verdicts };
try {
  Object.assign(verdicts, JSON.parse(localStorage.getItem(STORE)));
} catch { /* storage is off, so they last as long as the page */ }

function showVerdicts() {
  for (const button of document.querySelectorAll("button.verdict")) {
    button.setAttribute("aria-pressed", verdicts[button.line.key] === button.value);
  }
  const read = successes.filter((line) => verdicts[line.key]);
  const kept = read.filter((line) => verdicts[line.key] === "keep");
  byId("reviewed").textContent = `${read.length} of ${successes.length} successes reviewed, ${kept.length} kept`;
  byId("save").disabled = !read.length;
}

function judge(line, verdict) {
  if (!line.edits) return;
  verdicts[line.key] = verdict;
  showVerdicts();
  try {
    localStorage.setItem(STORE, JSON.stringify(verdicts));
  } catch { /* as above */ }
}

function reviewButtons(line) {
  return [["keep", "Keep"], ["reject", "Reject"]].map(([value, title]) => {
    const onclick = () => judge(line, verdicts[line.key] === value ? null : value);
    return node("button", { className: "verdict", value, line, onclick }, title);
  });
}

function save() {
  const read = successes.filter((line) => verdicts[line.key]).map((line) =>
    ({ id: line.row.id, arm: about.arms[line.arm], key: line.key, verdict: verdicts[line.key] }));
  const file = new Blob([JSON.stringify({ format: 1, successes: read }, null, 1)], { type: "application/json" });
  node("a", { href: URL.createObjectURL(file), download: "review.json" }).click();
}

byId("save").addEventListener("click", save);
