// Moves the choice from event to event, as the arrow keys do. It walks what is drawn at the view's zoom.

import { choose, errand, fetchMatch, goTo, scrollIntoView, searchStart } from "./actions";
import { type Item, itemsIn, nearestItem } from "./items";
import { depthOfLine, ROW_PX } from "./lanes";
import type { Scene } from "./scene";
import { clamp, middleOf } from "./span";

import { isSampled } from "./spot";

interface Row {
  track: string;
  depth: number;
  y: number;
}

function rowsInView(scene: Scene): Row[] {
  return scene.lanesInView.flatMap((lane) => {
    const { track, lines, linePx } = lane;
    if (!track || linePx !== ROW_PX) return [];
    // Fixed lanes come first, wherever the others have scrolled to.
    const top = lane.top - (lane.isFixed ? scene.layout.fixedPx : 0);
    return Array.from({ length: lines }, (_, line) => ({
      track: track.id,
      depth: depthOfLine(lane, line),
      y: top + line * linePx,
    }));
  });
}

function chosenRow(scene: Scene): Row | undefined {
  const chosen = scene.selected;
  const lane = chosen && scene.layout.nearest(chosen.track);
  if (!chosen || !lane?.track) return;
  const depth = lane.track.id === chosen.track ? (chosen.depth ?? 0) : 0;
  const top = lane.top - (lane.isFixed ? scene.layout.fixedPx : 0);
  return { track: lane.track.id, depth, y: top + (lane.linePx === ROW_PX ? depth * ROW_PX : 0) };
}

const itemsOf = (scene: Scene, { track, depth }: Row) => itemsIn(scene, track, depth, scene.spot.view);

function visit(scene: Scene, item: Item) {
  choose(scene, item);
  scrollIntoView(scene, item.track, item.depth);
}

/** To the nearest event of the next row that has any. Without a choice, to the first row's. */
export function stepAcross(scene: Scene, sign: number) {
  const { view } = scene.spot;
  const span = scene.selected ?? view;
  const ns = middleOf({ from: clamp(span.from, view.from, view.to), to: clamp(span.to, view.from, view.to) });
  const from = chosenRow(scene);
  const rows = rowsInView(scene).filter(({ y }) => !from || (y - from.y) * sign > 0);
  for (const row of from && sign < 0 ? rows.reverse() : rows) {
    const item = nearestItem(itemsOf(scene, row), ns);
    if (item) return visit(scene, item);
  }
  scene.scrollTo(scene.scrollPx + (sign * (scene.height - scene.scrolledY)) / 2);
}

export function stepAlong(scene: Scene, sign: number) {
  const [row, span] = [chosenRow(scene), scene.selected];
  if (!row || !span) return stepAcross(scene, 1);
  const others = itemsOf(scene, row).filter(({ event }) => event !== scene.spot.chosen?.event);
  const item =
    sign > 0 ? others.find(({ from }) => from > span.from) : others.findLast(({ to }) => to <= span.from);
  if (item) return visit(scene, item);
  // Beyond the view only the server knows. Every name holds the empty text.
  const params = {
    ...searchStart(scene, sign > 0 ? "next" : "previous"),
    tracks: row.track,
    row: isSampled(row.track) ? null : row.depth,
  };
  errand(scene, async () => {
    const { match, wrapped } = await fetchMatch(scene, { text: "" }, params);
    if (match && !wrapped) await goTo(scene, match);
  });
}
