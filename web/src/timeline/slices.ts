// Draws rows of events. A row can hold an event for every pixel, and a call to the canvas for each is too slow.
// So each row is written as one line of pixels, and the canvas stretches that line to the row's height.

import type { Palette } from "../ui";
import type { Brush } from "./brush";
import { lastUpTo, RARE_PX } from "./items";
import type { Scale } from "./span";
import type { Query } from "./spot";
import type { Legend, Part } from "./tiles";
import { shortName } from "./words";

const LABEL_PX = 26;
const LABEL_HEIGHT_PX = 14;
const PARTED_PX = 3;
const LEAST_ALPHA = 0.35;
const UNMATCHED_ALPHA = 0.3;
const TILE_NAME_CHARACTERS = 200;

export interface Line {
  parts: Part[];
  depth: number;
  y: number;
  height: number;
  /** Whether an item is a run of samples, which one name fits however many it holds. */
  isSampled: boolean;
}

interface Label {
  text: string;
  ink: string;
  left: number; // in the screen's pixels
  right: number;
  line: Line;
}

/** A legend in one theme and under one search. */
interface Look {
  palette: Palette;
  query: Query | null;
  pixels: number[]; // by class, without alpha
  inks: string[];
  isUnmatched: boolean[]; // by name
  labels: string[];
}

function matcher({ text, exact }: Query): (name: string) => boolean {
  const [cut, lower] = [[...text].slice(0, TILE_NAME_CHARACTERS).join(""), text.toLowerCase()];
  return exact ? (name) => name === cut : (name) => name.toLowerCase().includes(lower);
}

/** As a little-endian word of ImageData. */
const pixelOf = (hex: string) => Number.parseInt(hex.slice(5, 7) + hex.slice(3, 5) + hex.slice(1, 3), 16);

export class SlicePainter {
  private readonly strips = document.createElement("canvas");
  private readonly looks = new WeakMap<Legend, Look>();
  private image = new ImageData(1, 1);
  private labels: Label[] = [];

  constructor(
    private readonly brush: Brush,
    private readonly options = { hasLabels: true },
  ) {}

  private lookOf(legend: Legend, query: Query | null): Look {
    const { palette } = this.brush;
    const known = this.looks.get(legend);
    if (known?.palette === palette && known.query === query) return known;
    const colors = legend.classes.map((work) => palette.color(work));
    const matches = query?.text ? matcher(query) : () => true;
    const look = {
      palette,
      query,
      pixels: colors.map(pixelOf),
      inks: colors.map((color) => palette.inkOn(color)),
      isUnmatched: legend.names.map((name) => !matches(name)),
      labels: known?.labels ?? [],
    };
    this.looks.set(legend, look);
    return look;
  }

  private writePart(pixels: Uint32Array, line: Line, part: Part, scale: Scale, query: Query | null) {
    const { piece } = part;
    const row = piece.rows[line.depth];
    if (!row) return;
    const { ratio, palette } = this.brush;
    const look = this.lookOf(piece.legend, query);
    const perNs = scale.pxPerNs * ratio;
    const origin = scale.x(piece.from) * ratio;
    const first = Math.max(Math.round(scale.x(part.from) * ratio), 0);
    const end = Math.min(Math.round(scale.x(part.to) * ratio), pixels.length);
    const least = Math.round(ratio);
    const { offset_ns, duration_ns, busy_ns, count, name, class: work } = row;
    for (let at = lastUpTo(offset_ns, (first - least - origin) / perNs); at < count.length; at++) {
      const start = Math.round(origin + offset_ns[at] * perNs);
      if (start > end) break;
      const stop = Math.max(Math.round(origin + (offset_ns[at] + duration_ns[at]) * perNs), start + least);
      const isOne = count[at] === 1 || line.isSampled;
      const isParted = isOne && stop - start >= PARTED_PX * ratio;
      const isUnmatched = look.isUnmatched[name[at]];
      const filled = isParted ? 1 : Math.min((busy_ns[at] * perNs) / (stop - start), 1);
      const alpha = (LEAST_ALPHA + (1 - LEAST_ALPHA) * filled) * (isUnmatched ? UNMATCHED_ALPHA : 1);
      const pixel = (look.pixels[work[at]] | (Math.round(alpha * 255) << 24)) >>> 0;
      const left = Math.max(start, first);
      // What is narrower than a pixel may reach into the next tile, which does not hold it.
      const right = Math.min(isParted ? stop - 1 : stop, stop - start > least ? end : pixels.length);
      // Of two in one pixel the stronger shows.
      for (let x = left; x < right; x++) if (pixel > pixels[x]) pixels[x] = pixel;
      if (!isOne || line.height < LABEL_HEIGHT_PX || stop - start < LABEL_PX * ratio || right <= left)
        continue;
      look.labels[name[at]] ??= shortName(piece.legend.names[name[at]], piece.legend.classes[work[at]]);
      const text = look.labels[name[at]];
      const before = this.labels.at(-1);
      if (start < first && before?.line === line && before.right >= left && before.text === text)
        before.right = right;
      else
        this.labels.push({
          text,
          left,
          right,
          line,
          ink: isUnmatched ? palette.color("muted") : look.inks[work[at]],
        });
    }
  }

  private writeRare(pixels: Uint32Array, line: Line, { piece }: Part, scale: Scale, query: Query | null) {
    const { ratio } = this.brush;
    for (const { depth, offset_ns, duration_ns, name, class: work } of piece.rare) {
      if (depth !== line.depth || duration_ns * scale.pxPerNs >= RARE_PX) continue;
      const look = this.lookOf(piece.legend, query);
      const start = Math.round(scale.x(piece.from + offset_ns) * ratio);
      if (start >= 0 && !look.isUnmatched[name])
        pixels.fill(look.pixels[work] | (255 << 24), start, start + Math.round(RARE_PX * ratio));
    }
  }

  /** Events whose names do not match the query are faded. */
  paint(lines: Line[], scale: Scale, query: Query | null) {
    const { context, ratio } = this.brush;
    const width = Math.round(scale.width * ratio);
    if (!lines.length || !width) return;
    if (this.image.width !== width || this.image.height < lines.length) {
      this.image = new ImageData(width, lines.length + 32);
      [this.strips.width, this.strips.height] = [width, this.image.height];
    }
    const all = new Uint32Array(this.image.data.buffer).fill(0, 0, width * lines.length);
    this.labels = [];
    for (const [at, line] of lines.entries()) {
      const pixels = all.subarray(at * width, (at + 1) * width);
      for (const part of line.parts) this.writePart(pixels, line, part, scale, query);
      for (const part of line.parts) this.writeRare(pixels, line, part, scale, query);
    }
    this.strips.getContext("2d")?.putImageData(this.image, 0, 0, 0, 0, width, lines.length);
    for (const [at, { y, height }] of lines.entries()) {
      const top = this.brush.snap(y);
      context.drawImage(
        this.strips,
        0,
        at,
        width,
        1,
        0,
        top,
        width / ratio,
        this.brush.snap(y + height) - top,
      );
    }
    for (const { text, ink, left, right, line } of this.options.hasLabels ? this.labels : [])
      this.brush.text(text, ink, left / ratio + 4, line.y + line.height / 2, (right - left) / ratio - 6);
  }
}
