// The timeline's keys.

import { useKeys, useMotionKeys } from "../ui";
import { choose, selectRange, toggleMarker, toggleOpen, togglePin, zoomToChosen } from "./actions";
import type { Lane } from "./lanes";
import type { Scene } from "./scene";
import { lengthOf, middleOf, moved } from "./span";
import { stepAcross, stepAlong } from "./walk";

/** Zooming keeps in place what the pointer is on, or else what is chosen. */
function pivotOf(scene: Scene): number {
  const { view } = scene.spot;
  if (scene.pointer) return scene.scale.time(scene.pointer.x);
  const middle = middleOf(scene.selected ?? scene.spot.range ?? view);
  return middle > view.from && middle < view.to ? middle : middleOf(view);
}

function clear(scene: Scene) {
  if (scene.spot.chosen || scene.spot.range) choose(scene, null);
  else scene.update({ query: { text: "", exact: false, process: null } });
}

export function useTimelineKeys(scene: Scene) {
  const motions = useMotionKeys(
    (factor) => scene.zoom(factor, pivotOf(scene)),
    (views) => scene.look(moved(scene.spot.view, views * lengthOf(scene.spot.view))),
  );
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
    ...motions,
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
