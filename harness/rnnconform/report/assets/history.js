// The browser's history: each entry keeps the reader's place, and Back returns to it.

// The browser would restore the scroll before the grid is redrawn, and knows nothing of the grid's own.
history.scrollRestoration = "manual";

let typing = false; // is the present entry one that typing made?

const gridScroller = () => byId("grid").querySelector(".scroll");

function keepPlace() {
  const grid = gridScroller();
  const cell = grid?.contains(document.activeElement) && document.activeElement.getAttribute("href");
  const inGrid = grid && { top: grid.scrollTop, left: grid.scrollLeft, rows: grid.querySelector("tbody").rows.length, cell };
  history.replaceState({ page: scrollY, ...inGrid }, "");
}

function returnToPlace() {
  if (!history.state || byId("absent").hasChildNodes()) return;
  const { page, top, left, cell } = history.state;
  if (cell) byId("grid").querySelector(`a[href="${CSS.escape(cell)}"]`)?.focus({ preventScroll: true });
  gridScroller()?.scrollTo(left, top);
  scrollTo(0, page);
}

// A search makes one entry, so that Back undoes all of it, and not a letter at a time.
function go(destination, { typed = false } = {}) {
  if (typed && typing) {
    history.replaceState(null, "", destination);
  } else {
    keepPlace();
    history.pushState(null, "", destination);
  }
  typing = typed;
  route();
}

addEventListener("click", keepPlace, { capture: true });
// Only once scrolling has stopped: browsers limit how often an entry may be changed.
let settling;
addEventListener("scroll", () => {
  clearTimeout(settling);
  settling = setTimeout(keepPlace, 300);
}, { capture: true });
addEventListener("popstate", () => {
  typing = false;
  route();
  returnToPlace();
});
