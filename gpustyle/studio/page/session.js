// The work, its history and the state of the page. The server keeps a copy, so that a reload loses nothing.

import { facts, send } from "./server.js";

const MOST_STEPS = 1000;
const MOST_KEPT_ALIVE = 30_000; // a browser finishes only small requests after their page has gone

// Each step of the history counts its marks: they are the first so many of the one list.
const saved = facts.session ?? {
  steps: [{ photo: facts.first_work.photo, painting: facts.first_work.painting, settings: {}, marks: 0 }],
  at: 0,
  marks: [],
  kept: null,
  page: { tool: "move", side: "photo", brushRadius: 36, other: null, compared: null, divider: 0.5, format: "jpg" },
};
const listeners = [];
let tried = null; // the settings under a slider that is still held

export const page = saved.page;
export const step = () => saved.steps[saved.at];
export const setting = (name) => (tried ?? step().settings)[name] ?? facts.controls[name].default;
export const canUndo = () => saved.at > 0;
export const canRedo = () => saved.at < saved.steps.length - 1;
export const isTrying = () => tried !== null;

// A step, as the server takes it.
function workOf({ photo, painting, settings, marks }) {
  const marksOn = (id) => {
    const own = saved.marks.slice(0, marks).filter((mark) => mark.on === id);
    return own.slice(own.findLastIndex((mark) => mark.wipes) + 1);
  };
  return { photo, painting, settings: Object.entries(settings), marks: [photo, painting].flatMap(marksOn) };
}
export const work = () => workOf({ ...step(), settings: tried ?? step().settings });
export const kept = () => (saved.kept?.photo === step().photo ? saved.kept : null);

export function onChange(listener) {
  listeners.push(listener);
  listener();
}

function changed() {
  if (!tried) save();
  for (const listener of listeners) listener();
}

export function commit(changes, marks = []) {
  const next = { ...step(), ...changes, marks: step().marks + marks.length };
  tried = null;
  if (JSON.stringify(next) !== JSON.stringify(step())) {
    saved.marks = [...saved.marks.slice(0, step().marks), ...marks];
    saved.steps = [...saved.steps.slice(0, saved.at + 1), next].slice(-MOST_STEPS);
    saved.at = saved.steps.length - 1;
  }
  changed();
}

// In one order and without defaults, so that equal settings are written alike.
function settingsWith(changes) {
  const all = { ...step().settings, ...changes };
  const isChosen = (name) => all[name] != null && all[name] !== facts.controls[name].default;
  return Object.fromEntries(Object.keys(facts.controls).filter(isChosen).map((name) => [name, all[name]]));
}

export const set = (settings) => commit({ settings: settingsWith(settings) });

export function tryOut(settings) {
  tried = settingsWith(settings);
  changed();
}

export function travel(steps) {
  saved.at = Math.min(Math.max(saved.at + steps, 0), saved.steps.length - 1);
  changed();
}

export function keep() {
  saved.kept = work();
  changed();
}

// One more step, which can be undone: both pictures are wiped, and the kept marks are made again.
export function restore() {
  const { photo, painting, settings, marks } = saved.kept;
  const wipes = [photo, painting].map((on) => ({ on, wipes: true }));
  commit({ painting, settings: Object.fromEntries(settings) }, [...wipes, ...marks]);
}

export function show(changes) {
  Object.assign(page, changes);
  changed();
}

// One request at a time, so that they cannot arrive out of order.
let saving = null;
let isSaved = true;
export function save() {
  isSaved = false;
  saving ??= put().finally(() => {
    saving = null;
    if (!isSaved) save();
  });
}

function put() {
  isSaved = true;
  const keepalive = JSON.stringify(saved).length < MOST_KEPT_ALIVE;
  return send("PUT", "session", saved, { keepalive }).catch(() => {}); // drawing fails too, and says why
}
addEventListener("pagehide", () => isSaved || put());
