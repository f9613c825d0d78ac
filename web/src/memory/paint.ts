// Draws a frame of the chart: the pictures of bands, and the axes, lines and marks over them.

import type { Brush } from "../timeline/brush";
import { ticksOf } from "../timeline/ruler";
import { clamp, Scale, type Span } from "../timeline/span";
import { formatBytes } from "../ui";
import type { Bands, Instant } from "./api";
import type { Picture } from "./picture";
import { describeSite, type Scope } from "./scope";

export const AXIS_PX = 72;
export const MARKS_PX = 22;
export const PLOT_PX = 380;
export const CHART_PX = MARKS_PX + PLOT_PX + 22;
const BOTTOM = MARKS_PX + PLOT_PX;
const TAG_PX = 16;
const LEAST_STEP_LABEL_PX = 48;
const LABEL_PITCH_PX = 40;

export interface Scene {
  scope: Scope;
  /** The latest is last, and gives the scale of bytes. The others fill what it does not cover. */
  pictures: Picture[];
  instant: Instant;
  range: Span | null;
}

export class Plot {
  readonly scale: Scale;

  constructor(
    view: Span,
    readonly width: number,
    readonly reply: Bands,
  ) {
    this.scale = new Scale(view, width - AXIS_PX);
  }

  x(place: number) {
    return AXIS_PX + this.scale.x(place);
  }

  y(bytes: number) {
    const { floor_bytes, top_bytes } = this.reply;
    return BOTTOM - (PLOT_PX * (bytes - floor_bytes)) / (top_bytes - floor_bytes);
  }

  place(x: number) {
    return this.scale.time(x - AXIS_PX);
  }
}

export const rowAt = (y: number) => Math.floor(BOTTOM - y);

function paintBytesAxis(brush: Brush, plot: Plot) {
  const { floor_bytes, top_bytes } = plot.reply;
  const step = 2 ** Math.ceil(Math.log2(Math.max((top_bytes - floor_bytes) / 8, 1)));
  for (let above = 0; floor_bytes + above <= top_bytes; above += step) {
    const y = plot.y(floor_bytes + above);
    const text = floor_bytes && above ? `+${formatBytes(above)}` : formatBytes(floor_bytes + above);
    const ink = brush.palette.color(floor_bytes && !above ? "text" : "muted");
    brush.box(above ? "border" : "border-strong", AXIS_PX, y, plot.width, 1);
    brush.text(text, ink, AXIS_PX - 8 - brush.measure(text), y);
  }
}

function paintRuler(brush: Brush, plot: Plot, scope: Scope) {
  const { ticks, stepNs } = ticksOf(plot.scale, scope.whole.to);
  for (const place of ticks) {
    const [x, text] = [plot.x(place), scope.describePlace(place, stepNs, ticks.at(-1))];
    if (x < AXIS_PX) continue;
    brush.box("border-strong", x, BOTTOM, 1, 5);
    const left = x - brush.measure(text) / 2;
    if (left + brush.measure(text) < plot.width)
      brush.text(text, brush.palette.color("muted"), left, BOTTOM + 13);
  }
}

function paintPictures(brush: Brush, plot: Plot, pictures: Picture[]) {
  const covered = [plot.x(plot.reply.from), plot.x(plot.reply.to)];
  for (const picture of pictures) {
    const { from, to, floor_bytes, top_bytes } = picture.reply;
    const isLatest = picture.reply === plot.reply;
    const parts = isLatest
      ? [covered]
      : [
          [AXIS_PX, covered[0]],
          [covered[1], plot.width],
        ];
    // Only what is in view, since a canvas cannot place an image that is a billion pixels wide.
    const columnOf = (x: number) => ((plot.place(x) - from) / (to - from)) * picture.columns;
    const [top, height] = [plot.y(top_bytes), plot.y(floor_bytes) - plot.y(top_bytes)];
    for (const part of parts) {
      const [left, right] = part.map((x) => clamp(x, AXIS_PX, plot.width));
      if (right - left < 1) continue;
      const [first, count] = [columnOf(left), columnOf(right) - columnOf(left)];
      // Squeezed without it, a spike of one column could drop out.
      brush.context.imageSmoothingEnabled = count > 1.001 * (right - left) * brush.ratio;
      brush.context.drawImage(picture.canvas, first, 0, count, PLOT_PX, left, top, right - left, height);
    }
  }
}

/** A band is named where it has room, and a line once in each stretch of the axis. */
function paintLabels(brush: Brush, plot: Plot, picture: Picture) {
  const names = new Map(picture.reply.sites.map((site) => [site.site, describeSite(site)]));
  const named = new Set<number | null>();
  for (let column = LABEL_PITCH_PX; column < picture.columns; column += LABEL_PITCH_PX)
    for (const { band, bottom, top } of picture.stackAt(column)) {
      const name = band.site === null ? undefined : names.get(band.site);
      if (!name || top - bottom < TAG_PX || named.has(band.site)) continue;
      const row = (bottom + top) >> 1;
      const end = column + Math.ceil(brush.measure(name)) + 6;
      const corners = [column, (column + end) >> 1, end].flatMap((at) => [
        picture.bandAt(at, row - 6),
        picture.bandAt(at, row + 6),
      ]);
      if (corners.some((corner) => corner !== band)) continue;
      named.add(band.site);
      const ink = brush.palette.inkOn(picture.colorOf(band));
      brush.text(name, ink, plot.x(picture.placeOf(column)) + 2, BOTTOM - row);
    }
}

