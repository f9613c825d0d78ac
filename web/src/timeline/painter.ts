// Draws a scene on its canvas: a frame after each change, and none while nothing changes.

import type { Palette } from "../ui";
import { Brush } from "./brush";
import { paintCounter } from "./counters";
import { paintHighlights } from "./highlights";
import { depthOfLine, type Lane, PAD_PX, ROW_PX, RULER_PX } from "./lanes";
import { paintRuler, ticksOf } from "./ruler";
import type { Scene } from "./scene";
import { type Line, SlicePainter } from "./slices";
import { lengthOf, Scale, type Span } from "./span";
import { processOf } from "./spot";

const GLIDE_MS = 35; // in which the rest of the way shrinks to 1/e
const FARTHEST_GLIDE = 16; // views
const LEAST_BAND_PX = 32;
const LEAST_LABELLED_REST_PX = 72;
const prefersStill = matchMedia("(prefers-reduced-motion: reduce)");

/** For a PerformanceObserver. The browser would otherwise keep them all. */
function measure(name: string, start: number) {
  performance.measure(name, { start });
  performance.clearMeasures(name);
}

export class Painter {
  private readonly brush: Brush;
  private readonly slices: SlicePainter;
  private shown: Span | null = null;
  private frame = 0;
  private lastFrameMs = 0;
  private waitingSinceMs: number | null = null;

  constructor(
    private readonly scene: Scene,
    canvas: HTMLCanvasElement,
    /** Its `data-state` says whether all is drawn. */
    private readonly stage: HTMLElement,
    public palette: Palette,
  ) {
    this.brush = new Brush(canvas);
    this.slices = new SlicePainter(this.brush);
  }

  private say(state: "loading" | "drawing" | "complete" | "failed") {
    this.stage.dataset.state = state;
    this.stage.ariaBusy = String(state === "loading" || state === "drawing");
  }

  request() {
    if (this.stage.dataset.state !== "loading") this.say("drawing");
    this.frame ||= requestAnimationFrame(() => this.paintNow());
  }

  stop() {
    cancelAnimationFrame(this.frame);
    this.frame = 0;
  }

  private glide(nowMs: number): Span {
    const { spot, glides, width } = this.scene;
    const [shown, { view }] = [this.shown ?? spot.view, spot];
    const restNs = Math.max(Math.abs(shown.from - view.from), Math.abs(shown.to - view.to));
    const rest = restNs / Math.min(lengthOf(view), lengthOf(shown));
    if (!glides || prefersStill.matches || rest * width < 2 || rest > FARTHEST_GLIDE) return view;
    const kept = Math.exp(-(this.lastFrameMs ? nowMs - this.lastFrameMs : 16) / GLIDE_MS);
    return { from: view.from + (shown.from - view.from) * kept, to: view.to + (shown.to - view.to) * kept };
  }

  paintNow() {
    const { scene, stage } = this;
    const startMs = performance.now();
    this.stop();
    if (scene.width <= 0 || scene.height <= 0) return;
    const hasAll = scene.want();
    if (!hasAll) this.waitingSinceMs ??= startMs;
    else if (this.waitingSinceMs !== null) measure("timeline:data", this.waitingSinceMs);
    if (hasAll) this.waitingSinceMs = null;
    this.shown = this.glide(startMs);
    this.paint(new Scale(this.shown, scene.width));
    const isGliding = this.shown !== scene.spot.view;
    this.lastFrameMs = isGliding ? startMs : 0;
    this.say(scene.error ? "failed" : hasAll ? "complete" : "loading");
    stage.dataset.cacheBytes = String(scene.tiles.bytes);
    if (isGliding) this.request();
    measure("timeline:frame", startMs);
    if (stage.dataset.state === "complete") measure("timeline:complete", 0);
  }

  private paint(scale: Scale) {
    const { scene, brush } = this;
    const lanes = scene.lanesInView;
    brush.begin(scene.width, scene.height, this.palette);
    for (const ns of ticksOf(scale, scene.timeline.end_ns).ticks)
      brush.box("border", scale.x(ns), 0, 1, scene.height, 0.6);
    this.paintLanes(
      scale,
      lanes.filter((lane) => !lane.isFixed),
      scene.scrolledY,
      scene.height,
    );
    this.paintLanes(scale, scene.layout.fixed, RULER_PX, scene.scrolledY);
    if (scene.layout.fixedPx) brush.box("border-strong", 0, scene.scrolledY - 1, scale.width, 1);
    paintHighlights(brush, scale, scene);
    paintRuler(brush, scale, scene);
  }

