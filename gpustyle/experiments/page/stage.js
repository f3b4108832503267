// A run's picture, large, with a slider against its input or a pinned run.

const [stage, scroller, frame, slider] = ["#stage", "#scroller", "#picture", "#slider"].map($);
const TILES = 2; // across and down, so that the corners meet in the middle
// `spot` is the middle of a zoomed view, as shares of the picture's width and height. It is null when all is in view.
const staged = { run: null, pinned: null, tiles: 1, spot: null, scrolledTo: null };

function stageRun(run, pinned, isTiled, spot) {
  const tiles = isTiled ? TILES : 1;
  const isRetiled = tiles !== staged.tiles;
  if (run !== staged.run || isRetiled) fillLayer($("#after"), $("#after-tag"), run.image, `run ${run.number}`, tiles);
  if (pinned && (pinned !== staged.pinned || isRetiled)) {
    fillLayer($("#before"), $("#before-tag"), pinned.image, `run ${pinned.number}, pinned`, tiles);
  } else if (!pinned) {
    refill($("#before"));
    refill($("#before-tag"), isTexture ? "sample, tiled" : "photo");
  }
  $("#before").style.backgroundImage = pinned ? "" : `url("${fileUrl(run.previews.before)}")`;
  Object.assign(staged, { run, pinned, tiles, spot });
  layOut();
}

// The images are new elements, since a browser goes on showing an element's last picture until the next has loaded.
function fillLayer(layer, tag, path, name, tiles) {
  const images = Array.from({ length: tiles ** 2 }, () => html("img", { src: fileUrl(path), alt: name, draggable: false }));
  const state = html("span", {}, " · loading");
  refill(layer, images).style.setProperty("--tiles", tiles);
  refill(tag, name, state);
  const loaded = () => {
    state.remove();
    for (const image of images) image.className = "loaded";
  };
  if (images[0].complete && images[0].naturalWidth) loaded();
  images[0].onload = loaded;
  images[0].onerror = () => refill(state, " · its file cannot be shown");
}

// A picture is never enlarged to fit, and never made smaller by zooming: one that fits already is magnified.
function scales() {
  const { run, tiles } = staged;
  const room = Math.min(scroller.clientWidth / run.width, scroller.clientHeight / run.height) / tiles;
  return room < 1 ? { whole: room, zoomed: 1 } : { whole: 1, zoomed: Math.max(Math.round(room), 2) };
}

function layOut() {
  const { run, pinned, tiles, spot } = staged;
  const { whole, zoomed } = scales();
  const scale = spot ? zoomed : whole;
  // In whole pixels, or the browser itself would draw lines between tiles.
  const sized = (each, factor) => [each.width, each.height].map((side) => Math.max(Math.round(side * factor), 1));
  const size = (layer, [width, height]) => {
    layer.style.setProperty("--width", `${width}px`);
    layer.style.setProperty("--height", `${height}px`);
  };
  const [width, height] = sized(run, scale);
  Object.assign(frame.style, { width: `${width * tiles}px`, height: `${height * tiles}px` });
  size($("#after"), [width, height]);
  // Textures share the scale of their pixels. A pinned painting is fitted into this one's frame.
  if (pinned) size($("#before"), sized(pinned, isTexture ? scale : Math.min(width / pinned.width, height / pinned.height)));
  $("#before").style.backgroundSize = isTexture ? `${run.previews.sample_width * scale}px auto` : "100% 100%";
  $("#before").classList.toggle("pinned", Boolean(pinned));
  stage.classList.toggle("zoomed", Boolean(spot));
  stage.classList.toggle("magnified", scale > 1);
  $("#zoom").textContent = `${100 * zoomed}%`;

  const [x, y] = spot ?? [0, 0];
  scroller.scrollTo(x * frame.offsetWidth - scroller.clientWidth / 2, y * frame.offsetHeight - scroller.clientHeight / 2);
  staged.scrolledTo = [scroller.scrollLeft, scroller.scrollTop];
  split();
}

// The spot that the reader has panned to. Along a side that they did not move it stays as it was, so that a run
// too small to scroll there does not lose it for the next.
function pannedSpot() {
  const { spot, scrolledTo } = staged;
  return spot && [
    scroller.scrollLeft === scrolledTo[0] ? spot[0] : (scroller.scrollLeft + scroller.clientWidth / 2) / frame.offsetWidth,
    scroller.scrollTop === scrolledTo[1] ? spot[1] : (scroller.scrollTop + scroller.clientHeight / 2) / frame.offsetHeight,
  ];
}

// The spot to zoom to, so that what is under the pointer stays there.
function spotUnder({ clientX, clientY }) {
  const [inner, outer, { whole, zoomed }] = [frame.getBoundingClientRect(), stage.getBoundingClientRect(), scales()];
  const share = (pointer, start, length, middle) =>
    Math.min(Math.max((pointer - start - ((pointer - middle) * whole) / zoomed) / length, 0), 1);
  return [
    share(clientX, inner.left, inner.width, outer.left + outer.width / 2),
    share(clientY, inner.top, inner.height, outer.top + outer.height / 2),
  ];
}

const pan = (across, down) => scroller.scrollBy((across * scroller.clientWidth) / 5, (down * scroller.clientHeight) / 5);

// The slider spans the part of the picture that is on screen, so the divider stays in view while panning.
function visibleSpan() {
  const [outer, inner] = [stage.getBoundingClientRect(), frame.getBoundingClientRect()];
  const left = Math.max(outer.left, inner.left);
  return { outer, inner, left, width: Math.min(outer.right, inner.right) - left };
}

function split() {
  const { outer, inner, left, width } = visibleSpan();
  const x = left + (width * slider.value) / 100;
  $("#divider").style.left = `${x - outer.left}px`;
  $("#before").style.clipPath = `inset(0 ${inner.right - x}px 0 0)`;
  $("#after").style.clipPath = `inset(0 0 0 ${x - inner.left - 1}px)`;
}

onDrag($("#divider"), (event) => {
  const { left, width } = visibleSpan();
  slider.value = (100 * (event.clientX - left)) / width;
  split();
});
slider.addEventListener("input", split);
scroller.addEventListener("scroll", split);
