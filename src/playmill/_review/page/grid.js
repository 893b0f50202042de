// All recordings as cards. Only those in view exist, so that ten thousand cost no more than twenty.
import { atOnce, bindKeys, decide, link, undo } from "./actions.js";
import { address, ask, element, part } from "./page.js";
import { duration, share } from "./words.js";

const LEAST_CARD_WIDTH = 224, CARD_HEIGHT = 198, GAP = 10;
const THUMBNAIL_DELAY_MS = 60; // a card that is only scrolled past asks for no picture
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const ORDERS = {
  urgency: (a, b) => b.urgency - a.urgency,
  id: () => 0,
  contributor: (a, b) => byName(a.contributor ?? "", b.contributor ?? ""),
  title: (a, b) => byName(a.title ?? "", b.title ?? ""),
  seconds: (a, b) => b.seconds - a.seconds,
  kept_share: (a, b) => a.kept_share - b.kept_share,
};

let rows = [], shown = [], selected = 0, columns = 1;
let cards = new Map(); // by row

/** With `inPlace`, cards keep their order, so that a decision does not move the next one away. */
export async function loadGrid({ inPlace = false } = {}) {
  rows = (await ask("rows")).sort((a, b) => byName(a.id, b.id));
  if (!inPlace) {
    const chosen = selected && shown[selected].id; // the next key must reach the card that the reviewer moved to
    arrange();
    return select(shown.findIndex((row) => row.id === chosen));
  }
  const byId = new Map(rows.map((row) => [row.id, row]));
  shown = shown.map((row) => byId.get(row.id));
  draw();
}

/** Whether any card was drawn before its recording was audited. */
export const awaitsAudit = () => rows.some((row) => row.seconds === null);

/** The recording so many places on in the grid's order, if there is one. */
export function neighbour(id, step) {
  return shown[shown.findIndex((row) => row.id === id) + step]?.id;
}

export function selectCard(id) {
  select(Math.max(shown.findIndex((row) => row.id === id), 0));
  part("scroller").focus();
}

function arrange() {
  const terms = part("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  const status = part("status").value;
  const fits = (row) => {
    const text = [row.id, row.title, row.contributor, ...row.tags, ...row.findings].join("\n").toLowerCase();
    return terms.every((term) => text.includes(term));
  };
  shown = rows.filter((row) => (!status || row.status === status) && (!terms.length || fits(row)));
  shown.sort(ORDERS[part("order").value]);
  select(0);
}

function select(place) {
  selected = Math.max(Math.min(place, shown.length - 1), 0);
  draw();
  const scroller = part("scroller"), top = Math.floor(selected / columns) * (CARD_HEIGHT + GAP);
  scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, top + CARD_HEIGHT - scroller.clientHeight), top);
}

function draw() {
  const scroller = part("scroller");
  columns = Math.max(Math.floor(scroller.clientWidth / (LEAST_CARD_WIDTH + GAP)), 1);
  const width = scroller.clientWidth / columns, height = CARD_HEIGHT + GAP;
  part("cards").style.height = `${Math.ceil(shown.length / columns) * height}px`;
  const first = Math.floor(scroller.scrollTop / height) * columns;
  const end = Math.ceil((scroller.scrollTop + scroller.clientHeight) / height) * columns;
  const inView = new Map();
  shown.slice(first, end).forEach((row, offset) => {
    const place = first + offset, card = cards.get(row) ?? newCard(row);
    const box = { left: (place % columns) * width, top: Math.floor(place / columns) * height, width: width - GAP, height: CARD_HEIGHT };
    for (const [side, pixels] of Object.entries(box)) card.style[side] = `${pixels}px`;
    card.classList.toggle("selected", place === selected);
    inView.set(row, card);
  });
  cards = inView;
  part("cards").replaceChildren(...cards.values());
  part("count").textContent = totals();
}

function totals() {
  const sum = (value) => shown.reduce((total, row) => total + value(row), 0);
  const count = `${shown.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")} recordings`;
  if (!shown.length || shown.some((row) => row.seconds === null)) return count;
  const kept = duration(sum((row) => row.seconds * row.kept_share));
  return `${count}, ${sum((row) => row.status === "doubtful")} doubtful. curate keeps ${kept} of ${duration(sum((row) => row.seconds))}.`;
}

function newCard(row) {
  const picture = element("img", { alt: "", onerror: () => (picture.style.visibility = "hidden") });
  setTimeout(() => picture.isConnected && (picture.src = address("thumbnail", { id: row.id })), THUMBNAIL_DELAY_MS);
  const amounts = row.seconds === null ? [] : [duration(row.seconds), `${share(row.kept_share)} kept`];
  const verdict = [row.status === "waiting" ? "not audited yet" : row.status, row.findings.join(", ")].filter(Boolean).join(": ");
  const about = [...amounts, row.contributor, row.title, ...row.tags].filter(Boolean).join(" · ");
  return element(
    "a",
    { className: "card", href: link(row.id), tabIndex: -1, title: [row.id, verdict, about].join("\n") },
    picture,
    element("p", { className: "name" }, element("bdi", {}, row.id)),
    element("p", { className: row.status }, verdict),
    element("p", { className: "faint" }, about),
  );
}

async function decideAll(decision, words) {
  if (!shown[selected]) return;
  await decide(shown[selected].id, { what: "span", decision }, words);
  await loadGrid({ inPlace: true });
}

export const onGridKey = bindKeys([
  [["ArrowLeft", "ArrowRight"], "", () => select(selected - 1), () => select(selected + 1)],
  [["ArrowUp", "ArrowDown"], "Move", () => select(selected - columns), () => select(selected + columns)],
  [["Home", "End"], "", () => select(0), () => select(shown.length)],
  [["Enter"], "Watch", () => shown[selected] && (location.hash = link(shown[selected].id))],
  [["d"], "Drop", () => decideAll("drop", "dropped")],
  [["k"], "Keep, despite findings", () => decideAll("keep", "kept, despite its findings")],
  [["Backspace"], "Neither", () => decideAll("clear", "neither kept nor dropped")],
  [["u"], "Undo", () => undo().then(() => loadGrid({ inPlace: true }))],
  [["/"], "Filter", atOnce(() => part("filter").select())],
], part("grid-keys"));

for (const id of ["filter", "status", "order"]) part(id).addEventListener("input", arrange);
part("filter").addEventListener("keydown", (event) => event.key === "Enter" && part("scroller").focus());
part("scroller").addEventListener("scroll", draw);
new ResizeObserver(draw).observe(part("scroller"));
