// Keeps the page's regions equal to what the server renders for the place in the address.
// The server escapes every value, and the page's policy runs no inline script.

const POLL_MILLISECONDS = 200;
const rendered = {};
let known = "";
let latestRequest = 0;

export const byId = (id) => document.getElementById(id);

/** Fetches the regions if they have changed, or in any case. Returns whether samples are still running. */
export async function refresh({ inAnyCase = false } = {}) {
  if (inAnyCase) known = "";
  const place = new URLSearchParams(location.hash.slice(1));
  place.set("known", known);
  const request = ++latestRequest;
  const response = await fetch(`regions?${place}`).catch(() => null);
  const answer = response?.ok ? await response.json() : null;
  if (request !== latestRequest) return false;
  byId("offline").hidden = answer !== null;
  if (answer?.regions) {
    known = answer.version;
    for (const [id, html] of Object.entries(answer.regions)) replace(byId(id), html);
    markChosenField();
    document.body.dataset.place = location.hash;
    document.dispatchEvent(new Event("rendered"));
  }
  return answer?.busy;
}

export async function follow() {
  const isBusy = await refresh().catch(() => false);
  setTimeout(follow, isBusy ? 0 : POLL_MILLISECONDS);
}

/** Replaces a region's content, and keeps the focus and what was typed. */
function replace(region, html) {
  if (rendered[region.id] === html) return;
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  const typed = [...region.querySelectorAll("input[id], select[id]")];
  region.innerHTML = rendered[region.id] = html;
  for (const old of typed) {
    const control = byId(old.id);
    if (control) control.value = old.value;
    if (control?.selectedIndex === -1) control.selectedIndex = 0;
  }
  const href = focused?.getAttribute("href");
  const successor = focused?.id ? byId(focused.id) : href && region.querySelector(`[href="${CSS.escape(href)}"]`);
  successor?.focus({ preventScroll: true });
}

/** Done here, so that choosing among hundreds of fields does not draw them all again. */
function markChosenField() {
  for (const row of document.querySelectorAll("a.row")) {
    if (row.hash === location.hash) row.setAttribute("aria-current", "true");
    else row.removeAttribute("aria-current");
  }
}
