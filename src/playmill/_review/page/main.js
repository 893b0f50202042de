// Shows the grid or one recording, as the address says, and follows the audit until it ends.
import { inTurn, showTrouble } from "./actions.js";
import { awaitsAudit, loadGrid, onGridKey, selectCard } from "./grid.js";
import { ask, part } from "./page.js";
import { closeRecording, onPlayerKey, openRecording, reloadRecording } from "./player.js";

const POLL_MS = 500;

async function route() {
  const id = decodeURIComponent(location.hash.slice(1));
  part("grid").hidden = Boolean(id);
  part("player").hidden = !id;
  if (id) return openRecording(id);
  const watched = closeRecording();
  if (watched) await loadGrid({ inPlace: true });
  selectCard(watched);
}

/** Returns whether the audit is still running. */
async function showOverview() {
  const { progress, trouble, withheld, decisions_file: file } = await ask("overview");
  const auditing = progress && !trouble ? `· Auditing. ${progress.stage}: ${Math.floor((100 * progress.done) / progress.total)}%` : "";
  const left = withheld ? `· ${withheld} not shown, for want of consent` : "";
  part("progress").textContent = `${auditing} ${left}`;
  part("saved").textContent ||= `Decisions are saved in ${file}`;
  if (trouble) throw new Error(trouble);
  return Boolean(progress);
}

async function followAudit() {
  do await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  while (await showOverview());
  // The first cards may already have had the audit's results, and the reviewer may be at work on them.
  inTurn(() => loadGrid({ inPlace: !awaitsAudit() }).then(reloadRecording));
}

addEventListener("hashchange", () => inTurn(route));
addEventListener("keydown", (event) => {
  if (!event.target.matches("input, select")) (part("player").hidden ? onGridKey : onPlayerKey)(event);
});
inTurn(async () => {
  const overview = showOverview(); // if the audit has failed, each recording can still be opened
  overview.then((isAuditing) => isAuditing && followAudit()).catch(showTrouble);
  await overview.catch(() => {});
  await loadGrid();
  await route();
});
