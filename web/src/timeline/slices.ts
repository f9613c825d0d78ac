// Draws rows of events. A row can hold an event for every pixel, and a call to the canvas for each is too slow.
// So each row is written as one line of pixels, and the canvas stretches that line to the row's height.

import type { Palette } from "../ui";
import type { Brush } from "./brush";
import { lastUpTo, RARE_PX } from "./items";
import type { Scale } from "./span";
import { isSampled, type Query } from "./spot";
import { pixelOf, Strip } from "./strip";
import type { Legend, Part } from "./tiles";
import { colorName, shortName } from "./words";

const LABEL_PX = 26;
const LABEL_HEIGHT_PX = 14;
const SOLID_PX = 4; // from here on, an event has sharp edges and a gap after it
const UNMATCHED_ALPHA = 0.3;
const TILE_NAME_CHARACTERS = 200;

export interface Line {
  track: string;
  parts: Part[];
  depth: number;
  y: number;
  height: number;
}

/** Of one name and class. */
interface Look {
  pixel: number;
  ink: string;
  isMatch: boolean;
  text?: string;
}

interface Label {
  look: Look;
  line: Line;
  left: number; // in the screen's pixels
  right: number;
}

function matches(name: string, query: Query | null): boolean {
  if (!query?.text) return true;
  if (!query.exact) return name.toLowerCase().includes(query.text.toLowerCase());
  return name.length < TILE_NAME_CHARACTERS ? name === query.text : query.text.startsWith(name);
}

export class SlicePainter {
  private readonly canvas = document.createElement("canvas");
  private image = new ImageData(1, 1);
  private strip = new Strip(1);
  private labels: Label[] = [];
  private looks = new WeakMap<Legend, Map<number, Look>>();
  private looksFor: { palette?: Palette; query: Query | null } = { query: null };

  constructor(
    private readonly brush: Brush,
    private readonly options = { hasLabels: true },
  ) {}

  private looksOf(track: string, legend: Legend): (name: number, work: number) => Look {
    const { palette } = this.brush;
    const known = this.looks.get(legend) ?? new Map<number, Look>();
    this.looks.set(legend, known);
    const arePhases = Number(track.includes(".phases."));
    return (name, work) => {
      const key = 2 * (name * legend.classes.length + work) + arePhases;
      let look = known.get(key);
      if (look) return look;
      const color = palette.color(
        colorName({ track, name: legend.names[name], class: legend.classes[work] }),
      );
      const isMatch = matches(legend.names[name], this.looksFor.query);
      const ink = isMatch ? palette.inkOn(color) : palette.color("muted");
      look = { isMatch, ink, pixel: pixelOf(color, isMatch ? 1 : UNMATCHED_ALPHA) };
      known.set(key, look);
      return look;
    };
  }

  /** An event that crosses the edge of a tile is in both, and has one label. */
  private addLabel(label: Label, beganEarlier: boolean) {
    const last = this.labels.at(-1);
    const goesOn = beganEarlier && last?.line === label.line && last.look.text === label.look.text;
    if (goesOn && last.right >= label.left) last.right = label.right;
    else this.labels.push(label);
  }

  private writePart(line: Line, { piece, from, to }: Part, scale: Scale) {
    const row = piece.rows[line.depth];
    if (!row) return;
    const { strip } = this;
    const { ratio } = this.brush;
    const lookOf = this.looksOf(line.track, piece.legend);
    const [origin, perNs] = [scale.x(piece.from) * ratio, scale.pxPerNs * ratio];
    const [first, end] = [Math.max(scale.x(from) * ratio, 0), Math.min(scale.x(to) * ratio, strip.width)];
    const leastWidth = Math.max(ratio - 1, 0.01);
    const hasLabels = this.options.hasLabels && line.height >= LABEL_HEIGHT_PX;
    // One name fits a run of samples, however many it holds.
    const areRuns = isSampled(line.track);
    const { offset_ns, duration_ns, busy_ns, count, name, class: work } = row;
    for (let at = lastUpTo(offset_ns, (first - origin) / perNs); at < count.length; at++) {
      const start = origin + offset_ns[at] * perNs;
      const width = Math.max(duration_ns[at] * perNs, leastWidth);
      if (start >= end) break;
      if (start + width <= first) continue;
      const look = lookOf(name[at], work[at]);
      if (width < SOLID_PX * ratio || (count[at] > 1 && !areRuns)) {
        strip.add(
          look.pixel,
          Math.max(start, first),
          Math.min(start + width, end),
          (busy_ns[at] * perNs) / width,
        );
        continue;
      }
      const left = Math.round(Math.max(start, first));
      const right = Math.round(Math.min(start + width - 1, end));
      strip.cover(look.pixel, left, right);
      if (!hasLabels || width < LABEL_PX * ratio) continue;
      look.text ??= shortName(piece.legend.names[name[at]], piece.legend.classes[work[at]]);
      this.addLabel({ look, line, left, right }, start < first);
    }
  }

  private writeRare(line: Line, { piece }: Part, scale: Scale) {
    const { ratio } = this.brush;
    const lookOf = this.looksOf(line.track, piece.legend);
    for (const { depth, offset_ns, duration_ns, name, class: work } of piece.rare) {
      if (depth !== line.depth || duration_ns * scale.pxPerNs >= RARE_PX) continue;
      const { pixel, isMatch } = lookOf(name, work);
      const left = Math.round(scale.x(piece.from + offset_ns) * ratio);
      if (isMatch) this.strip.cover(pixel, left, left + Math.round(RARE_PX * ratio));
    }
  }

  private prepare(width: number, lineCount: number, query: Query | null) {
    const { palette } = this.brush;
    if (this.looksFor.palette !== palette || this.looksFor.query !== query) this.looks = new WeakMap();
    this.looksFor = { palette, query };
    this.labels = [];
    if (this.image.width === width && this.image.height >= lineCount) return;
    this.image = new ImageData(width, 2 * lineCount);
    this.strip = new Strip(width);
    [this.canvas.width, this.canvas.height] = [width, this.image.height];
  }

  /** Events whose names do not match the query are faded. */
  paint(lines: Line[], scale: Scale, query: Query | null) {
    const { brush, canvas } = this;
    const { context, ratio } = brush;
    const width = Math.round(scale.width * ratio);
    if (!lines.length || !width) return;
    this.prepare(width, lines.length, query);
    for (const [at, line] of lines.entries()) {
      this.strip.begin(new Uint32Array(this.image.data.buffer, 4 * at * width, width));
      for (const part of line.parts) this.writePart(line, part, scale);
      for (const part of line.parts) this.writeRare(line, part, scale);
      this.strip.end();
    }
    canvas.getContext("2d")?.putImageData(this.image, 0, 0, 0, 0, width, lines.length);
    for (const [at, { y, height }] of lines.entries()) {
      const top = brush.snap(y);
      context.drawImage(canvas, 0, at, width, 1, 0, top, width / ratio, brush.snap(y + height) - top);
    }
    for (const { look, left, right, line } of this.labels)
      brush.text(
        look.text ?? "",
        look.ink,
        left / ratio + 4,
        line.y + line.height / 2,
        (right - left) / ratio - 6,
      );
  }
}
