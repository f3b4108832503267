// What the page shows is in its address, as in #table?sort=style&run=KEY, so that links, Back and reload all work.

function readAddress() {
  const [view, query] = location.hash.slice(1).split("?");
  return { ...Object.fromEntries(new URLSearchParams(query)), view };
}

// This address with some changes. A change to null takes that part out.
function addressWith(changes) {
  const { view, ...rest } = { ...readAddress(), ...changes };
  const query = String(new URLSearchParams(Object.entries(rest).filter(([, value]) => value != null)));
  return `#${view || "grid"}${query && "?"}${query}`;
}

// Back undoes a `go`, and passes over an `adjust`.
function go(changes) {
  history.pushState(null, "", addressWith(changes));
  render();
}
function adjust(changes) {
  history.replaceState(null, "", addressWith(changes));
  render();
}

// The attributes of a link to a run. It can be copied or opened in a new tab like any other.
function linkTo(run) {
  const click = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go({ run: run.id, pin: viewer.pinned?.id });
  };
  return { href: addressWith({ ...CLOSED, run: run.id }), "aria-label": `Run ${run.number}`, click };
}
