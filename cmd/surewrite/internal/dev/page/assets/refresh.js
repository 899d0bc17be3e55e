// Keeps the page current, unless it is paused, and says so when the server has stopped.
import { isHeld, patch } from "./patch.js";

const intervalMs = 1000;
const timeoutMs = 10000;

const state = document.getElementById("state");
const pauseButton = document.getElementById("pause");
const stoppedNotice = document.getElementById("stopped");

let paused = false;
let stopped = false;
let shownAt = new Date();

function showState() {
  const time = shownAt.toLocaleTimeString("en-GB");
  let text = "Live";
  if (paused) text = `Paused at ${time}`;
  else if (stopped) text = "Not connected";
  else if ([...document.querySelectorAll("table")].some(isHeld)) text = "Live, except the list in use";
  if (state.textContent !== text) state.textContent = text; // a screen reader announces each change
  stoppedNotice.hidden = !stopped;
  if (!stopped) stoppedNotice.querySelector("time").textContent = time;
}

// fetchMain gives null if the server does not answer with the page.
async function fetchMain() {
  try {
    const reply = await fetch(location.href, { signal: AbortSignal.timeout(timeoutMs) });
    return new DOMParser().parseFromString(await reply.text(), "text/html").querySelector("main");
  } catch {
    return null;
  }
}

async function refresh() {
  const fresh = await fetchMain();
  if (paused) return; // Pause was pressed while the request was under way.
  stopped = !fresh;
  if (fresh) {
    patch(document.querySelector("main"), fresh);
    shownAt = new Date();
  }
  showState();
}

pauseButton.addEventListener("click", () => {
  paused = !paused;
  pauseButton.textContent = paused ? "Resume" : "Pause";
  showState();
});

// With no server, a link or a search would trade the last data for the browser's error page.
document.addEventListener("click", (event) => {
  if (stopped && event.target.closest("a:not([href^='#'])")) event.preventDefault();
});
document.addEventListener("submit", (event) => {
  if (stopped) event.preventDefault();
});

async function keepRefreshing() {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, intervalMs));
    if (!paused && !document.hidden) await refresh();
  }
}

showState();
keepRefreshing();
