// Finds what the tiles hold at a place.

import type { TileRow, TileValues, WorkClass } from "./api";
import { depthOfLine, type Lane, PAD_PX, RULER_PX } from "./lanes";
import type { Scene } from "./scene";
import type { Span } from "./span";
import { isSampled } from "./spot";
import type { Part, Piece } from "./tiles";

const REACH_PX = 3;
export const RARE_PX = 2;

/** An event, a merged stretch of short ones, or a run of samples. */
export interface Item extends Span {
  track: string;
  depth: number;
  event: number;
  name: string;
  class: WorkClass;
  count: number;
  busyNs: number;
  /** A run of samples that goes on beyond its tile. */
  isCut: boolean;
}

/** The index of the last offset that is not above `offset`, or 0. */
export function lastUpTo(offsets: number[], offset: number): number {
  let [low, high] = [0, offsets.length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (offsets[middle] <= offset) low = middle;
    else high = middle - 1;
  }
  return low;
}

function itemOf(track: string, piece: Piece, row: TileRow, at: number): Item {
  const from = piece.from + row.offset_ns[at];
  const to = from + row.duration_ns[at];
  return {
    track,
    from,
    to,
    depth: row.depth,
    event: row.event[at],
    name: piece.legend.names[row.name[at]],
    class: piece.legend.classes[row.class[at]],
    count: row.count[at],
    busyNs: row.busy_ns[at],
    isCut: isSampled(track) && (from <= piece.from || to >= piece.to),
  };
}

/** Of one row, at the view's level, in order of time. */
export function itemsIn(scene: Scene, track: string, depth: number, { from, to }: Span): Item[] {
  const items: Item[] = [];
  for (const { piece, ...part } of scene.tiles.parts(scene.scale, track)) {
    const row = piece.rows[depth];
    if (!row || part.to <= from || part.from > to) continue;
    const first = lastUpTo(row.offset_ns, from - piece.from);
    for (let at = first; at < row.count.length && piece.from + row.offset_ns[at] <= to; at++) {
      const item = itemOf(track, piece, row, at);
      if (item.to >= from && item.event !== items.at(-1)?.event) items.push(item);
    }
  }
  return items;
}

const distance = ({ from, to }: Span, ns: number) => Math.max(from - ns, ns - to, 0);

export const nearestItem = (items: Item[], ns: number): Item | undefined =>
  items.reduce((best, item) => (distance(item, ns) < distance(best, ns) ? item : best), items[0]);

function rareItems(parts: Part[], track: string, depth: number): Item[] {
  return parts.flatMap(({ piece: { rare, from: start, legend } }) =>
    rare
      .filter((one) => one.depth === depth)
      .map(({ offset_ns, duration_ns, event, name, class: work }) => ({
        track,
        depth,
        event,
        from: start + offset_ns,
        to: start + offset_ns + duration_ns,
        name: legend.names[name],
        class: legend.classes[work],
        count: 1,
        busyNs: duration_ns,
        isCut: false,
      })),
  );
}

export interface Hit {
  lane: Lane;
  item?: Item;
  /** Of a counter: its value there, and its extremes within the pixel. */
  value?: Record<keyof Omit<TileValues, "offset_ns">, number>;
}

function valueAt(parts: Part[], ns: number, bucketNs: number): Hit["value"] {
  const piece = parts.find(({ from, to }) => from <= ns && ns < to)?.piece;
  if (!piece?.values?.last.length) return;
  const { offset_ns, min, max, last } = piece.values;
  const at = lastUpTo(offset_ns, ns - piece.from);
  const sinceNs = ns - piece.from - offset_ns[at];
  if (sinceNs < 0) return;
  return sinceNs < bucketNs
    ? { last: last[at], min: min[at], max: max[at] }
    : { last: last[at], min: last[at], max: last[at] };
}

export function hitAt(scene: Scene, x: number, y: number): Hit | null {
  const lane = y >= RULER_PX && scene.laneAt(y);
  if (!lane || y >= scene.yOf(lane) + lane.height) return null;
  if (!lane.track) return { lane };
  const { scale } = scene;
  const [ns, track] = [scale.time(x), lane.track.id];
  const parts = scene.tiles.parts(scale, track);
  if (lane.track.kind === "counter")
    return { lane, value: ns > scene.timeline.end_ns ? undefined : valueAt(parts, ns, 2 / scale.pxPerNs) };
  const line = Math.floor((y - scene.yOf(lane) - PAD_PX) / lane.linePx);
  const depth = depthOfLine(lane, Math.min(Math.max(line, 0), lane.lines - 1));
  // A rare event is drawn over its neighbours, so it is also found first.
  const rare = rareItems(parts, track, depth).filter(
    (one) =>
      one.busyNs * scale.pxPerNs < RARE_PX && x >= scale.x(one.from) - 1 && x <= scale.x(one.from) + RARE_PX,
  );
  const near = { from: scale.time(x - REACH_PX), to: scale.time(x + REACH_PX) };
  return { lane, item: nearestItem(rare.length ? rare : itemsIn(scene, track, depth, near), ns) };
}
