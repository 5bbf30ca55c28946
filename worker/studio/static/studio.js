// The studio's controls: forms, the expression box and the arrow keys.
import { byId, follow, refresh } from "./regions.js";

const ROWS = "a.row, a.record";
let latestExpression = 0;

async function post(route, values) {
  const response = await fetch(route, { method: "POST", body: new URLSearchParams(values) });
  return response.json();
}

async function submit(event) {
  const route = event.target.dataset.post;
  if (!route) return;
  event.preventDefault();
  const answer = await post(route, new FormData(event.target, event.submitter));
  const dialog = byId("dialog");
  dialog.close();
  if (answer.dialog) {
    dialog.innerHTML = answer.dialog;
    dialog.showModal();
  }
  await refresh({ inAnyCase: true });
}

async function evaluate() {
  const expression = byId("expression")?.value.trim();
  const request = ++latestExpression;
  const record = byId("subject")?.selectedOptions[0].dataset.record;
  const answer = expression ? await post("evaluate", { expression, record }) : {};
  const output = byId("answer");
  if (request !== latestExpression || !output) return;
  output.textContent = answer.value ?? answer.error ?? "";
  output.className = answer.error ? "bad" : "";
}

function move(event) {
  if (event.altKey || event.ctrlKey || event.metaKey || event.target.closest("input, select, dialog")) return;
  const rows = [...document.querySelectorAll(ROWS)];
  const chosen = rows.find((row) => row === event.target) ?? rows.find((row) => row.ariaCurrent);
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  let next;
  if (step && !event.target.closest("#detail")) next = rows[rows.indexOf(chosen) + step];
  if (event.key === "ArrowLeft") next = chosen;
  if (event.key === "ArrowRight") next = byId("detail").querySelector("a, button, summary, input[id]");
  if (!next) return;
  event.preventDefault();
  next.focus();
  if (step) location.replace(next.hash);
}

document.addEventListener("submit", submit);
document.addEventListener("keydown", move);
document.addEventListener("rendered", evaluate);
document.addEventListener("input", (event) => event.target.closest(".try") && evaluate());
window.addEventListener("hashchange", () => refresh({ inAnyCase: true }));
follow();
