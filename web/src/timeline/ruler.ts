// Draws the ruler, and what hangs from it: the range, the markers and the pointer's line.

import { formatDuration } from "../ui";
import type { Brush } from "./brush";
import { RULER_PX } from "./lanes";
import type { Scene } from "./scene";
import { lengthOf, type Scale } from "./span";
import { formatInstant } from "./words";

const TICK_PX = 110;
const TAG_PX = 16;
export const FLAG_PX = 18;

export function ticksOf({ view, pxPerNs }: Scale, endNs: number): { ticks: number[]; stepNs: number } {
  const leastNs = Math.max(TICK_PX / pxPerNs, 1);
  const decade = 10 ** Math.floor(Math.log10(leastNs));
  const stepNs = decade * ([1, 2, 5].find((times) => times * decade >= leastNs) ?? 10);
  const first = Math.max(Math.floor(view.from / stepNs), 0);
  const length = Math.floor(Math.min(view.to, endNs) / stepNs) - first + 1;
  return { ticks: Array.from({ length }, (_, at) => (first + at) * stepNs), stepNs };
}

function centredTag(brush: Brush, scale: Scale, text: string, color: string, x: number) {
  const width = brush.measure(text) + 10;
  brush.tag(
    text,
    color,
    Math.min(Math.max(x - width / 2, 0), scale.width - width),
    RULER_PX - TAG_PX - 2,
    TAG_PX,
  );
}

function paintRange(brush: Brush, scale: Scale, scene: Scene) {
  const { range } = scene.spot;
  if (!range || range.to < scale.view.from || range.from > scale.view.to) return;
  const [left, right] = [Math.max(scale.x(range.from), -1), Math.min(scale.x(range.to), scale.width + 1)];
  const ends = range.lanes.flatMap((id) => scene.layout.nearest(id) ?? []);
  const top = ends.length ? Math.max(Math.min(...ends.map((lane) => scene.yOf(lane))), RULER_PX) : RULER_PX;
  const bottom = ends.length ? Math.max(...ends.map((lane) => scene.yOf(lane) + lane.height)) : scene.height;
  if (bottom > top) brush.box("accent", left, top, right - left, bottom - top, 0.18);
  brush.box("accent", left, 0, right - left, RULER_PX, 0.18);
  for (const x of [left, right]) brush.box("accent", x, 0, 1, scene.height, 0.8);
  centredTag(brush, scale, formatDuration(lengthOf(range)), "accent", (left + right) / 2);
}

export function paintRuler(brush: Brush, scale: Scale, scene: Scene) {
  const { ticks, stepNs } = ticksOf(scale, scene.timeline.end_ns);
  brush.box("surface", 0, 0, scale.width, RULER_PX);
  brush.box("border-strong", 0, RULER_PX - 1, scale.width, 1);
  for (const ns of ticks) {
    brush.box("border-strong", scale.x(ns), 6, 1, RULER_PX - 6);
    const text = formatInstant(ns, stepNs, ticks.at(-1));
    brush.text(text, brush.palette.color("muted"), scale.x(ns) + 5, RULER_PX / 2);
  }
  paintRange(brush, scale, scene);
  const { pointer } = scene;
  if (pointer && !scene.isDragging) {
    const text = formatInstant(scale.time(pointer.x), 1 / scale.pxPerNs, ticks.at(-1));
    brush.box("text", pointer.x, RULER_PX, 1, scene.height, 0.25);
    centredTag(brush, scale, text, "muted", pointer.x);
  }
  for (const [at, ns] of scene.spot.markers.entries()) {
    const x = scale.x(ns);
    if (x < -FLAG_PX || x > scale.width) continue;
    brush.box("alert", x, 2, 1, scene.height);
    brush.tag(String(at + 1), "alert", x, 2, TAG_PX);
  }
}
