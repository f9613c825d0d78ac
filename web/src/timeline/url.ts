// Keeps a scene and the URL in step, and follows the links of other views.

import { route, setParams } from "../ui";
import { errand, fetchEvent, fetchMatch, goTo, openLane } from "./actions";
import type { Scene } from "./scene";
import { framing, lengthOf } from "./span";
import { processOf, readNumber, readSpot, spotParams } from "./spot";

/** An event is what a link means, rather than a sampled frame of a like name. */
async function firstMatch(scene: Scene, from_ns: number) {
  const { query } = scene.spot;
  const { match } = await fetchMatch(scene, query, { from_ns, samples: 0 });
  return match ?? (await fetchMatch(scene, query, { from_ns })).match;
}

async function land(scene: Scene, params: URLSearchParams, process: number | null, isLatest: () => boolean) {
  const { chosen, query } = scene.spot;
  const [from, to] = [readNumber(params, "from"), readNumber(params, "to")];
  if (from !== null && from === to) {
    scene.update({ markers: [from] });
    scene.look(framing({ from, to }, 1), false);
  }
  if (query.text) scene.update({ query: { ...query, process: scene.roots.size > 1 ? process : null } });
  const lane = params.get("track") ?? (process === null ? null : String(process));
  if (lane !== null && !chosen) {
    await openLane(scene, lane);
    if (!isLatest()) return;
    scene.update({ top: { lane, px: 0 } });
  }

  const event = chosen
    ? await fetchEvent(scene, chosen)
    : query.text && (await firstMatch(scene, Math.round(from ?? 0)));
  if (!event || !isLatest()) return;
  const { view } = scene.spot;
  const isInside = event.end_ns >= view.from && event.start_ns <= view.to;
  if (chosen) scene.update({ top: { lane: String(processOf(event.track)), px: 0 } });
  await goTo(scene, event, { keepsView: to !== null && isInside && lengthOf(view) < lengthOf(scene.whole) });
}

/** Returns how to stop. */
export function followUrl(scene: Scene): () => void {
  const keys = [...Object.keys(spotParams(scene.spot)), "process"];
  const ownPart = () => JSON.stringify(keys.map((key) => route.value.params.get(key)));
  const isShown = () => route.value.view === "timeline" && route.value.profile === scene.profile;
  let [known, written, isWriting] = ["", scene.spot, false];

  let readings = 0;

  function write() {
    if (scene.spot === written || !isShown()) return;
    written = scene.spot;
    isWriting = true;
    setParams(spotParams(scene.spot));
    isWriting = false;
    known = ownPart();
  }

  function read() {
    if (isWriting || !isShown() || ownPart() === known) return;
    const { params, process } = route.value;
    known = ownPart();
    const reading = ++readings;
    scene.glides = false;
    scene.update(readSpot(params, scene.timeline.end_ns));
    // Only the timeline itself writes `at`. Without it, the URL is a link that says what to find.
    if (!params.has("at")) errand(scene, () => land(scene, params, process, () => reading === readings));
  }

  read();
  const stops = [route.listen(read), scene.changes.listen(write)];
  return () => {
    for (const stop of stops) stop();
  };
}
