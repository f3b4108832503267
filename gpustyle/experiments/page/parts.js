// The pieces that the views share.

const picture = (path, attributes = {}) =>
  html("img", { loading: "lazy", decoding: "async", alt: "", ...attributes, src: fileUrl(path) });
// A long file name may be broken after an underscore, or before a dot.
const breakable = (name) => name.split(/(?<=_)|(?=\.\D)/).map((part, index) => [index > 0 && html("wbr"), part]);
const trouble = (run) => html("span", { class: run.error ? "bad" : "soft" }, run.error ?? "not run yet");

// A choice that is kept in the address under `key`. `options` are [text, value] pairs.
function choice(title, key, options, usual = options[0]?.[1]) {
  const chosen = () => options.find(([text]) => text === readAddress()[key]) ?? options.find(([, value]) => value === usual);
  function menu() {
    const change = ({ target }) => {
      const [text, value] = options[target.selectedIndex];
      adjust({ [key]: value === usual ? null : text });
    };
    const select = html("select", { id: key, change, "aria-label": title }, options.map(([text]) => html("option", {}, text)));
    select.selectedIndex = options.indexOf(chosen());
    return options.length > 1 && html("label", {}, title, select);
  }
  return { menu, value: () => chosen()?.[1] };
}
const axisOptions = (list) => list.map((axis) => [axis.name, axis]);
const measureOptions = measures.map((name) => [name, name]);
const usualMeasure = measures.includes("style") ? "style" : (measures[0] ?? null);

// Adds items a page at a time as the reader nears the end, so that thousands of runs cost no more than a hundred.
function paged(parent, items, size, draw) {
  let shown = 0;
  const watcher = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && add(), { rootMargin: "800px" });
  const more = html("button", { class: "more", click: add }, "Show more");
  function add() {
    fill(parent, {}, items.slice(shown, (shown += size)).map(draw));
    more.hidden = shown >= items.length;
    if (more.hidden) watcher.disconnect();
  }
  watcher.observe(more);
  add();
  return more;
}
