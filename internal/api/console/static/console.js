// Every page works without this script. It keeps a page up to date, shows times as the reader's
// own, and adds keys. The only HTML that it puts on a page is what the host rendered.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const one = (selector) => document.querySelector(selector);

function setBusy(busy) {
  document.body.ariaBusy = busy ? "true" : null;
}

function setOffline(offline) {
  one("#offline")?.toggleAttribute("hidden", !offline);
}

async function fetchPage(address, options = {}) {
  const response = await fetch(address, { ...options, headers: { "Unstitch-Refresh": "1" } });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  return { response, page };
}

// Times

const relative = new Intl.RelativeTimeFormat("en", { style: "short" });

function describeTime(date) {
  const seconds = Math.round((date - Date.now()) / 1000);
  const distance = Math.abs(seconds);
  if (seconds <= 0 && distance < 60) return "just now";
  if (distance < 120) return relative.format(seconds, "second");
  if (distance < 7200) return relative.format(Math.trunc(seconds / 60), "minute");
  if (distance < 86400) return relative.format(Math.trunc(seconds / 3600), "hour");
  return date.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

function showTimes() {
  for (const time of all("time")) {
    const date = new Date(time.dateTime);
    const text = describeTime(date);
    if (time.textContent === text) continue;
    time.textContent = text;
    time.title = `${date.toLocaleString()} (${time.dateTime})`;
  }
}

// Live regions

// rendered holds the HTML that the host gave for each child of a live region. A child stays while
// that is the same, and so keeps what was typed, opened or focused in it.
const rendered = new WeakMap();

// After one card is decided on, the next takes its place under the pointer. So no decision is taken
// in the first moments of a page, or after its cards have moved.
const settleTime = 700;
let lastMoved = performance.now();

function updateRegion(region, fresh) {
  const decisions = () => all(".decide", region).map((form) => form.action);
  const before = decisions();
  const kept = new Map([...region.children].map((child) => [rendered.get(child), child]));
  const children = [...fresh.children].map((child) => {
    const html = child.outerHTML;
    const same = kept.get(html);
    kept.delete(html);
    rendered.set(child, html);
    return same ?? child;
  });
  for (const gone of [...region.children].filter((child) => !children.includes(child))) gone.remove();
  children.forEach((child, i) => {
    if (region.children[i] !== child) region.insertBefore(child, region.children[i] ?? null);
  });
  if (decisions().some((action, i) => i < before.length && action !== before[i])) lastMoved = performance.now();
}

let refreshing = false;
let outdated = false;

// refresh asks for the page again. Changes that come meanwhile are fetched together afterwards.
async function refresh() {
  outdated = true;
  if (refreshing || document.hidden) return;
  refreshing = true;
  while (outdated) {
    outdated = false;
    try {
      await refreshOnce();
      setOffline(false);
    } catch {
      setOffline(true);
    }
    await new Promise((resolve) => setTimeout(resolve, 300));
  }
  refreshing = false;
}

async function refreshOnce() {
  const { response, page } = await fetchPage(location.href);
  // A review comes back in place of the progress of a plan that has gone stale.
  if (response.status === 401 || page.querySelector("[data-review]")) return location.reload();
  if (response.status >= 500) throw new Error(response.statusText);
  for (const region of all("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (fresh) updateRegion(region, fresh);
  }
  showTimes();
  showStream();
}

// A button must not move under a pointer that is about to press it, so a list that others change
// stands still while the pointer is on one of its forms.
function poll() {
  const region = one("[data-poll]");
  if (!region) return;
  if (!one("[data-poll] form:hover")) refresh();
  setTimeout(poll, region.dataset.poll || 3000);
}

// The model's text

let stream = { run: 0, text: "" };
let events;

function showStream() {
  const place = one(`[data-stream="${stream.run}"]`);
  if (place) place.textContent = stream.text;
}

// follow listens only while the tab is shown, since a browser has six connections to a host.
function follow() {
  events?.close();
  const address = one("[data-follow]")?.dataset.follow;
  if (!address || document.hidden || one("[data-review]")) return;
  events = new EventSource(address);
  events.addEventListener("change", refresh);
  events.addEventListener("delta", (event) => {
    const delta = JSON.parse(event.data);
    stream = { run: delta.run, text: (delta.offset === 0 ? "" : stream.text) + delta.text };
    showStream();
  });
  events.addEventListener("error", () => {
    refresh();
    if (events.readyState === EventSource.CLOSED) setTimeout(follow, 5000);
  });
}

// The plan

let replanning;

// replan shows the plan for the choices as they are now. Until it has, nothing can be applied.
async function replan(form) {
  const query = new URLSearchParams(new FormData(form));
  for (const name of ["plan_id", "planned", "nonce"]) query.delete(name);
  const address = `${form.action}?${query}`;
  replanning?.abort();
  replanning = new AbortController();
  one("#apply")?.setAttribute("disabled", "");
  setBusy(true);
  let fresh;
  try {
    const { page } = await fetchPage(address, { signal: replanning.signal });
    fresh = page.querySelector("[data-review]");
  } catch (error) {
    if (error.name === "AbortError") return;
  }
  if (!fresh) return location.assign(address);
  const focused = document.activeElement.id;
  if (fresh.elements.note) fresh.elements.note.value = form.elements.note.value;
  form.replaceWith(fresh);
  one("#notice")?.remove();
  document.getElementById(focused)?.focus({ preventScroll: true });
  history.replaceState(null, "", address);
  setBusy(false);
}

// Keys

function moveFocus(by) {
  const rows = all("[data-row]");
  const at = rows.indexOf(document.activeElement);
  rows[Math.min(Math.max(at + by, 0), rows.length - 1)]?.focus();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const composer = event.target.closest("[data-composer]");
  if (composer && event.key === "Enter" && !event.shiftKey) {
    event.preventDefault();
    return composer.requestSubmit();
  }
  if (event.target.matches("textarea, input:not([type=checkbox], [type=radio])")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  if (event.key === "j") return moveFocus(1);
  if (event.key === "k") return moveFocus(-1);
  const target = all("[data-key]").find((element) => element.dataset.key === event.key);
  if (!target) return;
  event.preventDefault();
  target.focus();
  target.click();
}

// Start

for (const child of all("[data-live] > *")) rendered.set(child, child.outerHTML);
showTimes();
follow();
setInterval(showTimes, 1000);
setTimeout(poll, one("[data-poll]")?.dataset.poll || 3000);

// The page that follows a message is the same one, so the next message can be typed at once.
if (sessionStorage.getItem("composing")) one("[data-composer] textarea")?.focus();
sessionStorage.removeItem("composing");

document.addEventListener("keydown", onKey);
document.addEventListener("visibilitychange", follow);
document.addEventListener("change", (event) => {
  const form = event.target.closest("[data-review]");
  if (form && event.target.matches("input")) replan(form);
});
document.addEventListener("submit", (event) => {
  if (document.body.ariaBusy) return event.preventDefault();
  if (event.target.matches(".decide") && performance.now() - lastMoved < settleTime) return event.preventDefault();
  if (event.target.matches("[data-composer]")) sessionStorage.setItem("composing", "1");
  setBusy(true);
});
window.addEventListener("pageshow", () => setBusy(false));
