// The allocator's segments at an instant: a map of their blocks and gaps, and a table.

import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { isExported, type Params } from "../api";
import { columnsOf, Footnote, leftOut, Why } from "../process/columns";
import { Brush } from "../timeline/brush";
import {
  Await,
  type Column,
  counted,
  formatBytes,
  formatCount,
  formatPercent,
  hideTooltip,
  Meter,
  pointOf,
  Stat,
  Stats,
  Swatch,
  setParams,
  showTooltip,
  Table,
  usePalette,
  useWidth,
} from "../ui";
import type { Piece, Segment, Segments } from "./api";
import { showChart } from "./Holders";
import { describeSite, type Scoped, useChoices, useIndex } from "./scope";
import { useLatest } from "./useLatest";

const ROW_PX = 20;
const BAR_PX = 16;
const LEAST_EDGED_PX = 6;
const SEGMENT_GAP_PX = 3;

const segment = columnsOf<Segment>();
const freeOf = (row: Segment) => row.bytes - row.used_bytes;
const kindOf = ({ size_class, is_expandable, is_private }: Segment) =>
  [size_class !== "unknown" && size_class, is_expandable && "expandable", is_private && "private pool"]
    .filter(Boolean)
    .join(", ");
const COLUMNS: Column<Segment>[] = [
  segment.name("address", "Segment", (row) => row.address),
  { key: "kind", title: "Kind", value: kindOf },
  segment.name("stream", "Stream", (row) => row.stream ?? "default"),
  segment.bytes("bytes", "Size"),
  {
    ...segment.ratio(
      "used",
      "In use",
      (row) => row.used_bytes,
      (row) => row.bytes,
    ),
    width: 160,
    render: (row) => <Meter value={row.used_bytes} whole={row.bytes} />,
  },
  segment.count("blocks", "Blocks"),
  { key: "free", title: "Free", value: freeOf, format: formatBytes },
  segment.bytes("largest_free_bytes", "Largest gap"),
];

function PieceTip({
  scope,
  piece: [bytes, used, blocks, , site],
  reply,
}: Scoped & { piece: Piece; reply: Segments }) {
  const line = reply.sites.find((one) => one.site === site);
  if (!line) return <>{formatBytes(bytes)} free</>;
  return (
    <>
      <div class="mono">
        <Swatch name={scope.colorOf(site)} />
        {describeSite(line)}
      </div>
      <b>{formatBytes(used)}</b> in {counted(blocks, "block")}
      {blocks > 1 && "; the line is of the largest"}
      {used < bytes && `; ${formatBytes(bytes - used)} free beside`}
    </>
  );
}

function Pieces({ scope, reply, rows }: Scoped & { reply: Segments; rows: number }) {
  const box = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const width = useWidth(box);
  const palette = usePalette();
  const chosen = useChoices(scope);
  // Where each piece ends, in pixels along the rows.
  const ends = useMemo(() => {
    let sum = 0;
    return reply.pieces.map(([bytes]) => (sum += bytes)).map((end) => (end / sum) * width * rows);
  }, [reply, width, rows]);

  useLayoutEffect(() => {
    if (!width || !canvas.current) return;
    const brush = new Brush(canvas.current);
    brush.begin(width, rows * ROW_PX, palette);
    function fill(color: string, from: number, to: number, part = 1, alpha = 1) {
      for (let row = Math.floor(from / width); row * width < to; row++)
        brush.box(
          color,
          from - row * width,
          row * ROW_PX + 2 + BAR_PX * (1 - part),
          to - from,
          BAR_PX * part,
          alpha,
        );
    }
    fill("free", 0, width * rows);
    let lastGap = 0;
    for (const [at, [bytes, used, , block, site, begun]] of reply.pieces.entries()) {
      const [from, to] = [ends[at - 1] ?? 0, ends[at]];
      const alpha = chosen.site === null || chosen.site === site ? 1 : 0.45;
      if (used) fill(block === chosen.block ? "text" : scope.colorOf(site), from, to, used / bytes, alpha);
      if (begun !== null && from - lastGap >= LEAST_EDGED_PX) {
        fill("surface", from - SEGMENT_GAP_PX, from);
        lastGap = from;
      } else if (used && to - from >= LEAST_EDGED_PX) fill("surface", from, from + 1, 1, 0.4);
    }
  }, [ends, palette, chosen.block, chosen.site]);

  function pieceAt(event: MouseEvent): Piece | undefined {
    const { x, y } = pointOf(event);
    return reply.pieces[ends.findIndex((end) => end > Math.floor(y / ROW_PX) * width + x)];
  }

  function hover(event: PointerEvent) {
    const piece = pieceAt(event);
    showTooltip(event, piece && <PieceTip scope={scope} piece={piece} reply={reply} />);
  }

  function click(event: MouseEvent) {
    const block = pieceAt(event)?.[3];
    if (block == null || isExported) return;
    setParams({ block });
    showChart();
  }

  return (
    <div class="memory-map" ref={box} style={{ height: `${rows * ROW_PX}px` }}>
      <canvas
        ref={canvas}
        aria-label="Map of segments"
        onPointerMove={hover}
        onPointerLeave={hideTooltip}
        onClick={click}
      />
    </div>
  );
}

export function SegmentMap({ scope, asked }: Scoped & { asked: Params }) {
  const wanted = useIndex("segment", 2 ** 31 - 1);
  const loaded = useLatest<Segments>(scope.path("segments"), { ...asked, segment: wanted });
  function show(reply: Segments) {
    const { bytes, used_bytes, empty_bytes, largest_free_bytes, count, rows } = reply;
    if (!count)
      return (
        <Why text="No segment is known at this instant. A snapshot of PyTorch's allocator lists segments, and a Kineto trace has only their total." />
      );
    const one = rows.find((row) => row.segment === wanted);
    const split = bytes - used_bytes - empty_bytes;
    return (
      <>
        <Stats>
          <Stat label="Segments" value={formatCount(count)} note={formatBytes(bytes)} />
          <Stat label="In blocks" value={formatBytes(used_bytes)} note={formatPercent(used_bytes, bytes)} />
          <Stat
            label="In gaps between blocks"
            value={formatBytes(split)}
            note={formatPercent(split, bytes)}
          />
          <Stat
            label="In empty segments"
            value={formatBytes(empty_bytes)}
            note={formatPercent(empty_bytes, bytes)}
          />
          <Stat label="Largest gap" value={formatBytes(largest_free_bytes)} note="outside private pools" />
        </Stats>
        <Pieces scope={scope} reply={reply} rows={one ? 3 : Math.min(count + 1, 16)} />
        <Footnote>
          {one ? `The segment at ${one.address}.` : "All segments, end to end in order of address."} Blocks
          have the colours of the chart. <Swatch name="free" />
          is free.{" "}
          {one && (
            <button type="button" onClick={() => setParams({ segment: null })}>
              Show all segments
            </button>
          )}
        </Footnote>
        <Table
          id="segments"
          label="Segments"
          rows={rows}
          columns={COLUMNS}
          sort="-free"
          height={8}
          onOpen={isExported ? undefined : (row) => setParams({ segment: row.segment })}
        />
        {leftOut(reply) && <Footnote>{leftOut(reply)}</Footnote>}
      </>
    );
  }
  return <Await loaded={loaded}>{show}</Await>;
}
