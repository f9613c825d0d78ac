// One row of GPU work for each process, for a page that scrolls.

import { useMemo } from "preact/hooks";
import { profilePath, useApi } from "../api";
import { Await, Empty, Legend, type PageProps, timelineLink } from "../ui";
import type { Timeline } from "./api";
import { RULER_PX } from "./lanes";
import { Stage, useScene } from "./Stage";
import { Scene } from "./scene";
import { withoutMargin } from "./span";
import { ZoomButtons } from "./Toolbar";
import { TOO_LONG } from "./words";

const MAX_LANES_PX = 396;
const CLASSES = [
  { name: "compute", label: "Compute" },
  { name: "comm", label: "Communication" },
  { name: "memcpy", label: "Copies" },
  { name: "memset", label: "Memsets" },
];

function OpenLink({ scene }: { scene: Scene }) {
  const { from, to } = withoutMargin(useScene(scene, () => scene.spot.view));
  return <a href={timelineLink({ from: Math.round(from), to: Math.round(to) })}>Open in the timeline</a>;
}

function Rows({ profile, info, timeline }: PageProps & { timeline: Timeline }) {
  const scene = useMemo(() => new Scene(profile, info, timeline, true), [timeline]);
  if (timeline.end_ns > Number.MAX_SAFE_INTEGER) return <Empty>{TOO_LONG}</Empty>;
  if (!scene.roots.size) return <Empty>No process did any GPU work.</Empty>;
  return (
    <div class="gpu-timeline">
      <div
        class="gpu-rows"
        style={{ height: `${RULER_PX + Math.min(scene.layout.scrolledPx, MAX_LANES_PX)}px` }}
      >
        <Stage scene={scene} />
      </div>
      <div class="gpu-foot">
        <Legend items={CLASSES} />
        <span class="muted">Ctrl+wheel zooms · drag pans · a click opens the kernel</span>
        <ZoomButtons scene={scene} />
        <OpenLink scene={scene} />
      </div>
    </div>
  );
}

export function GpuTimeline({ profile, info }: PageProps) {
  const loaded = useApi<Timeline>(profilePath(profile, "timeline"));
  return (
    <Await loaded={loaded}>{(timeline) => <Rows profile={profile} info={info} timeline={timeline} />}</Await>
  );
}
