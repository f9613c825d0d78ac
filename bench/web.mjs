// Drives the timeline of one profile in Chromium, for web.py. Usage: node web.mjs PROFILE RESULT.json

import { writeFileSync } from "node:fs";
import { browserTest, serve } from "../web/tests/harness.mjs";
import { heapBytes, serverPeakBytes, views } from "./browsing.mjs";

const [profile, resultPath] = process.argv.slice(2);
const STAGE = '[data-timeline="all"]';
const PAN_MS = 2500;

/** In the page: the time until the last tile had arrived, and until all was drawn. */
async function look([selector, from, to]) {
  const stage = document.querySelector(selector);
  performance.clearResourceTimings();
  const startMs = performance.now();
  await new Promise((resolve, reject) => {
    const observer = new MutationObserver(() => {
      const { state } = stage.dataset;
      if (state === "failed") reject(new Error(stage.textContent));
      if (state === "complete") resolve(observer.disconnect());
    });
    observer.observe(stage, { attributeFilter: ["data-state"] });
    setTimeout(() => reject(new Error(`${location.hash} stays ${stage.dataset.state}`)), 20_000);
    // At once, or the page could write its last view over this one first.
    history.replaceState(null, "", `#/timeline?from=${Math.round(from)}&to=${Math.round(to)}&at=top+0`);
    dispatchEvent(new PopStateEvent("popstate"));
  });
  const drawnMs = performance.now() - startMs;
  const tiles = performance.getEntriesByType("resource").filter((entry) => entry.name.includes("/tile?"));
  const ends = tiles.map((entry) => entry.responseEnd - startMs).filter((ms) => ms <= drawnMs);
  return { dataMs: Math.max(0, ...ends), drawnMs };
}

/** In the page: adds up the script time of each frame. */
function timeFrames() {
  const request = requestAnimationFrame;
  globalThis.frameTimes = new Map();
  globalThis.requestAnimationFrame = (callback) =>
    request((frame) => {
      const startMs = performance.now();
      callback(frame);
      frameTimes.set(frame, (frameTimes.get(frame) ?? 0) + performance.now() - startMs);
    });
}

browserTest("the timeline's speed", async (page) => {
  await page.addInitScript(timeFrames);
  const startMs = performance.now();
  const url = new URL(await serve(profile));
  await page.goto(`${url}#/timeline`);
  await page.waitForSelector(`${STAGE}[data-state="complete"]`);
  const result = { overviewMs: performance.now() - startMs, moves: [], heapBytes: 0 };

  const headers = { Authorization: `Bearer ${url.searchParams.get("token")}` };
  const { end_ns } = await (await fetch(`${url.origin}/api/v1/profiles/0/timeline`, { headers })).json();
  const devtools = await page.context().newCDPSession(page);
  async function weigh() {
    result.heapBytes = Math.max(result.heapBytes, await heapBytes(devtools));
  }
  for (const view of views(end_ns)) {
    result.moves.push(await page.evaluate(look, [STAGE, ...view]));
    await weigh();
  }

  result.frameMs = [];
  for (const share of [4, 256, 16384]) {
    await page.evaluate(look, [STAGE, end_ns / 8, end_ns / 8 + end_ns / share]);
    await page.evaluate(() => frameTimes.clear());
    await page.keyboard.press("d", { delay: PAN_MS });
    result.frameMs.push(...(await page.evaluate(() => [...frameTimes.values()])));
    await weigh();
  }
  writeFileSync(resultPath, JSON.stringify({ ...result, serverBytes: serverPeakBytes() }));
});
