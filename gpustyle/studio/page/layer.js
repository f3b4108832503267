// A picture on the stage: its overview, and over that the tiles of its print, which are drawn as they come into view.

import { busy, complain } from "./notices.js";
import { draw } from "./server.js";
import { longSide, scale, viewer } from "./stage.js";

const TILE = 512;
const OVERLAP = 1; // with none, the viewer hides seams by stretching each tile, which blurs it
const layers = []; // from the bottom up
let sources = 0;

// `load` gives the image file of a tile, from its level's long side and its window there.
function tileSource(size, options, load) {
  const source = new OpenSeadragon.TileSource({ ...size, tileOverlap: OVERLAP, ...options });
  const name = `source-${sources++}`;
  return Object.assign(source, {
    getTileUrl: (level, x, y) => `${name}/${level}/${x}/${y}`,
    hasTransparency: () => true,
    downloadTileStart(job) {
      const { level, x, y } = job.tile;
      const side = Math.ceil(longSide(size) * source.getLevelScale(level));
      const { width, height } = source.getTileBounds(level, x, y, true);
      const [top, left] = [y, x].map((index) => Math.max(index * TILE - OVERLAP, 0));
      load(side, [top, left, Math.ceil(height), Math.ceil(width)]).then(
        (blob) => job.finish(blob, null, "rasterBlob"),
        (error) => job.fail(error.message),
      );
    },
  });
}

const fitted = ({ width, height }, side) => {
  const factor = side / Math.max(width, height);
  return { width: Math.max(Math.round(width * factor), 1), height: Math.max(Math.round(height * factor), 1) };
};

export class Layer {
  #picture = null;
  #overviews = []; // an old one stays until the new one can be drawn
  #tiles = null;
  #requests = new AbortController();

  constructor() {
    layers.push(this);
    viewer.addHandler("zoom", () => this.#revealTiles());
  }

  get items() {
    return [...this.#overviews, this.#tiles].filter(Boolean);
  }

  // Null empties the layer.
  show(picture) {
    if (picture === this.#picture) return;
    this.#picture = picture;
    this.#requests.abort();
    this.#requests = new AbortController();
    if (this.#tiles) viewer.world.removeItem(this.#tiles);
    this.#tiles = null;
    if (picture) busy("Painting…", this.#add(picture, this.#requests.signal));
    else this.#dropOverviews(Infinity);
  }

  async #add(picture, signal) {
    const { side, print, blob } = picture;
    const whole = tileSource(fitted(print, side), { tileSize: side, minLevel: 0, maxLevel: 0 }, async () => blob);
    const overview = await addItem(whole, print, signal);
    if (!overview) return;
    this.#overviews.push(overview);
    restack();
    await new Promise((resolve) => {
      overview.whenFullyLoaded(resolve);
      signal.addEventListener("abort", resolve);
    });
    if (signal.aborted && !overview.getFullyLoaded()) return;
    this.#dropOverviews(this.#overviews.indexOf(overview));
    if (picture.of !== "draft" && longSide(print) > side) await this.#addTiles(picture, signal);
  }

  async #addTiles({ of, work, side, print }, signal) {
    const load = (side, window) => {
      const tile = busy("Drawing the print…", draw({ of, work, side, window }, signal));
      tile.catch(complain);
      return tile;
    };
    const maxLevel = Math.ceil(Math.log2(longSide(print) / side)) - 1; // level 0 is the first that beats the overview
    const size = { width: print.width, height: print.height };
    const tiles = await addItem(tileSource(size, { tileSize: TILE, minLevel: 0, maxLevel }, load), print, signal, 0);
    if (!tiles) return;
    this.#tiles = tiles;
    restack();
    this.#revealTiles();
  }

  // The oldest ones.
  #dropOverviews(count) {
    for (const item of this.#overviews.splice(0, count)) viewer.world.removeItem(item);
    viewer.forceRedraw();
  }

  // The viewer loads nothing for an item that cannot be seen.
  #revealTiles() {
    this.#tiles?.setOpacity(scale(false) * devicePixelRatio > this.#picture.side ? 1 : 0);
  }
}

// Null if the picture was replaced meanwhile.
async function addItem(tileSource, print, signal, opacity = 1) {
  const width = print.width / longSide(print);
  const { item } = await new Promise((success) => viewer.addTiledImage({ tileSource, width, opacity, success }));
  if (!signal.aborted) return item;
  viewer.world.removeItem(item);
  return null;
}

function restack() {
  layers.flatMap((layer) => layer.items).forEach((item, index) => viewer.world.setItemIndex(item, index));
  viewer.raiseEvent("restack");
}
