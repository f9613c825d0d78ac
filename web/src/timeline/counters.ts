// Draws a counter as steps: a value holds until the next. Where a pixel has many, a bar spans their extremes.

import type { Brush } from "./brush";
import { lastUpTo } from "./items";
import type { Drawn } from "./outline";
import type { Scale } from "./span";
import type { Part } from "./tiles";
import { formatValue } from "./words";

export interface Plot {
  track: Drawn;
  parts: Part[];
  y: number;
  height: number;
  endNs: number;
}

export function paintCounter(brush: Brush, scale: Scale, { track, parts, y, height, endNs }: Plot) {
  const leastHigh = /_percent\b/.test(track.label) ? 100 : 0;
  const [low, high] = [Math.min(track.min ?? 0, 0), Math.max(track.max ?? 0, leastHigh)];
  const yOf = (value: number) => brush.snap(y + (height - 1) * (1 - (value - low) / (high - low || 1)));
  const xOf = (ns: number) => brush.snap(Math.min(Math.max(scale.x(ns), -2), scale.width + 2));
  const [area, edge, zero] = [new Path2D(), new Path2D(), yOf(0)];
  for (const { piece, from, to } of parts) {
    if (!piece.values) continue;
    const { offset_ns, min, max, last } = piece.values;
    const [start, end] = [Math.max(from, scale.time(-2)), Math.min(to, endNs, scale.view.to)];
    for (let at = lastUpTo(offset_ns, start - piece.from); piece.from + offset_ns[at] <= end; at++) {
      const ns = piece.from + offset_ns[at];
      const left = xOf(Math.max(ns, start));
      const width = xOf(Math.min(piece.from + (offset_ns[at + 1] ?? Infinity), end)) - left;
      const level = yOf(last[at]);
      area.rect(left, level, width, zero - level);
      if (width > 1) edge.rect(left, level, width, 1);
      if (ns < start) continue;
      const before = last[at - 1] ?? last[at];
      const top = yOf(Math.max(max[at], before));
      edge.rect(left, top, 1, yOf(Math.min(min[at], before)) - top + 1);
    }
  }
  const { context, palette } = brush;
  context.fillStyle = palette.color("accent");
  context.globalAlpha = 0.16;
  context.fill(area);
  context.globalAlpha = 1;
  context.fill(edge);
  const top = `max ${formatValue(track.label, track.max ?? 0)}`;
  brush.box("surface", 2, y + 3, brush.measure(top) + 6, 14, 0.8);
  brush.text(top, palette.color("muted"), 5, y + 10);
}
