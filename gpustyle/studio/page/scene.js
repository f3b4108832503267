// What is on the stage: the result or the painting, and beside the result the photo or a kept version.

import { Layer } from "./layer.js";
import { busy, complain } from "./notices.js";
import { fetchOverview, isOfThePrint } from "./overviews.js";
import { caughtUp, follow, same } from "./preview.js";
import { draw, facts, pictures } from "./server.js";
import { kept, onChange, page, show, step, work } from "./session.js";
import { frame, fromScreen, longSide, viewer } from "./stage.js";
import { $, onDrag } from "./web/dom.js";

const [main, compared] = [new Layer(), new Layer()];
let result = null;

// A picture that is fetched when its key changes. It is null until then.
function latest(fetchIt) {
  let wanted = null, picture = null;
  return (key) => {
    if (same(key, wanted)) return picture;
    [wanted, picture] = [key, null];
    const arrive = (fetched) => {
      if (key === wanted) picture = fetched;
      update();
    };
    if (key) busy("Painting…", fetchIt(key).then(arrive, complain));
    return null;
  };
}

const painting = latest(async (id) => {
  const print = pictures.get(id);
  const view = { of: "painting", work: { photo: step().photo, painting: id } };
  const side = Math.min(longSide(print), facts.reduced_side);
  return { ...view, side, print, blob: await draw({ ...view, side }) };
});
const comparison = latest(({ of, work }) => caughtUp().then(() => fetchOverview(of, work)));

// Both sides of the line have the print's size, so that they can be compared up close too.
function comparisonKey() {
  const { photo, settings } = work();
  const size = settings.filter(isOfThePrint);
  if (page.compared === "photo") return { of: "photo", work: { photo, painting: facts.first_work.painting, settings: size } };
  if (page.compared !== "kept" || !kept()) return null;
  return { of: "result", work: { ...kept(), settings: [...kept().settings.filter((each) => !isOfThePrint(each)), ...size] } };
}

export function setImage(image, blob) {
  if (!blob || image.blob === blob) return;
  URL.revokeObjectURL(image.src);
  Object.assign(image, { blob, src: URL.createObjectURL(blob) });
}

function update() {
  const isFlipped = page.side === "painting";
  const [source, other] = [painting(step().painting), comparison(comparisonKey())];
  const [large, small] = isFlipped ? [source, result] : [result, source];
  if (large) {
    frame(large.work[page.side], large.print);
    main.show(large);
  }
  compared.show(isFlipped ? null : other);
  setImage($("#flip img"), small?.blob);
  $("#flip span").textContent = isFlipped ? "Back to your picture" : pictures.get(step().painting).name;
  $("#flip").title = isFlipped ? "P" : "Look at the painting (P)";
  $("#divider").hidden = isFlipped || !other;
  $("#compared-name").textContent = page.compared === "kept" ? "Kept" : "Photo";
  $("#stage").dataset.shows = large?.of ?? "";
  if (result) $("#pixels").textContent = `${result.print.width} × ${result.print.height} pixels`;
  clip();
}

function clip() {
  const x = page.divider * $("#stage").clientWidth;
  Object.assign($("#divider"), { ariaValueNow: Math.round(100 * page.divider) }).style.left = `${100 * page.divider}%`;
  for (const item of compared.items) {
    const { x: width, y: height } = item.getContentSize();
    const right = item.viewportToImageCoordinates(fromScreen({ x, y: 0 })).x;
    item.setClip(new OpenSeadragon.Rect(0, 0, Math.min(Math.max(right, 0.01), width), height));
  }
}

const moveDivider = (share) => show({ divider: Math.min(Math.max(page.divider + share, 0.02), 0.98) });
onDrag($("#divider"), (event, last) => moveDivider((event.clientX - last.clientX) / $("#stage").clientWidth));
$("#divider").onkeydown = (event) => {
  const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!direction) return;
  event.stopPropagation();
  moveDivider(direction / 20);
};
for (const event of ["viewport-change", "restack"]) viewer.addHandler(event, clip);

onChange(() => {
  follow(work(), (picture) => {
    result = picture;
    update();
  });
  update();
});
