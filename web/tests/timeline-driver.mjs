// Works the timeline as a reader does, and reads back what it shows.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { gputap, scratch, serve } from "./harness.mjs";

const MARGIN = 0.02;
const ROW_PX = 18;
const PAD_PX = 3;

export const select = async (input, sql) => JSON.parse(await gputap("query", input, sql, "--format", "json"));

export function writeTrace(name, traceEvents, rest = {}) {
  const path = join(scratch, name);
  writeFileSync(path, JSON.stringify({ schemaVersion: 1, ...rest, traceEvents }));
  return path;
}

export class Timeline {
  constructor(page) {
    this.page = page;
    this.canvas = page.locator(".stage > canvas");
    this.panel = page.getByRole("region", { name: "Selection" });
    this.search = page.getByRole("searchbox", { name: "Search events" });
    this.tooltip = page.getByRole("tooltip");
  }

  static async open(page, inputs, params = {}) {
    const timeline = new Timeline(page);
    // Waiting for each glide would only take time.
    await page.emulateMedia({ reducedMotion: "reduce" });
    timeline.url = await serve(...[inputs].flat());
    await timeline.follow(params);
    return timeline;
  }

  async follow(params) {
    await this.page.goto(`${this.url}#/timeline?${new URLSearchParams(params)}`);
    await this.settled();
  }

  settled() {
    return this.page.waitForFunction(() => document.querySelector(".stage")?.dataset.state === "complete");
  }

  async params() {
    await this.settled();
    // The address bar lags, but is brought up to date by any click.
    const hash = await this.page.evaluate(() => dispatchEvent(new Event("click")) && location.hash);
    return Object.fromEntries(new URLSearchParams(hash.split("?")[1]));
  }

  async view() {
    const { from, to } = await this.params();
    return { from: Number(from), to: Number(to), length: to - from };
  }

  lane(id) {
    return this.page.locator(`[data-lane="${id}"]`);
  }

  /** The point in the window of an instant on a row of a track. */
  async point(ns, track, depth = 0) {
    const { from, length } = await this.view();
    const [canvas, lane] = [await this.canvas.boundingBox(), await this.lane(track).boundingBox()];
    const x = canvas.x + (((ns - from) / length + MARGIN) / (1 + 2 * MARGIN)) * canvas.width;
    return [x, lane.y + PAD_PX + (depth + 0.5) * ROW_PX];
  }

  async drag(from, to, key) {
    const { mouse, keyboard } = this.page;
    await mouse.move(...from);
    if (key) await keyboard.down(key);
    await mouse.down();
    await mouse.move(...to);
    await mouse.up();
    if (key) await keyboard.up(key);
  }

  async press(...keys) {
    for (const key of keys) {
      await this.page.keyboard.press(key);
      await this.settled();
    }
  }

  /** Waits until the panel describes this event. */
  async shows(name) {
    await this.panel.getByRole("heading", { level: 2, name }).waitFor();
    await this.panel.locator('[aria-busy="false"]').waitFor();
    await this.settled();
  }

  fact(label) {
    return this.panel.locator(`dt:text-is("${label}") + dd`).first().innerText();
  }

  links(title) {
    return this.panel.getByRole("region", { name: title }).getByRole("link").allInnerTexts();
  }

  /** "#rrggbb" of the canvas at a point of the window, and at the pixels that follow it. */
  colors([x, y], count = 1) {
    return this.canvas.evaluate(
      (canvas, [x, y, count]) => {
        const { left, top } = canvas.getBoundingClientRect();
        const place = [x - left, y - top].map((px) => Math.floor(px * devicePixelRatio));
        const { data } = canvas.getContext("2d").getImageData(...place, count, 1);
        const hex = [...data].map((byte) => byte.toString(16).padStart(2, "0")).join("");
        return hex.match(/.{8}/g).map((pixel) => `#${pixel.slice(0, 6)}`);
      },
      [x, y, count],
    );
  }

  token(name) {
    return this.page.evaluate(
      (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`),
      name,
    );
  }
}
