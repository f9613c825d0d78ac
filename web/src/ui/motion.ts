// Zooming and panning by pointer, wheel and keys.

import { useLayoutEffect, useMemo } from "preact/hooks";
import type { Shortcut } from "./keys";

export const DRAG_PX = 4;
const ZOOM_PER_PX = 0.0025;
const PINCH_BOOST = 4;
const WHEEL_LINE_PX = 36;
const TAP_MS = 160; // a tap moves as far as holding the key this long
const ZOOM_PER_MS = 0.003;
const VIEWS_PER_MS = 0.001;
const LONGEST_FRAME_MS = 50;

export interface Point {
  x: number;
  y: number;
}

export function pointOf(event: MouseEvent): Point {
  const { left, top } = (event.currentTarget as Element).getBoundingClientRect();
  return { x: event.clientX - left, y: event.clientY - top };
}

/** Follows the pointer until it is released. Without a move of a few pixels, that is a click. */
export function drag(down: PointerEvent, onMove: (by: Point) => void, onEnd?: (isClick: boolean) => void) {
  const element = down.currentTarget as HTMLElement;
  const listening = new AbortController();
  let isClick = true;
  const move = ({ clientX, clientY }: PointerEvent) => {
    const by = { x: clientX - down.clientX, y: clientY - down.clientY };
    isClick &&= Math.hypot(by.x, by.y) < DRAG_PX;
    if (!isClick) onMove(by);
  };
  const end = ({ type }: PointerEvent) => {
    listening.abort();
    onEnd?.(isClick && type === "pointerup");
  };
  element.setPointerCapture(down.pointerId);
  element.addEventListener("pointermove", move, { signal: listening.signal });
  for (const type of ["pointerup", "pointercancel"] as const)
    element.addEventListener(type, end, { signal: listening.signal });
}

/** In pixels. Unless it `pans`, it zooms by `factor`. */
export function readWheel(event: WheelEvent) {
  const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : WHEEL_LINE_PX;
  const [across, down] = [event.deltaX * unit, event.deltaY * unit];
  const pinches = event.ctrlKey || event.metaKey;
  const factor = Math.exp(Math.min(Math.max(down * (pinches ? PINCH_BOOST : 1), -200), 200) * ZOOM_PER_PX);
  return { across, down, pinches, factor, pans: event.shiftKey || Math.abs(across) > Math.abs(down) };
}

/** Moves for as long as a key is down, without the pause that comes before a key repeats. */
function holder() {
  const held = new Map<string, { move: (ms: number) => void; doneUntilMs: number }>();
  let frame = 0;

  function tick() {
    const nowMs = performance.now();
    for (const key of held.values()) {
      if (nowMs <= key.doneUntilMs) continue;
      key.move(Math.min(nowMs - key.doneUntilMs, LONGEST_FRAME_MS));
      key.doneUntilMs = nowMs;
    }
    frame = held.size && requestAnimationFrame(tick);
  }

  const hold = (move: (ms: number) => void) => (event: KeyboardEvent) => {
    if (held.has(event.code)) return;
    move(TAP_MS);
    held.set(event.code, { move, doneUntilMs: performance.now() + TAP_MS });
    if (!frame) frame = requestAnimationFrame(tick);
  };
  const release = (event?: Event) =>
    event instanceof KeyboardEvent ? held.delete(event.code) : held.clear();
  return { hold, release };
}

/** For useKeys. */
export function useMotionKeys(zoom: (factor: number) => void, pan: (views: number) => void): Shortcut[] {
  const { hold, release } = useMemo(holder, []);
  useLayoutEffect(() => {
    const listening = new AbortController();
    for (const type of ["keyup", "blur"]) addEventListener(type, release, { signal: listening.signal });
    return () => {
      listening.abort();
      release();
    };
  }, [release]);
  return [
    { keys: ["w", "+"], label: "Zoom in", run: hold((ms) => zoom(Math.exp(-ms * ZOOM_PER_MS))) },
    { keys: ["s", "-"], label: "Zoom out", run: hold((ms) => zoom(Math.exp(ms * ZOOM_PER_MS))) },
    { keys: ["a"], label: "Earlier", run: hold((ms) => pan(-ms * VIEWS_PER_MS)) },
    { keys: ["d"], label: "Later", run: hold((ms) => pan(ms * VIEWS_PER_MS)) },
  ];
}
