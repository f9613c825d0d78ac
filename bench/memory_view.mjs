// Drives the Memory view of one profile in Chromium, for memory_view.py. Usage: node memory_view.mjs PROFILE RESULT.json

import { writeFileSync } from "node:fs";
import { browserTest, serve } from "../web/tests/harness.mjs";
import { heapBytes, serverPeakBytes, views } from "./browsing.mjs";

const [profile, resultPath] = process.argv.slice(2);
const CHART = ".memory-chart";
const PAN_MS = 2500;

/** In the page: the time from a change of the view until its bands are drawn. */
async function look([selector, from, to]) {
  const chart = document.querySelector(selector);
  const startMs = performance.now();
  await new Promise((resolve, reject) => {
    const observer = new MutationObserver(() => {
      if (chart.dataset.state === "failed") reject(new Error(chart.textContent));
      if (chart.dataset.state === "complete") resolve(observer.disconnect());
    });
    observer.observe(chart, { attributeFilter: ["data-state"] });
    history.replaceState(null, "", `#/memory?floor=zero&from=${Math.round(from)}&to=${Math.round(to)}`);
    dispatchEvent(new PopStateEvent("popstate"));
  });
  return performance.now() - startMs;
}

function timeFrames() {
  globalThis.frameTimes = [];
  const keep = (list) =>
    frameTimes.push(...list.getEntriesByName("memory:frame").map(({ duration }) => duration));
  new PerformanceObserver(keep).observe({ type: "measure" });
}

browserTest("the Memory view's speed", async (page) => {
  await page.addInitScript(timeFrames);
  const startMs = performance.now();
  const url = new URL(await serve(profile));
  await page.goto(`${url}#/memory?floor=zero`);
  await page.waitForSelector(`${CHART}[data-state="complete"]`);
  const result = {
    firstMs: performance.now() - startMs,
    moveMs: [],
    frameMs: [],
    instantMs: [],
    heapBytes: 0,
  };

  const headers = { Authorization: `Bearer ${url.searchParams.get("token")}` };
  const get = async (route) =>
    (await fetch(`${url.origin}/api/v1/profiles/0/processes/0/${route}`, { headers })).json();
  const { end } = (await get("memory")).heaps[0];
  const devtools = await page.context().newCDPSession(page);
  async function weigh() {
    result.heapBytes = Math.max(result.heapBytes, await heapBytes(devtools));
  }
  for (const view of views(end.time_ns)) {
    result.moveMs.push(await page.evaluate(look, [CHART, ...view]));
    await weigh();
  }
  for (const share of [8, 256, 16384]) {
    await page.evaluate(look, [CHART, end.time_ns / 8, end.time_ns / 8 + end.time_ns / share]);
    await page.evaluate(() => frameTimes.splice(0));
    await page.keyboard.press("d", { delay: PAN_MS });
    await page.waitForSelector(`${CHART}[data-state="complete"]`);
    result.frameMs.push(...(await page.evaluate(() => frameTimes)));
    await weigh();
  }
  for (let tenth = 1; tenth <= 10; tenth++)
    for (const route of ["lines", "blocks", "flame", "segments"]) {
      const askedMs = performance.now();
      await get(`memory/${route}?at=${Math.floor((end.moment * tenth) / 10)}`);
      result.instantMs.push(performance.now() - askedMs);
    }
  writeFileSync(resultPath, JSON.stringify({ ...result, serverBytes: serverPeakBytes() }));
});
