// Behaviour that every page shares. Templates ask for it with data- attributes, as inline script is forbidden.

const root = document.documentElement;
const all = (selector) => [...document.querySelectorAll(selector)];

function remember(name, value) {
  document.cookie = `tracelens_${name}=${value}; path=/; max-age=31536000; samesite=lax`;
}
remember("zone", Intl.DateTimeFormat().resolvedOptions().timeZone);
if (document.body.dataset.project) remember("project", document.body.dataset.project);

let toastTimer;
function toast(text) {
  const box = document.getElementById("toast");
  if (!box) return;
  box.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.textContent = ""), 3000 + 40 * text.length);
}
document.addEventListener("htmx:responseError", ({ detail: { xhr } }) => {
  const plain = xhr.getResponseHeader("Content-Type")?.startsWith("text/plain");
  toast(plain ? xhr.responseText : `The server answered ${xhr.status}.`);
});
document.addEventListener("htmx:sendError", () => toast("The server does not answer."));
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const dialog = detail.requestConfig.elt.closest("dialog");
  // A form that is answered inside its own dialog is being shown a mistake.
  if (!dialog || !detail.shouldSwap || dialog.contains(detail.target)) return;
  dialog.querySelector("form")?.reset();
  dialog.close();
});
// A page in a background tab does not poll, and rows do not move while somebody is choosing among them.
document.addEventListener("htmx:beforeRequest", (event) => {
  if (document.hidden && event.target.getAttribute("hx-trigger")?.startsWith("every")) event.preventDefault();
});
document.addEventListener("htmx:beforeSwap", (event) => {
  if (event.target.matches("[data-live]:has(:checked, :focus-visible)")) event.preventDefault();
});

async function copy(button) {
  const source = button.parentElement.querySelector("pre, code");
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(source.textContent);
  } else {
    // Browsers offer the clipboard only over HTTPS and on localhost.
    getSelection().selectAllChildren(source);
    document.execCommand("copy");
  }
  toast("Copied");
}

function switchTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  remember("theme", root.dataset.theme);
}

function toggle(button) {
  const part = document.getElementById(button.dataset.toggles);
  part.hidden = !part.hidden;
  button.ariaExpanded = !part.hidden;
}

function unfold(button) {
  button.nextElementSibling.hidden = false;
  button.remove();
}

const clicks = {
  "[data-toggles]": toggle,
  "[data-unfold]": unfold,
  "[data-copy]": copy,
  "[data-switch-theme]": switchTheme,
  "[data-opens]": (button) => document.getElementById(button.dataset.opens).showModal(),
  "[data-closes]": (button) => button.closest("dialog").close(),
  "[data-select-all]": (box) => all(`input[name="${box.dataset.selectAll}"]`).forEach((one) => (one.checked = box.checked)),
};
document.addEventListener("click", ({ target }) => {
  for (const menu of all("details.menu[open]")) if (!menu.contains(target) || target.closest(".menu-items :is(a, button)")) menu.open = false;
  for (const [selector, act] of Object.entries(clicks)) {
    const element = target.closest(selector);
    if (element) return act(element);
  }
  if (!target.closest("a, button, input, label, select, summary") && getSelection().isCollapsed) {
    target.closest("[data-row]")?.querySelector("a")?.click();
  }
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// The server runs a form once, however often it arrives. Sending it again after its reply is a new round.
let round = 0;
document.addEventListener("htmx:configRequest", ({ detail }) => (detail.headers["TraceLens-Round"] = round));
document.addEventListener("htmx:beforeOnLoad", ({ detail: { requestConfig, xhr } }) => {
  if (requestConfig.verb === "post" && !xhr.getResponseHeader("HX-Redirect")) round += 1;
});
// htmx would hold a second press back, and send it in the next round.
document.addEventListener("htmx:confirm", (event) => {
  const { verb, elt, triggeringEvent } = event.detail;
  if (verb === "post" && triggeringEvent?.type !== "input" && elt.matches(".htmx-request")) event.preventDefault();
});
// The second half of a double click may land on the next page, and on a button that nobody has seen yet.
const DOUBLE_CLICK_MS = 500;
document.addEventListener(
  "click",
  (event) => {
    const button = event.target.closest("form[method=post] button:not([type=button]), form[hx-post] button:not([type=button]), button[hx-post]");
    if (!button || !event.detail) return;
    const [x, y, at] = JSON.parse(sessionStorage.lastPress ?? "[0, 0, 0]");
    if (Math.hypot(event.clientX - x, event.clientY - y) < 5 && Math.abs(Date.now() - at) < DOUBLE_CLICK_MS) {
      event.preventDefault();
      event.stopPropagation();
    } else {
      sessionStorage.lastPress = JSON.stringify([event.clientX, event.clientY, Date.now()]);
    }
  },
  { capture: true },
);

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-submits]")) target.form.requestSubmit();
});
// What was typed into a dialog and not applied must not go out with the form around it.
document.addEventListener(
  "close",
  ({ target }) => {
    if (!target.matches("form dialog")) return;
    for (const input of target.querySelectorAll("input:not([type=hidden])")) input.value = input.defaultValue;
    for (const option of target.querySelectorAll("select option")) option.selected = option.defaultSelected;
  },
  { capture: true },
);
// After Back, a browser may keep the menus as they were left, which is not what the page was made for.
addEventListener("pageshow", ({ persisted }) => persisted && all("form.filter-bar").forEach((form) => form.reset()));
// Keeps the unused filters out of the address.
document.addEventListener("formdata", ({ target, formData }) => {
  if (target.getAttribute("method") !== "get") return;
  for (const name of new Set(formData.keys())) if (!formData.getAll(name).join("")) formData.delete(name);
});

function moveFocus(step) {
  const rows = all("[data-row]").filter((row) => row.checkVisibility() && (row.matches("a") || row.querySelector("a")));
  let at = rows.indexOf(document.activeElement.closest("[data-row]"));
  if (at < 0) at = rows.findIndex((row) => row.hasAttribute("aria-current"));
  const row = rows[at < 0 ? 0 : at + step];
  if (!row) return;
  (row.querySelector("a") ?? row).focus();
  if (row.dataset.row === "open") row.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true }));
}

// A long page starts at what it was opened for, unless the browser is restoring a position.
for (const holder of all("[data-opens-on]")) {
  const target = holder.querySelector(holder.dataset.opensOn);
  const isFresh = performance.getEntriesByType("navigation")[0]?.type === "navigate" && !location.hash;
  if (isFresh && target?.getBoundingClientRect().top > innerHeight) target.scrollIntoView({ block: "center" });
}

let prefix = "";
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") for (const menu of all("details.menu[open]")) menu.open = false;
  const typing = event.target.closest("input:not([type=checkbox]), textarea, select, dialog");
  if (typing || event.ctrlKey || event.metaKey || event.altKey || event.key.length > 1) return;
  const keys = prefix + event.key;
  prefix = keys === "g" ? "g " : "";
  if (keys === "j" || keys === "k") return moveFocus(keys === "j" ? 1 : -1);
  const control = all("[data-key]").find((element) => element.dataset.key === keys);
  if (!control) return;
  event.preventDefault();
  if (control.matches("input")) control.select();
  else control.click();
});
