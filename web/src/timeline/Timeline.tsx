import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { profilePath, useApi } from "../api";
import { Await, Empty, type PageProps } from "../ui";
import type { Timeline as Reply } from "./api";
import { Details } from "./Details";
import { useTimelineKeys } from "./keyboard";
import { Overview } from "./Overview";
import { Panel } from "./Panel";
import { Stage, useScene } from "./Stage";
import { Scene } from "./scene";
import { Toolbar } from "./Toolbar";
import { Totals } from "./Totals";
import { followUrl } from "./url";
import { TOO_LONG } from "./words";

const HINTS = [
  ["Wheel", "or W S zooms"],
  ["Drag", "or A D pans"],
  ["Click", "for details"],
  ["Shift+drag", "for totals"],
  ["M", "sets a marker"],
  ["/", "searches"],
  ["?", "lists all keys"],
];

function Selection({ scene }: { scene: Scene }) {
  // A range is added up once it is let go.
  const settled = useRef(scene.spot);
  const choose = () => {
    if (!scene.isDragging) settled.current = scene.spot;
    return settled.current;
  };
  const chosen = useScene(scene, () => choose().chosen);
  const range = useScene(scene, () => choose().range);
  if (!chosen && !range) return null;
  return (
    <Panel>
      {(panelPx) =>
        chosen ? (
          <Details scene={scene} chosen={chosen} />
        ) : (
          range && <Totals key={JSON.stringify(range)} scene={scene} range={range} panelPx={panelPx} />
        )
      }
    </Panel>
  );
}

function Workspace({ profile, info, timeline }: PageProps & { timeline: Reply }) {
  const [scene, stopFollowing] = useMemo(() => {
    const made = new Scene(profile, info, timeline);
    return [made, followUrl(made)] as const;
  }, [timeline]);
  useLayoutEffect(() => stopFollowing, [stopFollowing]);
  useTimelineKeys(scene);
  return (
    <div class="timeline">
      <Toolbar scene={scene} />
      <Overview scene={scene} />
      <Stage scene={scene} />
      <Selection scene={scene} />
      <p class="timeline-hints clip muted">
        {HINTS.map(([what, does]) => (
          <span key={what}>
            <b>{what}</b> {does}
          </span>
        ))}
      </p>
    </div>
  );
}

export function Timeline({ profile, info }: PageProps) {
  return (
    <Await loaded={useApi<Reply>(profilePath(profile, "timeline"))}>
      {(timeline) =>
        timeline.end_ns > Number.MAX_SAFE_INTEGER ? (
          <Empty>{TOO_LONG}</Empty>
        ) : timeline.end_ns > 0 ? (
          <Workspace profile={profile} info={info} timeline={timeline} />
        ) : (
          <Empty>This profile holds no event that takes time, so there is no timeline.</Empty>
        )
      }
    </Await>
  );
}
