// A canvas that is drawn in CSS pixels and stays sharp on any screen.

import type { Palette } from "../ui";

const MAX_MEASURED = 20_000;
const LEAST_CHARACTERS = 3;

export class Brush {
  readonly context: CanvasRenderingContext2D;
  ratio = 1;
  palette!: Palette;
  private readonly widths = new Map<string, number>();

  constructor(private readonly canvas: HTMLCanvasElement) {
    this.context = canvas.getContext("2d", { alpha: false }) as CanvasRenderingContext2D;
  }

  begin(width: number, height: number, palette: Palette) {
    const { canvas, context } = this;
    const ratio = devicePixelRatio;
    const [across, down] = [Math.round(width * ratio), Math.round(height * ratio)];
    if (canvas.width !== across || canvas.height !== down || this.ratio !== ratio) {
      [canvas.width, canvas.height] = [across, down];
      canvas.style.width = `${across / ratio}px`;
      canvas.style.height = `${down / ratio}px`;
    }
    [this.ratio, this.palette] = [ratio, palette];
    context.setTransform(ratio, 0, 0, ratio, 0, 0);
    context.font = `11px ${palette.font}`;
    context.textBaseline = "middle";
    context.imageSmoothingEnabled = false;
    this.box("surface", 0, 0, width + 1, height + 1);
  }

  snap(px: number) {
    return Math.round(px * this.ratio) / this.ratio;
  }

  /** On whole pixels of the screen, and at least one. `color` is a token's name. */
  box(color: string, x: number, y: number, width: number, height: number, alpha = 1) {
    const { context, ratio } = this;
    // A canvas holds coordinates as 32-bit floats, and an event may begin a billion pixels away.
    const [left, right] = [this.snap(Math.max(x, -4)), this.snap(Math.min(x + width, 2 ** 15))];
    if (right < left) return;
    const top = this.snap(y);
    context.fillStyle = this.palette.color(color);
    context.globalAlpha = alpha;
    context.fillRect(
      left,
      top,
      Math.max(right - left, 1 / ratio),
      Math.max(this.snap(y + height) - top, 1 / ratio),
    );
    context.globalAlpha = 1;
  }

  frame(color: string, x: number, y: number, width: number, height: number, line: number) {
    this.box(color, x - line, y - line, width + 2 * line, line);
    this.box(color, x - line, y + height, width + 2 * line, line);
    this.box(color, x - line, y, line, height);
    this.box(color, x + width, y, line, height);
  }

  measure(text: string): number {
    if (this.widths.size > MAX_MEASURED) this.widths.clear();
    if (!this.widths.has(text)) this.widths.set(text, this.context.measureText(text).width);
    return this.widths.get(text) as number;
  }

  /** Cut to `room`, or left out if too little of it fits. `ink` is a CSS colour. */
  text(text: string, ink: string, x: number, middleY: number, room = 2 ** 15) {
    const width = this.measure(text);
    const kept = Math.floor((text.length * (room - this.measure("…"))) / width);
    if (width > room && kept < LEAST_CHARACTERS) return;
    this.context.fillStyle = ink;
    const shown = width > room ? `${text.slice(0, kept)}…` : text;
    this.context.fillText(shown, this.snap(x), this.snap(middleY + 0.5), room);
  }

  /** A text on a plate of colour. */
  tag(text: string, color: string, x: number, y: number, height: number) {
    this.box(color, x, y, this.measure(text) + 10, height);
    this.text(text, this.palette.inkOn(this.palette.color(color)), x + 5, y + height / 2);
  }

  /** Draws between two heights only. */
  between(top: number, bottom: number, draw: () => void) {
    this.context.save();
    this.context.beginPath();
    this.context.rect(0, this.snap(top), 2 ** 15, this.snap(bottom) - this.snap(top));
    this.context.clip();
    draw();
    this.context.restore();
  }
}
