// What a reader can do to a scene, by pointer, key or link.

import { fetchJson, type Params, profilePath } from "../api";
import type { EventDetails, EventRef, Search } from "./api";
import { type Lane, ROW_PX } from "./lanes";
import type { Placed, Scene } from "./scene";
import { framing, showing, spanOf, withoutMargin } from "./span";
import { type Choice, choiceOf, processOf, type Query } from "./spot";

const toggled = <Item>(items: Item[], item: Item) =>
  items.includes(item) ? items.filter((other) => other !== item) : [...items, item];

export const toggleMarker = (scene: Scene, ns: number) =>
  scene.update({ markers: toggled(scene.spot.markers, Math.round(ns)).sort((a, b) => a - b) });

export function togglePin(scene: Scene, lane: Lane) {
  if (lane.branch.role === "track") scene.update({ pins: toggled(scene.spot.pins, lane.id) });
}

export function toggleOpen(scene: Scene, lane: Lane) {
  if (lane.isOpen === null) return;
  const opened = new Map(scene.spot.opened).set(lane.id, !lane.isOpen);
  if (lane.branch.isOpen === !lane.isOpen) opened.delete(lane.id);
  scene.update({ opened });
}

export function choose(scene: Scene, event: (Choice & Placed) | null) {
  scene.update({ chosen: event && choiceOf(event), range: null });
  scene.selected = event;
}

export function zoomToChosen(scene: Scene) {
  const span = scene.selected ?? scene.spot.range;
  scene.look(span ? framing(span, 1.2) : scene.whole);
}

export function selectRange(scene: Scene) {
  const { from, to } = scene.selected ?? withoutMargin(scene.spot.view);
  const range = { from: Math.round(from), to: Math.max(Math.round(to), Math.round(from) + 1), lanes: [] };
  scene.update({ range, chosen: null });
}

export function scrollIntoView(scene: Scene, track: string, depth: number | null) {
  const place = scene.placeOf(track, depth);
  if (!place || place.lane.isFixed) return;
  const above = scene.scrolledY + ROW_PX - place.y;
  const below = place.y + place.height + ROW_PX - scene.height;
  if (above <= 0 && below <= 0) return;
  const room = scene.height - scene.scrolledY;
  if (Math.max(above, below) > room / 4)
    scene.scrollTo(scene.scrollPx + place.y - scene.scrolledY - room / 2);
  else scene.scrollTo(scene.scrollPx + (above > 0 ? -above : below));
}

/** Opens a lane and all that hold it. */
export async function openLane(scene: Scene, id: string) {
  await scene.list(processOf(id));
  const path = scene.layout.pathTo(id);
  const opened = new Map(scene.spot.opened);
  for (const branch of scene.spot.pins.includes(id) ? path.slice(-1) : path)
    if (branch.isOpen === false) opened.set(branch.id, true);
    else opened.delete(branch.id);
  scene.update({ opened });
}

/** The view counts as loading until the work is done. */
export async function errand(scene: Scene, work: () => Promise<unknown>) {
  scene.errands++;
  scene.changed();
  await work().catch((error) => scene.fail(error));
  scene.errands--;
  scene.changed();
}

/** Chooses the event, and brings it into view. */
export function goTo(scene: Scene, event: EventRef, { keepsView = false } = {}) {
  choose(scene, { ...event, ...spanOf(event) });
  if (!keepsView) scene.look(showing(scene.spot.view, spanOf(event)));
  return errand(scene, async () => {
    await openLane(scene, event.track);
    scrollIntoView(scene, event.track, event.depth);
  });
}

export const fetchEvent = (scene: Scene, choice: Choice) =>
  fetchJson<EventDetails>(profilePath(scene.profile, "timeline/event"), { params: { ...choice } });

export const fetchMatch = (scene: Scene, query: Partial<Query>, params: Params, signal?: AbortSignal) =>
  fetchJson<Search>(profilePath(scene.profile, "timeline/search"), {
    params: { ...query, exact: query.exact ? 1 : null, ...params },
    signal,
  });

/** Where a search goes on from: the chosen event, or else the view's edge. */
export function searchStart({ spot: { chosen, view } }: Scene, direction: "next" | "previous"): Params {
  if (chosen) return { direction, track: chosen.track, event: chosen.event };
  return { direction, from_ns: Math.round(direction === "next" ? view.from : view.to) };
}