function paintLine(brush: Brush, plot: Plot, picture: Picture, values: (number | null)[], color: string) {
  const { context } = brush;
  context.beginPath();
  for (const [column, bytes] of values.entries()) {
    if (bytes === null || (bytes === values[column - 1] && bytes === values[column + 1])) continue;
    const y = clamp(plot.y(bytes), -4, CHART_PX);
    const [left, right] = [column, column + 1].map((at) =>
      clamp(plot.x(picture.placeOf(at)), 0, plot.width + 4),
    );
    if (values[column - 1] == null) context.moveTo(left, y);
    context.lineTo(left, y);
    context.lineTo(right, y);
  }
  context.strokeStyle = brush.palette.color(color);
  context.lineWidth = 1.5;
  context.stroke();
}

function paintSteps(brush: Brush, plot: Plot) {
  let freeFrom = 0;
  for (const [place, index] of plot.reply.steps) {
    const x = plot.x(place);
    brush.box("text", x, MARKS_PX, 1, PLOT_PX, 0.22);
    if (index === null || x < freeFrom) continue;
    const text = `step ${index}`;
    brush.text(text, brush.palette.color("muted"), x + 4, MARKS_PX + 8);
    freeFrom = x + Math.max(LEAST_STEP_LABEL_PX, brush.measure(text) + 16);
  }
}

function paintMarks(brush: Brush, plot: Plot, { scope, instant }: Scene) {
  const { peak, ooms, retries } = scope.heap;
  const xOf = (at: Instant) => plot.x(scope.placeOf(at));
  const taken: Span[] = [];
  const lines = new Set<number>();
  function flag(at: Instant, text: string, color: string) {
    const x = xOf(at);
    if (x < AXIS_PX - 1 || x > plot.width) return;
    const width = brush.measure(text) + 10;
    const from = [x, x - width + 1].find(
      (left) => left + width <= plot.width && !taken.some(({ from, to }) => left < to && left + width > from),
    );
    // Faint across the bands, where it would hide a spike of one pixel.
    const top = clamp(plot.y(at.live_bytes), MARKS_PX, BOTTOM);
    if (!lines.has(Math.round(x))) {
      brush.box(color, x, TAG_PX + 2, 1, top - TAG_PX - 2);
      brush.box(color, x, top, 1, BOTTOM - top, 0.45);
    }
    lines.add(Math.round(x));
    if (from === undefined) return;
    taken.push({ from, to: from + width });
    brush.tag(text, color, from, 2, TAG_PX);
  }
  for (const x of retries.rows.map(xOf)) if (x >= AXIS_PX) brush.box("warn", x - 1, MARKS_PX - 3, 3, 10);
  const isOwn = ![peak, ...ooms.rows].some(({ moment }) => moment === instant.moment);
  if (isOwn) flag(instant, formatBytes(instant.live_bytes), "accent");
  for (const oom of ooms.rows) flag(oom, `Out of memory: ${formatBytes(oom.bytes)} asked`, "alert");
  flag(peak, `Peak ${formatBytes(peak.live_bytes)}`, instant.moment === peak.moment ? "accent" : "muted");
}

export function paint(brush: Brush, plot: Plot, scene: Scene) {
  const { scope, pictures, range } = scene;
  const { reserved, device } = plot.reply;
  const latest = pictures[pictures.length - 1];
  paintBytesAxis(brush, plot);
  paintRuler(brush, plot, scope);

  brush.context.save();
  brush.context.beginPath();
  brush.context.rect(AXIS_PX, MARKS_PX, plot.width, PLOT_PX);
  brush.context.clip();
  paintPictures(brush, plot, pictures);
  if (Math.abs(plot.x(plot.reply.to) - plot.x(plot.reply.from) - latest.columns) < LABEL_PITCH_PX)
    paintLabels(brush, plot, latest);
  paintSteps(brush, plot);
  const capacity = scope.heap.capacity_bytes;
  if (capacity) brush.box("alert", AXIS_PX, plot.y(capacity), plot.width, 1);
  paintLine(brush, plot, latest, device, "comm");
  paintLine(brush, plot, latest, reserved, "text");
  if (range) {
    const [left, right] = [plot.x(range.from), plot.x(range.to)];
    brush.box("surface", 0, MARKS_PX, left, PLOT_PX, 0.6);
    brush.box("surface", right, MARKS_PX, plot.width - right, PLOT_PX, 0.6);
    for (const x of [left, right]) brush.box("accent", x - 1, MARKS_PX, 2, PLOT_PX);
  }
  brush.context.restore();
  paintMarks(brush, plot, scene);
}
