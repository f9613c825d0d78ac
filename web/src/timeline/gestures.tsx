// What the pointer and the wheel do on the canvas.

import {
  DRAG_PX,
  drag,
  hideTooltip,
  navigate,
  type Point,
  pointOf,
  readWheel,
  showTooltip,
  timelineLink,
} from "../ui";
import { choose, toggleMarker, toggleOpen } from "./actions";
import { HitTip } from "./HitTip";
import { hitAt } from "./items";
import { ROW_PX, RULER_PX } from "./lanes";
import { FLAG_PX } from "./ruler";
import type { Scene } from "./scene";
import { between, clamp, framing, moved } from "./span";
import { choiceOf } from "./spot";

const markerAt = ({ spot, scale }: Scene, x: number) =>
  spot.markers.findLast((ns) => x > scale.x(ns) - DRAG_PX && x < scale.x(ns) + FLAG_PX);

function click(scene: Scene, { x, y }: Point) {
  const hit = hitAt(scene, x, y);
  if (scene.gpuOnly) return hit?.item && navigate(timelineLink({ ...choiceOf(hit.item) }));
  if (y < RULER_PX) return toggleMarker(scene, markerAt(scene, x) ?? scene.scale.time(x));
  // A miniature is too small to aim at, and a heading has nothing else to do.
  if (hit && (!hit.lane.track || hit.lane.linePx < ROW_PX)) return toggleOpen(scene, hit.lane);
  choose(scene, hit?.item ?? null);
}

function rangeFrom(scene: Scene, start: Point) {
  const { scale } = scene;
  const first = start.y < RULER_PX ? undefined : scene.laneAt(start.y);
  const timeAt = (x: number) => Math.round(clamp(scale.time(x), 0, scene.timeline.end_ns));
  return (by: Point) => {
    const span = between(timeAt(start.x), timeAt(start.x + by.x));
    const lanes = first ? [first.id, (scene.laneAt(start.y + by.y) ?? first).id] : [];
    scene.update({ chosen: null, range: span.from < span.to ? { ...span, lanes } : null });
  };
}

function panFrom(scene: Scene) {
  let last = { x: 0, y: 0 };
  return (by: Point) => {
    scene.look(moved(scene.spot.view, (last.x - by.x) / scene.scale.pxPerNs), false);
    const down = Math.round(last.y - by.y);
    if (down) scene.scrollTo(scene.scrollPx + down);
    last = { x: by.x, y: last.y - down };
  };
}

function onPointerDown(scene: Scene, event: PointerEvent) {
  if (event.button !== 0) return;
  const canvas = event.currentTarget as HTMLElement;
  const start = pointOf(event);
  const selects = !scene.gpuOnly && (event.shiftKey || start.y < RULER_PX);
  const move = selects ? rangeFrom(scene, start) : panFrom(scene);
  const onMove = (by: Point) => {
    scene.isDragging = true;
    canvas.style.cursor = selects ? "col-resize" : "grabbing";
    hideTooltip();
    move(by);
  };
  drag(event, onMove, (isClick) => {
    scene.isDragging = false;
    canvas.style.cursor = "";
    if (isClick) click(scene, start);
    scene.changed();
  });
}

function onPointerMove(scene: Scene, event: PointerEvent) {
  const { x, y } = pointOf(event);
  scene.pointer = { x, y };
  if (scene.isDragging) return;
  const hit = hitAt(scene, x, y);
  const isRuler = y < RULER_PX && !scene.gpuOnly;
  const onFlag = isRuler && markerAt(scene, x) !== undefined;
  (event.currentTarget as HTMLElement).style.cursor =
    hit?.item || onFlag ? "pointer" : isRuler ? "col-resize" : "";
  const hint = onFlag
    ? "Click to remove the marker"
    : isRuler && "Click to set a marker; drag to select a range";
  showTooltip(event, hit?.item || hit?.value ? <HitTip hit={hit} /> : hint);
  scene.changed();
}

function onWheel(scene: Scene, event: WheelEvent) {
  const { across, down, pinches, pans, factor } = readWheel(event);
  hideTooltip();
  // Within a longer page, the plain wheel scrolls the lanes to their end, and then the page.
  if (event.altKey || (scene.gpuOnly && !pinches && !pans)) {
    const before = scene.scrollPx;
    scene.scrollTo(before + down);
    return scene.scrollPx !== before && event.preventDefault();
  }
  event.preventDefault();
  if (pans) return scene.look(moved(scene.spot.view, (across || down) / scene.scale.pxPerNs));
  scene.zoom(factor, scene.scale.time(pointOf(event).x));
}

/** Spread them on the canvas. */
export const gestures = (scene: Scene) => ({
  onPointerDown: (event: PointerEvent) => onPointerDown(scene, event),
  onPointerMove: (event: PointerEvent) => onPointerMove(scene, event),
  onWheel: (event: WheelEvent) => onWheel(scene, event),
  onPointerLeave() {
    scene.pointer = null;
    hideTooltip();
    scene.changed();
  },
  onDblClick(event: MouseEvent) {
    const { x, y } = pointOf(event);
    const item = hitAt(scene, x, y)?.item;
    if (item) scene.look(framing(item, item.count > 1 ? 3 : 1.2));
  },
});