  /** Every second step of the lanes' process is shaded. */
  private paintBands(scale: Scale, process: number, y: number, height: number) {
    for (const { piece, from, to } of this.scene.tiles.parts(scale, `${process}.steps`)) {
      const steps = piece.rows[0];
      for (const [at, step] of steps?.event.entries() ?? []) {
        if (!steps || step % 2 === 0 || steps.count[at] > 1) continue;
        if (steps.duration_ns[at] * scale.pxPerNs < LEAST_BAND_PX) continue;
        const start = piece.from + steps.offset_ns[at];
        const [left, right] = [Math.max(start, from), Math.min(start + steps.duration_ns[at], to)];
        if (left < right)
          this.brush.box("step", scale.x(left), y, (right - left) * scale.pxPerNs, height, 0.11);
      }
    }
  }

  /** The time between a budget's bursts, in which an empty lane would pass for an idle one. */
  private paintRests(scale: Scale, lane: Lane, y: number) {
    const { scene, brush } = this;
    const { bursts, start_ns, end_ns } = scene.info.processes[processOf(lane.id)];
    const kind = lane.track?.kind;
    if (!bursts || !kind || kind === "counter") return;
    for (let at = 0; at <= bursts.length; at++) {
      const left = Math.max(scale.x(bursts[at - 1]?.gpu_end_ns ?? start_ns), 0);
      const width = Math.min(scale.x(bursts[at]?.start_ns ?? end_ns), scale.width) - left;
      if (width <= 0) continue;
      brush.box("muted", left, y, width, lane.height, 0.2);
      if (width > LEAST_LABELLED_REST_PX && (kind === "gpu" || kind === "stream") && !lane.branch.note)
        brush.text("not recorded", this.palette.color("muted"), left + 6, y + lane.height / 2, width - 12);
    }
  }

  private paintGround(scale: Scale, lanes: Lane[]) {
    const { scene, brush } = this;
    const banded = new Map<number, [top: number, bottom: number]>();
    for (const lane of lanes) {
      const [y, process, { role, note }] = [scene.yOf(lane), processOf(lane.id), lane.branch];
      if (lane.isPinned) this.paintBands(scale, process, y, lane.height);
      else if (role !== "process") banded.set(process, [banded.get(process)?.[0] ?? y, y + lane.height]);
      if (role !== "track" && !lane.track) brush.box("surface-2", 0, y, scale.width, lane.height);
      this.paintRests(scale, lane, y);
      brush.box("border", 0, y + lane.height - 1, scale.width, 1);
      if (note && lane.isOpen)
        brush.text(note, this.palette.color("muted"), 8, y + lane.height / 2, scale.width - 16);
    }
    for (const [process, [top, bottom]] of banded) this.paintBands(scale, process, top, bottom - top);
  }

  private paintLanes(scale: Scale, lanes: Lane[], top: number, bottom: number) {
    const { scene, brush } = this;
    brush.between(top, bottom, () => {
      this.paintGround(scale, lanes);
      const lines: Line[] = [];
      for (const lane of lanes) {
        const { track, linePx } = lane;
        if (!track) continue;
        const [parts, firstY] = [scene.tiles.parts(scale, track.id), scene.yOf(lane) + PAD_PX];
        if (track.kind === "counter") {
          const endNs = scene.timeline.processes[processOf(track.id)].end_ns;
          paintCounter(brush, scale, { track, parts, y: firstY, height: linePx, endNs });
          continue;
        }
        const height = linePx === ROW_PX ? linePx - 1 : linePx;
        for (let line = 0, y = firstY; line < lane.lines && y < bottom; line++, y += linePx)
          if (y + linePx > top)
            lines.push({ parts, y, height, depth: depthOfLine(lane, line), track: track.id });
      }
      this.slices.paint(lines, scale, scene.spot.query);
    });
  }
}
