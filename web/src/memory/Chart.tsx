// Live memory along the axis, as a band for each block.

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { isExported } from "../api";
import { Brush } from "../timeline/brush";
import { between, lengthOf, type Span } from "../timeline/span";
import {
  counted,
  Failed,
  formatBytes,
  Loading,
  type Palette,
  Swatch,
  usePalette,
  useParam,
  useWidth,
} from "../ui";
import type { Band, Bands, Instant } from "./api";
import { useControls } from "./controls";
import { AXIS_PX, CHART_PX, PLOT_PX, Plot, paint } from "./paint";
import { type Look, Picture } from "./picture";
import { type Scope, useChoices } from "./scope";
import { useLatest } from "./useLatest";

// As src/serve/memory/bands.c has it.
const MOST_COLUMNS = 4096;

function lookOf(scope: Scope, palette: Palette, block: number | null, site: number | null): Look {
  function shade(band: Band): [string, number] {
    if (block !== null && band.block === block) return ["text", 0];
    if (site !== null && band.site !== site) return [scope.colorOf(band.site), 0.7];
    // Neighbours from one line differ a little.
    return [scope.colorOf(band.site), band.block === null ? 0.1 : [0, 0.2, 0.07, 0.27][band.block % 4]];
  }
  return { palette, shade };
}

/** The latest picture, after that of the whole axis if there has been one. */
function usePictures(scope: Scope, reply: Bands | undefined, style: string): Picture[] {
  const whole = useRef<{ picture: Picture; style: string } | null>(null);
  const latest = useMemo(() => {
    const picture = reply && new Picture(reply, PLOT_PX);
    if (picture && lengthOf(reply) >= lengthOf(scope.whole)) whole.current = { picture, style };
    return picture;
  }, [reply]);
  const behind = whole.current?.style === style ? whole.current.picture : undefined;
  return [...new Set([behind, latest])].flatMap((picture) => picture ?? []);
}

function Key({ scope, reply }: { scope: Scope; reply: Bands }) {
  const { capacity_bytes, retries } = scope.heap;
  const lines = [
    { label: "Reserved by the allocator", color: "text", values: reply.reserved },
    { label: "In use on the device", color: "comm", values: reply.device },
    { label: "The device's size", color: "alert", values: [capacity_bytes] },
  ];
  return (
    <ul class="legend memory-key">
      {lines.map(({ label, color, values }) => {
        const most = Math.max(0, ...values.map(Number));
        return (
          most > 0 && (
            <li key={label}>
              <Swatch name={color} />
              {label} <b>{formatBytes(most)}</b>
              {most > reply.top_bytes && <span class="muted"> ↑</span>}
            </li>
          )
        );
      })}
      {retries.count > 0 && (
        <li>
          <Swatch name="warn" />
          {counted(retries.count, "retry", "retries")}
        </li>
      )}
      {!isExported && <li class="muted">Wheel zooms · drag pans · click inspects · Shift+drag compares</li>}
    </ul>
  );
}

interface ChartProps {
  scope: Scope;
  by: string;
  floor: string;
  instant: Instant;
  compared?: Instant[];
}

export function Chart({ scope, by, floor, instant, compared }: ChartProps) {
  const start = performance.now();
  const box = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const brush = useRef<Brush | null>(null);
  const width = useWidth(box);
  const palette = usePalette();
  const [dragged, setDragged] = useState<Span | null>(null);
  const { block, site } = useChoices(scope);
  useParam("from");
  useParam("to");
  const { view } = scope;

  const columns = Math.min(width - AXIS_PX, MOST_COLUMNS);
  const asked = {
    axis: scope.axis,
    from: Math.floor(view.from),
    to: Math.ceil(view.to),
    columns,
    rows: PLOT_PX,
    block,
    site,
  };
  const loaded = useLatest<Bands>(columns > 0 ? scope.path("bands") : null, {
    by,
    floor,
    ...(!isExported && asked),
  });
  const pictures = usePictures(scope, loaded.data, by + floor);
  const look = useMemo(() => lookOf(scope, palette, block, site), [palette, block, site]);
  const plot = loaded.data && new Plot(view, width, loaded.data);
  const handlers = useControls({ scope, plot, picture: pictures.at(-1), instant, setDragged });

  useLayoutEffect(() => {
    if (!plot || !canvas.current) return;
    brush.current ??= new Brush(canvas.current);
    brush.current.begin(width, CHART_PX, palette);
    for (const picture of pictures) picture.paint(look);
    const [since, until] = compared?.map((one) => scope.placeOf(one)) ?? [];
    paint(brush.current, plot, {
      scope,
      pictures,
      instant,
      range: dragged ?? (compared ? between(since, until) : null),
    });
    performance.measure("memory:frame", { start });
    performance.clearMeasures("memory:frame");
  });

  const state = loaded.error ? "failed" : loaded.isStale || !plot ? "loading" : "complete";
  return (
    <div class="memory-chart" ref={box} data-state={state}>
      <div style={{ height: `${CHART_PX}px` }}>
        <canvas
          ref={canvas}
          tabIndex={0}
          aria-label="Live memory. The arrow keys choose an instant and a block."
          hidden={!plot}
          {...handlers}
        />
        {loaded.error ? <Failed error={loaded.error} /> : !plot && <Loading />}
      </div>
      {loaded.data && <Key scope={scope} reply={loaded.data} />}
    </div>
  );
}
