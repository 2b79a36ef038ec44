// The theme switch, and live parts of pages. Everything else works without script.

const REFRESH_MILLISECONDS = 1500;
const TYPING_MILLISECONDS = 300;

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";

document.addEventListener("click", ({ target }) => {
  if (target instanceof Element && target.closest("[data-theme-switch]")) {
    const root = document.documentElement;
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = isDark ? "light" : "dark";
    localStorage.setItem("theme", root.dataset.theme);
  }
});

/**
 * This page, as the server would give it now.
 * @param {RequestInit} request
 * @returns {Promise<Document>}
 */
async function reload(request) {
  const response = await fetch(location.href, request);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

/**
 * What the server last sent for each part. Unlike the part itself, it does not change when a reader unfolds something.
 * @type {Map<string, string>}
 */
const lastSent = new Map();

/**
 * Replaces the parts that have changed, and keeps the reader's focus and what they have unfolded.
 * @param {Document} fresh
 * @param {string} selector
 */
function update(fresh, selector) {
  for (const part of document.querySelectorAll(selector)) {
    const next = fresh.getElementById(part.id);
    if (!next || next.innerHTML === (lastSent.get(part.id) ?? part.innerHTML) || part === document.activeElement) continue;
    lastSent.set(part.id, next.innerHTML);
    const folds = next.querySelectorAll("details");
    part.querySelectorAll("details").forEach((fold, index) => {
      const same = fold.id ? fresh.getElementById(fold.id) : folds[index];
      if (fold.open) same?.setAttribute("open", "");
    });
    /** @type {() => Element[]} */
    const controls = () => [...part.querySelectorAll("a, button, summary")];
    const focused = controls().findIndex((control) => control === document.activeElement);
    const label = controls()[focused]?.textContent;
    part.replaceChildren(...next.childNodes);
    const control = controls()[focused];
    if (control instanceof HTMLElement && control.textContent === label) control.focus({ preventScroll: true });
  }
}

/** @returns {Promise<void>} */
async function follow() {
  // One more round after the end, as Temporal lists a run's children a moment late.
  for (let spare = 0; document.querySelector("[data-live]") ? (spare = 1) : spare-- > 0; ) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MILLISECONDS));
    if (document.hidden || !getSelection()?.isCollapsed) continue;
    // A server that is restarting is asked again in the next round.
    await reload({}).then((fresh) => update(fresh, "[data-region]"), console.warn);
  }
}

/**
 * Keeps the next runs and the choice of inputs in step with what is typed.
 * @param {HTMLFormElement} form
 */
function assist(form) {
  let edits = 0;
  form.addEventListener("input", () => {
    const edit = ++edits;
    setTimeout(async () => {
      if (edit !== edits) return;
      const body = new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
      body.set("do", "refresh");
      const fresh = await reload({ method: "POST", body });
      if (edit === edits) update(fresh, "#firings, select[name$='.input']");
    }, TYPING_MILLISECONDS);
  });
}

document.addEventListener("DOMContentLoaded", () => {
  const editor = document.getElementById("editor");
  if (editor instanceof HTMLFormElement) assist(editor);
  else follow();
});
