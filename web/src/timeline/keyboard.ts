// The timeline's keys.

import { useLayoutEffect, useMemo } from "preact/hooks";
import { useKeys } from "../ui";
import { choose, selectRange, toggleMarker, toggleOpen, togglePin, zoomToChosen } from "./actions";
import type { Lane } from "./lanes";
import type { Scene } from "./scene";
import { lengthOf, middleOf, moved } from "./span";
import { stepAcross, stepAlong } from "./walk";

const TAP_MS = 160; // a tap moves as far as holding the key this long
const ZOOM_PER_MS = 0.003;
const VIEWS_PER_MS = 0.001;
const LONGEST_FRAME_MS = 50;

/** Zooming keeps in place what the pointer is on, or else what is chosen. */
function pivotOf(scene: Scene): number {
  const { view } = scene.spot;
  if (scene.pointer) return scene.scale.time(scene.pointer.x);
  const middle = middleOf(scene.selected ?? scene.spot.range ?? view);
  return middle > view.from && middle < view.to ? middle : middleOf(view);
}

/** Moves for as long as a key is down, without the pause that comes before a key repeats. */
function holder(scene: Scene) {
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
  return {
    zoom: (sign: number) => hold((ms) => scene.zoom(Math.exp(sign * ms * ZOOM_PER_MS), pivotOf(scene))),
    pan: (sign: number) =>
      hold((ms) => scene.look(moved(scene.spot.view, sign * ms * VIEWS_PER_MS * lengthOf(scene.spot.view)))),
    release: (event?: Event) => (event instanceof KeyboardEvent ? held.delete(event.code) : held.clear()),
  };
}

function clear(scene: Scene) {
  if (scene.spot.chosen || scene.spot.range) choose(scene, null);
  else scene.update({ query: { text: "", exact: false, process: null } });
}

export function useTimelineKeys(scene: Scene) {
  const { zoom, pan, release } = useMemo(() => holder(scene), [scene]);
  useLayoutEffect(() => {
    const listening = new AbortController();
    for (const type of ["keyup", "blur"]) addEventListener(type, release, { signal: listening.signal });
    return () => {
      listening.abort();
      release();
    };
  }, [release]);

  const onLane = (act: (scene: Scene, lane: Lane) => void) => () => {
    const { pointer, spot } = scene;
    const lane = spot.chosen ? scene.layout.nearest(spot.chosen.track) : pointer && scene.laneAt(pointer.y);
    if (lane) act(scene, lane);
  };
  const page = ({ key }: KeyboardEvent) => {
    const pages = { PageUp: -1, PageDown: 1, Home: -Infinity, End: Infinity }[key] ?? 0;
    scene.scrollTo(scene.scrollPx + pages * 0.8 * (scene.height - scene.scrolledY));
  };
  useKeys("Timeline", [
    { keys: ["w", "+"], label: "Zoom in", run: zoom(-1) },
    { keys: ["s", "-"], label: "Zoom out", run: zoom(1) },
    { keys: ["a"], label: "Earlier", run: pan(-1) },
    { keys: ["d"], label: "Later", run: pan(1) },
    { keys: ["f"], label: "Zoom to the selection", run: () => zoomToChosen(scene) },
    { keys: ["0"], label: "Show all", run: () => scene.look(scene.whole) },
    { keys: ["PageUp", "PageDown", "Home", "End"], label: "Scroll the tracks", run: page },
    {
      keys: ["ArrowLeft", "ArrowRight"],
      label: "Previous and next event",
      run: ({ key }) => stepAlong(scene, key === "ArrowLeft" ? -1 : 1),
    },
    {
      keys: ["ArrowUp", "ArrowDown"],
      label: "Event above and below",
      run: ({ key }) => stepAcross(scene, key === "ArrowUp" ? -1 : 1),
    },
    {
      keys: ["m"],
      label: "Marker at the event or pointer",
      run: () => toggleMarker(scene, scene.selected?.from ?? pivotOf(scene)),
    },
    { keys: ["r"], label: "Totals of the event's time, or the view's", run: () => selectRange(scene) },
    { keys: ["c"], label: "Collapse or open the track", run: onLane(toggleOpen) },
    { keys: ["i"], label: "Pin or unpin the track", run: onLane(togglePin) },
    { keys: ["Escape"], label: "Clear the selection, then the search", run: () => clear(scene) },
  ]);
}
