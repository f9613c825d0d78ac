import assert from "node:assert/strict";
import { join } from "node:path";
import { browserTest, gputap, PATIENCE_MS, report, scratch, serve, trace } from "./harness.mjs";
import { assertShows, card, overflowing, rowsOf } from "./shown.mjs";
import { HOSTILE, paramsAt, RANKS, SLOW_RANK, SLOW_STEP, slowJob } from "./slow-job.mjs";

const grid = (page, name) => page.getByRole("application", { name });

/** The colours along one pixel row of a grid's canvas, at this share of its height. */
const colorsAcross = (area, share) =>
  area.locator("canvas").evaluate((canvas, share) => {
    const { data } = canvas.getContext("2d").getImageData(0, canvas.height * share, canvas.width, 1);
    return [...new Uint32Array(data.buffer)];
  }, share);

/** Again and again, since a card that loads late moves the target from under the pointer. */
async function hoverUntilTold(page, target, position, text) {
  const told = page.getByRole("tooltip").getByText(text);
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; ) {
    await page.mouse.move(0, 0);
    await target.hover({ position });
    if (
      await told.waitFor({ timeout: 1000 }).then(
        () => true,
        () => false,
      )
    )
      return;
  }
  assert.fail(`no tooltip says ${text}`);
}

browserTest("the ranks of a real job show the report's numbers", async (page) => {
  const files = [...Array(8).keys()].map((rank) => trace(`param_dlrm_set_8of8_rank${rank}.json.gz`));
  const [url, { processes, collectives }] = await Promise.all([serve(...files), report(...files)]);
  await page.goto(url);
  await card(page, "Processes").locator(".share-bar").first().waitFor();
  const rows = await rowsOf(page, "processes");
  assert.equal(rows.length, 8);
  for (const [index, { rank, cards, gpu_time: time }] of processes.entries()) {
    const row = rows[rank];
    assertShows(row.memory_total_bytes, cards[0].memory_total_bytes);
    assertShows(row.compute, time.compute_ns / time.span_ns);
    assertShows(row.comm, time.exposed_comm_ns / time.span_ns);
    assertShows(row.memory, time.exposed_memory_ns / time.span_ns);
    assertShows(row.idle, time.idle_ns / time.span_ns);
    assert.deepEqual([row.card, row.link.process], [cards[0].name, `${index}`]);
  }
  await page
    .locator('[data-table="ranks"] [data-row="0"] [data-column="median"]', { hasText: "ms" })
    .waitFor();
  const ranks = await rowsOf(page, "ranks");
  assert.equal(ranks[0].process, `rank ${collectives.straggler.rank} waited for`);
  for (const { process, wait_ns, delay_ns } of collectives.ranks) {
    const row = ranks.find(({ link }) => link.process === `${process}`);
    assertShows(row.wait, wait_ns);
    assertShows(row.delay, delay_ns);
    assertShows(row.median, processes[process].steps[0].duration_ns);
  }
  for (const [at, row] of (await rowsOf(page, "operations")).entries()) {
    assertShows(row.transfer, collectives.operations[at].transfer_ns);
    assertShows(row.wait, collectives.operations[at].wait_ns);
  }
  await card(page, "Kernel timeline").locator("canvas").first().waitFor();
  await page.setViewportSize({ width: 1280, height: 900 });
  assert.deepEqual(await overflowing(page, ".table-scroll"), []);
});

browserTest("the slow rank stands out, and its cells lead to it", async (page) => {
  await page.goto(await serve(slowJob));
  await page.getByText(`The others wait for rank ${SLOW_RANK} on node0`).waitFor();
  await page.getByText(`on rank ${SLOW_RANK}: gemm takes 4.00 ms, against a median of 2.41 ms`).waitFor();
  await card(page, "Kernels by process").getByText(HOSTILE).waitFor();
  assert.equal(await page.locator("main img").count(), 0);

  await page.getByRole("searchbox", { name: "Search processes" }).fill("waited");
  await page.getByText(`1 of ${RANKS} rows`).waitFor();
  await page.keyboard.press("Enter");
  await page.keyboard.press("Enter");
  assert.equal((await paramsAt(page, /^#\/process/)).process, `${SLOW_RANK}`);
  await page.goBack();

  await grid(page, "Kernel time by process").focus();
  for (let rank = 0; rank < SLOW_RANK; rank++) await page.keyboard.press("ArrowRight");
  await page.getByText(`rank ${SLOW_RANK}, gemm: 4.00 ms in 8 runs`).waitFor();
  await page.keyboard.press("Enter");
  assert.equal((await paramsAt(page, /^#\/timeline/)).search, "gemm");
});

browserTest("the odd rank stays visible where a thousand share the pixels", async (page) => {
  // The server's replies for the small job, with its ranks repeated; only one is the slow one.
  const ODD = 777;
  const spread = (list) => Array.from({ length: 1024 }, (_, at) => list[at === ODD ? SLOW_RANK : 0]);
  const widen = (route, change) =>
    page.route(`**/0/${route}`, async (asked) => {
      const json = await (await asked.fetch()).json();
      await asked.fulfill({ json: { ...json, ...change(json) } });
    });
  await widen("info", ({ processes }) => ({
    processes: spread(processes).map((one, at) => ({ ...one, index: at, rank: at })),
  }));
  await widen("cluster/{processes,steps}", ({ processes }) => ({ processes: spread(processes) }));
  await widen("cluster/activity", ({ busy_ns }) => ({ busy_ns: spread(busy_ns) }));
  await widen("cluster/kernels", ({ kernels }) => ({
    kernels: kernels.map((one) => ({ ...one, counts: spread(one.counts), times_ns: spread(one.times_ns) })),
  }));
  await page.goto(await serve(slowJob));
  await page.getByText("Each column stands for 4 processes").waitFor();
  await page.getByText("Each row stands for 8 processes").waitFor();
  const kernels = grid(page, "Kernel time by process");
  const colors = await colorsAcross(kernels, 0.1);
  const marked = [...colors.keys()].filter((x) => colors[x] !== colors[0]);
  assert.ok(marked.length >= 3 && marked.length <= 5, `${marked}`);
  await hoverUntilTold(page, kernels, { x: marked[1], y: 5 }, `rank ${ODD}, gemm`);
  const activity = grid(page, "Busy share by process and time");
  assert.notDeepEqual(await colorsAcross(activity, (ODD + 2) / 1024), await colorsAcross(activity, 0.5));
  assert.ok((await rowsOf(page, "processes")).length < 50);
  await page.unrouteAll({ behavior: "ignoreErrors" });
});

browserTest("an exported file holds both views", async (page) => {
  const file = join(scratch, "slow-job.html");
  await gputap("export", slowJob, "--format", "html", "-o", file);
  await page.goto(`file://${file}`);
  await grid(page, "Busy share by process and time").waitFor();
  await grid(page, "Kernel time by process").waitFor();
  await page
    .locator('[data-table="ranks"]')
    .getByRole("link", { name: `rank ${SLOW_RANK}` })
    .click();
  await page.locator('[data-side="step"]').getByText(`Step ${SLOW_STEP}`).waitFor();
  await page.waitForFunction(() => !document.querySelector(".loading"));
  assert.equal(await page.locator(".state").count(), 0);
});
