// The whole profile in a strip, with a window for the view.

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { counted, drag, formatDuration, tip, usePalette } from "../ui";
import { Brush } from "./brush";
import { useScene } from "./Stage";
import type { Scene } from "./scene";
import { SlicePainter } from "./slices";
import { around, between, lengthOf, middleOf, moved, Scale } from "./span";

import { Tiles } from "./tiles";

const HEIGHT_PX = 30;
const PAD_PX = 5;
const MAX_ROWS = 4;
const GRIP_PX = 4;

interface Props {
  scene: Scene;
}

/** Those that stand for a few of the processes, evenly spread. */
function sampleTracks({ roots }: Scene): string {
  const all = [...roots.values()];
  const withGpu = all.filter(({ track }) => track?.kind === "gpu");
  const from = withGpu.length ? withGpu : all.slice(0, 1);
  const length = Math.min(from.length, MAX_ROWS);
  const picked = Array.from({ length }, (_, at) => from[Math.floor((at * from.length) / length)]);
  return picked.flatMap(({ track }) => track?.id ?? []).join();
}

function Strip({ scene, width }: Props & { width: number }) {
  const palette = usePalette();
  const canvas = useRef<HTMLCanvasElement>(null);
  const [arrivals, setArrivals] = useState(0);
  const tiles = useMemo(
    () => new Tiles(scene.profile, scene.timeline, () => setArrivals((count) => count + 1)),
    [scene],
  );
  const layout = useScene(scene, () => scene.layout);
  const trackList = useMemo(() => sampleTracks(scene), [layout]);

  useLayoutEffect(() => () => tiles.cancelAll(), [tiles]);
  useLayoutEffect(() => {
    if (!canvas.current || width <= 0) return;
    const [brush, scale] = [new Brush(canvas.current), new Scale(scene.whole, width)];
    const tracks = trackList.split(",").filter(Boolean);
    const height = (HEIGHT_PX - 2 * PAD_PX) / tracks.length;
    tiles.want(scale, tracks);
    brush.begin(width, HEIGHT_PX, palette);
    const lines = tracks.map((track, at) => ({
      parts: tiles.parts(scale, track),
      depth: 0,
      y: PAD_PX + at * height,
      height: height - 1,
      track,
    }));
    new SlicePainter(brush, { hasLabels: false }).paint(lines, scale, null);
  }, [tiles, arrivals, trackList, width, palette]);
  return <canvas ref={canvas} />;
}

function Window({ scene, scale }: Props & { scale: Scale }) {
  const view = useScene(scene, () => scene.spot.view);
  const markers = useScene(scene, () => scene.spot.markers);
  const place = { left: `${scale.x(view.from)}px`, width: `${lengthOf(view) * scale.pxPerNs}px` };
  return (
    <>
      {markers.map((ns) => (
        <div key={ns} class="overview-marker" style={{ left: `${scale.x(ns)}px` }} />
      ))}
      <div class="overview-window" style={place} />
    </>
  );
}

export function Overview({ scene }: Props) {
  const width = useScene(scene, () => scene.width);
  const scale = new Scale(scene.whole, width);

  function onPointerDown(event: PointerEvent) {
    const x = event.clientX - (event.currentTarget as Element).getBoundingClientRect().left;
    const { view } = scene.spot;
    const isZoomed = lengthOf(view) < 0.99 * lengthOf(scene.whole);
    const holds =
      isZoomed && Math.abs(x - scale.x(middleOf(view))) <= (lengthOf(view) * scale.pxPerNs) / 2 + GRIP_PX;
    drag(
      event,
      (by) =>
        scene.look(
          holds ? moved(view, by.x / scale.pxPerNs) : between(scale.time(x), scale.time(x + by.x)),
          false,
        ),
      (isClick) => isClick && scene.look(around(scale.time(x), lengthOf(view))),
    );
  }

  return (
    <div class="overview">
      <span class="clip muted">
        {formatDuration(scene.timeline.end_ns)} · {counted(scene.roots.size, "process", "processes")}
      </span>
      <div
        class="overview-strip"
        style={{ width: `${width}px`, height: `${HEIGHT_PX}px` }}
        onPointerDown={onPointerDown}
        {...tip("The whole profile. Drag the window to move it, or drag beside it to choose another.")}
      >
        <Strip scene={scene} width={width} />
        <Window scene={scene} scale={scale} />
      </div>
    </div>
  );
}
