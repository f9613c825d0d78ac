import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { browserTest, fixture, report, scratch, serve } from "./harness.mjs";
import { liveCapture, recordJob } from "./live.mjs";
import { assertShows, card, rowsOf, stat } from "./shown.mjs";
import { HOSTILE, paramsAt, SLOW_STEP, slowJob } from "./slow-job.mjs";

const chart = (page) => page.getByRole("slider", { name: "Steps" });
const side = (page, name, index) =>
  page
    .locator(`[data-side="${name}"]`)
    .getByText(new RegExp(`^Step ${index}\\b`))
    .waitFor();
const cursorAt = (page, index) => page.locator(`[role=slider][aria-valuenow="${index}"]`).waitFor();

browserTest("the slow step is marked and explained, and a click opens it", async (page) => {
  await page.goto(`${await serve(slowJob)}#/steps?process=1`);
  await side(page, "step", SLOW_STEP);
  const [load] = await rowsOf(page, "differences");
  assert.deepEqual(
    [load.name, load.change, load.step, load.against],
    ["load (data.py:7)", "+900 µs", "920 µs", "20.0 µs"],
  );
  const { origin, searchParams } = new URL(page.url());
  const found = await page.request.get(`${origin}/api/v1/profiles/0/timeline/search`, {
    params: { text: load.link.search, exact: load.link.exact ?? 0, process: 1 },
    headers: { Authorization: `Bearer ${searchParams.get("token")}` },
  });
  assert.equal((await found.json()).count, 8);
  await page.getByRole("button", { name: "Kernels" }).click();
  await card(page, "What differs").getByText(HOSTILE).waitFor();
  const [kernel] = await rowsOf(page, "differences");
  assert.deepEqual([kernel.name, kernel.step_count, kernel.against_count], [HOSTILE, "1", "0"]);
  assert.deepEqual(kernel.link, {
    process: "1",
    from: "5000000",
    to: "6900000",
    search: HOSTILE,
    exact: "1",
  });
  assert.equal(await page.locator("main img").count(), 0);

  const mark = page.locator('[data-mark="outlier"]');
  assert.equal(await mark.getAttribute("data-step"), `${SLOW_STEP}`);
  await mark.click();
  const { from, to } = await paramsAt(page, /^#\/timeline/);
  assert.deepEqual([from, to], ["5000000", "6900000"]);
});

browserTest("two steps are chosen by keyboard, and the URL keeps them", async (page) => {
  await page.goto(`${await serve(slowJob)}#/steps`);
  await chart(page).focus();
  for (const key of ["Home", "ArrowRight", "c", "n", "v"]) await page.keyboard.press(key);
  assert.deepEqual(await paramsAt(page, /against/), { step: "1", against: `${SLOW_STEP}` });
  await page.reload();
  await side(page, "step", 1);
  await side(page, "against", SLOW_STEP);
  assert.equal(await stat(page, "Duration"), "-900 µs");
  await page.getByRole("button", { name: "Use the typical step" }).click();
  await side(page, "against", 2);
});

browserTest("the steps of a real GPU job show the report's numbers", async (page) => {
  const profile = fixture("format-1-h100-full");
  const [url, { processes }] = await Promise.all([serve(profile), report(profile)]);
  const { steps } = processes[0];
  const { index, gpu_events } = steps.findLast((step) => step.gpu_events);
  await page.goto(`${url}#/steps?process=0&step=${index}&by=kernels`);
  await page
    .locator(".work-note")
    .getByText(`(${gpu_events.toLocaleString("en-US")} events) in step ${index}`)
    .waitFor();
  assertShows(await stat(page, "Steps"), steps.length);
  for (const [at, row] of (await rowsOf(page, "steps")).entries()) {
    assertShows(row.duration, steps[at].duration_ns);
    assertShows(row.idle, steps[at].gpu_time?.idle_ns ?? null);
    assertShows(row.loss, steps[at].loss);
  }
  assert.equal(
    await page.locator('[data-plot="loss"] circle').count(),
    steps.filter(({ loss }) => loss).length,
  );
  await page.getByRole("button", { name: "By host phase" }).click();
  await page.locator('[data-part="backward"]').waitFor();
  assertShows((await rowsOf(page, "steps"))[1].backward, steps[1].phases.backward.host_ns);
});

browserTest("one slow step of thousands shows, and zooming reaches its neighbours", async (page) => {
  const SLOW = 3210;
  const traceEvents = Array.from({ length: 5000 }, (_, at) => ({
    ...{ ph: "X", cat: "user_annotation", name: `ProfilerStep#${at}`, pid: 1, tid: 1 },
    ...{ ts: 1e6 + 100 * at, dur: at === SLOW ? 100 : 50 },
  }));
  const file = join(scratch, "many-steps.json");
  writeFileSync(file, JSON.stringify({ traceEvents }));
  await page.goto(`${await serve(file)}#/steps`);
  await page.locator(`[data-mark="outlier"][data-step="${SLOW}"]`).waitFor();
  await page.getByText("No kernel, operator or Python function was recorded on either side.").waitFor();
  await chart(page).focus();
  await page.keyboard.press("+");
  await page.getByText("Each column shows the slowest of 2 steps").waitFor();
  await page.keyboard.press("+");
  await page.getByText("Each column shows").waitFor({ state: "detached" });
  await page.keyboard.press("ArrowRight");
  await cursorAt(page, SLOW + 1);
  await page.keyboard.press("End");
  await cursorAt(page, 4999);
});

browserTest("the steps of a live capture are chosen and zoomed with the mouse", async (page) => {
  const profile = await liveCapture();
  const [url, { processes }] = await Promise.all([serve(profile), report(profile)]);
  const { steps } = processes[0];
  await page.goto(`${url}#/steps?process=0`);
  const dots = page.locator('[data-plot="loss"] circle');
  await dots.nth(2).click({ modifiers: ["Shift"] });
  await dots.nth(4).click({ modifiers: ["Alt"] });
  await side(page, "step", 2);
  await side(page, "against", 4);
  assertShows((await stat(page, "Duration")).slice(1), Math.abs(steps[2].duration_ns - steps[4].duration_ns));
  await dots.nth(1).dragTo(dots.nth(3));
  await page.getByText("Steps 1 to 3").waitFor();
  await dots.nth(3).waitFor({ state: "detached" });
  const rows = await rowsOf(page, "steps");
  assert.equal(rows.length, 3);
  for (const [at, row] of rows.entries()) assertShows(row.forward, steps[at + 1].phases.forward.host_ns);
});

browserTest("a step that the trace cuts short is marked, and is no outlier", async (page) => {
  const traceEvents = [1000, 1000, 1000, 1000, 100].map((dur, at) => ({
    ...{ ph: "X", cat: "user_annotation", name: `ProfilerStep#${at}`, pid: 1, tid: 1 },
    ...{ ts: 1000 * (at + 1), dur },
  }));
  const file = join(scratch, "cut-short.json");
  writeFileSync(file, JSON.stringify({ traceEvents }));
  await page.goto(`${await serve(file)}#/steps?process=0`);
  assert.equal(await page.locator('[data-mark="partial"]').getAttribute("data-step"), "4");
  assert.equal(await page.locator("[data-mark]").count(), 1);
});

browserTest("the losses of a job that diverges are marked as not finite", async (page) => {
  const profile = await recordJob(
    "diverging",
    ["tests/web/diverging_job.py"],
    ["--only", "steps", "--steps", "6"],
  );
  const [url, { processes }] = await Promise.all([serve(profile), report(profile)]);
  assert.equal(processes[0].steps.filter((step) => step.loss === null).length, 2);
  await page.goto(`${url}#/steps?process=0`);
  await page.getByText("Loss not finite").waitFor();
  assert.equal(await page.locator('[data-plot="loss"] .plot-alert').count(), 2);
  assert.equal(await page.locator('[data-plot="loss"] circle').count(), 4);
  assert.equal((await rowsOf(page, "steps")).filter(({ loss }) => loss === "inf").length, 2);
});
