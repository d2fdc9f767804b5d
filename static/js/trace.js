// The trace page. Its links are ordinary addresses; this fetches only the part that each one changes.

import { drawGraph, fitWidth, zoomGraph } from "./graph.js";

const page = document.getElementById("trace");
const find = (selector) => page.querySelector(selector);

function follow(link, part, forgotten) {
  const query = new URLSearchParams(location.search);
  for (const name of forgotten) query.delete(name);
  for (const [name, value] of new URL(link.href).searchParams) if (value) query.set(name, value);
  history.replaceState(null, "", `?${query}`);
  const target = find(`#${part}`);
  return htmx.ajax("GET", `${page.dataset.address}/${part}?${query}`, { source: target, target });
}

function reveal(element, scroller) {
  if (!element || !scroller) return;
  const [inner, outer] = [element.getBoundingClientRect(), scroller.getBoundingClientRect()];
  const bottom = Math.min(outer.bottom, Math.max(innerHeight, outer.top + 120));
  const top = outer.top + (scroller.querySelector(".span-head, .scale")?.offsetHeight ?? 0);
  if (inner.top < top || inner.bottom > bottom) scroller.scrollTop += inner.top - top - (bottom - top) / 4;
  if (inner.left < outer.left || inner.right > outer.right) scroller.scrollLeft += inner.left - outer.left - (outer.width - inner.width) / 2;
}

function showSelection() {
  const open = find("[data-open-span]");
  for (const link of page.querySelectorAll("#structure [data-span]")) {
    if (link.dataset.span === open.dataset.openSpan) link.setAttribute("aria-current", "true");
    else link.removeAttribute("aria-current");
  }
  for (const edge of page.querySelectorAll(".edge")) {
    edge.classList.toggle("near", [edge.dataset.from, edge.dataset.to].includes(open.dataset.openSpan));
  }
  reveal(find("#structure [data-span][aria-current]"), find(".scroller"));
  for (const box of page.querySelectorAll("[data-open-span-id]")) box.value = open.dataset.openSpan;
  if (!find("#correction:not([data-saved][hidden])")) return;
  find("#correction [name=span_id]").value = open.dataset.openSpan;
  find("[data-chosen-span]").textContent = open.querySelector("h2").textContent;
}

function settle(target) {
  const graph = find(".graph:not(.drawn)");
  if (graph) drawGraph(graph);
  showSelection();
  if (target.id === "structure") return;
  find("#span").scrollTop = 0;
  reveal(find("#span mark.focus") ?? find("#span mark"), find("#span"));
}

function enlarge(large) {
  page.classList.toggle("enlarged", large);
  if (find(".graph")) fitWidth(find(".graph"));
  showSelection();
}
document.addEventListener("keydown", ({ key }) => key === "Escape" && page.matches(".enlarged") && enlarge(false));

page.addEventListener("click", async (event) => {
  const link = event.target.closest("a[data-span], a[data-view]");
  const zoom = event.target.closest("[data-zoom]");
  if (event.target.closest("[data-enlarge]")) enlarge(!page.matches(".enlarged"));
  if (zoom) {
    zoomGraph(find(".graph"), Number(zoom.dataset.zoom));
    showSelection();
  }
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.matches("[data-view]")) return follow(link, "structure", ["start"]);
  await follow(link, "span", ["evidence", "raw"]);
  // Its row may be on another page of a long list.
  if (find("#earlier, #later") && !find("#structure [data-span][aria-current]")) await follow(link, "structure", ["start"]);
  // In a narrow window the panel is below everything else.
  if (getComputedStyle(find("#span")).position === "static" && !find("#correction:not([hidden])")) {
    (find("#span mark.focus") ?? find("#span h2")).scrollIntoView({ block: "center" });
  }
});
page.addEventListener("htmx:afterSwap", ({ target }) => target.matches("#trace, #structure, #span") && settle(target));
settle(page);
