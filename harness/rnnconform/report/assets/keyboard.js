// The grid is one stop for Tab, and the arrow keys move within it.

const linksIn = (element) => [...element.querySelectorAll("a")];

// Up and down go to the nearest cell of the next row, so that no cell of a sparse grid is cut off.
function nearestIn(row, from) {
  const distance = (each) => Math.abs(each.parentElement.cellIndex - from.parentElement.cellIndex);
  return row && linksIn(row).sort((a, b) => distance(a) - distance(b))[0];
}

function roam(event) {
  const from = event.target;
  const row = from.closest("tr");
  if (!row || event.altKey || event.metaKey) return;
  const beside = linksIn(row);
  const move = {
    ArrowUp: () => nearestIn(row.previousElementSibling, from),
    ArrowDown: () => nearestIn(row.nextElementSibling, from),
    ArrowLeft: () => beside[beside.indexOf(from) - 1],
    ArrowRight: () => beside[beside.indexOf(from) + 1],
    Home: () => beside[0],
    End: () => beside.at(-1),
  }[event.key];
  if (!move) return;
  event.preventDefault();
  const next = move();
  next?.focus({ preventScroll: true });
  if (next) uncover(next);
}

// The headings stay put over the cells, and their size depends on their text.
function uncover(cell) {
  const grid = cell.closest("table");
  grid.parentElement.style.scrollPadding = `${grid.tHead.offsetHeight + 4}px 4px 4px ${grid.querySelector(".corner").offsetWidth + 4}px`;
  cell.scrollIntoView({ block: "nearest", inline: "nearest" });
}

// Tab comes back to the cell that it left.
function holdTabStop({ target, currentTarget }) {
  currentTarget.querySelector('[tabindex="0"]').tabIndex = -1;
  target.tabIndex = 0;
}

function roamingBody(rows) {
  const body = h("tbody", { onkeydown: roam, onkeyup: ({ key, target }) => key === "Tab" && uncover(target) }, rows);
  for (const [at, each] of linksIn(body).entries()) each.tabIndex = at === 0 ? 0 : -1;
  body.addEventListener("focusin", holdTabStop);
  return body;
}
