// Draws the outlines of the chosen and the hovered event, and the arrows of the chosen one.

import type { EventRef } from "./api";
import type { Brush } from "./brush";
import { hitAt, itemsIn, nearestItem } from "./items";
import { ROW_PX, RULER_PX } from "./lanes";
import type { Placed, Scene } from "./scene";
import { clamp, lengthOf, middleOf, type Scale, spanOf } from "./span";
import { isSampled } from "./spot";

const HEAD_PX = 6;
const FAR_PX = 4000;

function outline(brush: Brush, scale: Scale, scene: Scene, event: Placed, color: string, line: number) {
  const place = scene.placeOf(event.track, event.depth);
  if (!place) return;
  const left = scale.x(event.from);
  const width = Math.max(scale.x(event.to) - left - 1, 1);
  brush.between(place.lane.isFixed ? RULER_PX : scene.scrolledY, scene.height, () =>
    brush.frame(color, left, place.y, width, Math.max(place.height - 1, 1), line),
  );
}

function placed(scene: Scene, event: EventRef): Placed {
  const span = spanOf(event);
  const runs = isSampled(event.track) ? itemsIn(scene, event.track, event.depth ?? 0, span) : [];
  return nearestItem(runs, middleOf(span)) ?? { ...span, track: event.track, depth: event.depth };
}

function addArrow(path: Path2D, scale: Scale, scene: Scene, from: EventRef, to: EventRef) {
  const [source, target] = [from, to].map(({ track, depth }) => scene.placeOf(track, depth));
  if (!source || !target) return;
  const xOf = (ns: number) => clamp(scale.x(ns), -FAR_PX, scale.width + FAR_PX);
  const [x0, x1] = [xOf(clamp(to.start_ns, from.start_ns, from.end_ns)), xOf(to.start_ns)];
  const sign = target.y >= source.y ? 1 : -1;
  const y0 = source.y + (sign > 0 ? source.height - 1 : 0);
  const y1 = target.y + (sign > 0 ? 0 : target.height - 1);
  const bend = Math.max(Math.abs(y1 - y0) / 2, 3 * HEAD_PX) * sign;
  path.moveTo(x0, y0);
  if (x0 === x1) path.lineTo(x1, y1);
  else path.bezierCurveTo(x0, y0 + bend, x1, y1 - bend, x1, y1);
  path.moveTo(x1 - HEAD_PX * 0.6, y1 - HEAD_PX * sign);
  path.lineTo(x1, y1);
  path.lineTo(x1 + HEAD_PX * 0.6, y1 - HEAD_PX * sign);
}

function paintArrows(brush: Brush, scale: Scale, scene: Scene, arrows: { from: EventRef; to: EventRef }[]) {
  const { context, palette } = brush;
  const path = new Path2D();
  for (const { from, to } of arrows) addArrow(path, scale, scene, from, to);
  context.lineCap = context.lineJoin = "round";
  // A halo keeps them legible over any colour.
  for (const [color, width] of [["surface", 3.5] as const, ["text", 1.3] as const]) {
    [context.strokeStyle, context.lineWidth] = [palette.color(color), width];
    context.stroke(path);
  }
}

export function paintHighlights(brush: Brush, scale: Scale, scene: Scene) {
  const { pointer, details } = scene;
  const hovered = pointer && !scene.isDragging && hitAt(scene, pointer.x, pointer.y)?.item;
  if (hovered) outline(brush, scale, scene, hovered, "muted", 1);
  if (!details) return scene.selected && outline(brush, scale, scene, scene.selected, "text", 2);
  for (const link of details.chain) {
    const lane = scene.layout.nearest(link.track);
    const isLegible = lane?.id === link.track && lane.linePx === ROW_PX;
    if (isLegible && lengthOf(spanOf(link)) < lengthOf(scale.view))
      outline(brush, scale, scene, placed(scene, link), "text", 1);
  }
  paintArrows(brush, scale, scene, details.arrows);
  outline(brush, scale, scene, placed(scene, details), "text", 2);
}
