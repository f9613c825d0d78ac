// The timeline on captures, third-party traces and many ranks.

import assert from "node:assert/strict";
import { browserTest, fixture, trace } from "./harness.mjs";
import { liveCapture, NVTX, recordJob } from "./live.mjs";
import { select, Timeline, writeTrace } from "./timeline-driver.mjs";

const FULL = fixture("format-1-h100-full");
const STREAM = "0.stream.0.7";
// Three screens of them. Importing 1,024 takes half a minute.
const RANKS = Number(process.env.GPUTAP_TEST_RANKS ?? 100);

/** What SQL has at the axis's 0. */
async function originOf({ page, url }) {
  const { origin, searchParams } = new URL(url);
  const headers = { Authorization: `Bearer ${searchParams.get("token")}` };
  const reply = await page.request.get(`${origin}/api/v1/profiles/0/timeline`, { headers });
  return (await reply.json()).processes[0].origin_ns;
}

async function assertTotalsAreSql(timeline, input, events) {
  const origin = BigInt(await originOf(timeline));
  const [from, to] = (await timeline.params()).range.split(" ").map((ns) => BigInt(ns) + origin);
  const rows = await select(
    input,
    `SELECT count(*) AS count, sum(least(end_ns, ${to}) - greatest(start_ns, ${from}))::BIGINT AS ns
     FROM (${events}) WHERE start_ns < ${to} AND end_ns > ${from} GROUP BY name ORDER BY ns DESC`,
  );
  const sum = (key) => rows.reduce((all, row) => all + row[key], 0);
  assert.ok(rows.length > 1);
  const said = await timeline.panel.locator(`[data-total-ns="${sum("ns")}"]`).innerText();
  assert.ok(said.startsWith(`${sum("count").toLocaleString("en-US")} events of ${rows.length} names`), said);
  const counts = await timeline.panel.locator('[data-column="count"]').allInnerTexts();
  assert.deepEqual(
    counts.slice(0, 2),
    rows.slice(0, 2).map(({ count }) => count.toLocaleString("en-US")),
  );
}

const GPU_WORK =
  "SELECT name, start_ns, end_ns FROM kernels UNION ALL SELECT name, start_ns, end_ns FROM copies";

browserTest("a range's totals equal SQL's, and its URL draws the same picture", async (page) => {
  const timeline = await Timeline.open(page, FULL, { from: 10e6, to: 120e6 });
  const [{ pid }] = await select(FULL, "SELECT pid FROM processes");
  const [python, operators] = [`0.python.${pid}`, `0.operators.${pid}`];
  await timeline.drag(await timeline.point(20e6, STREAM), await timeline.point(110e6, operators), "Shift");
  await assertTotalsAreSql(timeline, FULL, GPU_WORK);
  await timeline.panel.getByRole("button", { name: "Operators" }).click();
  await assertTotalsAreSql(timeline, FULL, `FROM operators WHERE tid = ${pid}`);

  await timeline.lane(STREAM).getByRole("button", { name: "Pin" }).click();
  await timeline.lane(python).getByRole("button", { expanded: false }).click();
  await timeline.canvas.click({ position: { x: 700, y: 10 } });
  await timeline.search.fill("aten::");
  await timeline.press("Escape", "w", "PageDown");
  await page.mouse.move(0, 0);
  const params = await timeline.params();
  for (const key of ["range", "over", "pin", "open", "marks", "search"]) assert.ok(params[key], key);
  assert.doesNotMatch(params.at, /^top/);

  const picture = async () => {
    await timeline.panel.locator("[data-total-ns]").waitFor();
    await timeline.settled();
    return [await timeline.canvas.evaluate((canvas) => canvas.toDataURL()), await timeline.panel.innerText()];
  };
  const before = await picture();
  await page.reload();
  assert.ok((await picture()).every((part, at) => part === before[at]));
});

browserTest("links land on a step and on a kernel", async (page) => {
  const input = fixture("format-1-h100-train");
  const timeline = await Timeline.open(page, input);
  const origin = await originOf(timeline);
  const [first] = await select(
    input,
    `SELECT name, start_ns - ${origin} AS start_ns, count(*) OVER (PARTITION BY name) AS count FROM kernels
     QUALIFY start_ns - ${origin} >= 100000000 ORDER BY start_ns LIMIT 1`,
  );
  await timeline.follow({ process: 0, search: first.name, exact: 1, from: 100e6 });
  await timeline.shows();
  await page.getByText(`${first.count.toLocaleString("en-US")} matches`).waitFor();
  assert.equal((await timeline.fact("Start")).replace(/\D/g, ""), String(first.start_ns));
  assert.ok((await timeline.view()).length < 10e6);

  await timeline.follow({ track: "0.steps", event: 2 });
  await timeline.shows("Step 2");
  await timeline.press("f");
  const { length } = await timeline.view();
  const [step] = await select(input, "SELECT duration_ns FROM steps ORDER BY start_ns LIMIT 1 OFFSET 2");
  assert.ok(length > step.duration_ns && length < 1.2 * step.duration_ns);
});

browserTest("a live capture shows the sampled function, whose caller is a link", async (page) => {
  const profile = await liveCapture();
  const timeline = await Timeline.open(page, profile, { search: "innermost", exact: 1 });
  await timeline.shows("innermost");
  await timeline.panel.getByRole("button", { name: "marker", exact: true }).click();
  await timeline.shows("marker");
  assert.match(await timeline.fact("Track"), /, sampled$/);
});

// No trace of the corpus has both a cudaMalloc and Python calls.
for (const [name, call, kind] of [
  ["hta_critical_path_alexnet.json", "cudaMalloc", "operators"],
  ["tracelens_h100_qwen.json.gz", "cudaLaunchKernel", "python"],
])
  browserTest(`in ${name}, a marker at a ${call} crosses what called it`, async (page) => {
    const input = trace(name);
    const timeline = await Timeline.open(page, input, { search: call, exact: 1 });
    await timeline.shows(call);
    await timeline.press("m");
    const { marks, track } = await timeline.params();
    const [tid, ns] = [track.split(".")[2], BigInt(marks) + BigInt(await originOf(timeline))];
    const kinds = kind === "python" ? "'python', 'module'" : "'operator'";
    const callers = await select(
      input,
      `SELECT text FROM spans JOIN names ON id = name_id WHERE kind IN (${kinds}) AND tid = ${tid}
       AND start_ns <= ${ns} AND end_ns > ${ns} ORDER BY start_ns, end_ns DESC`,
    );
    const lane = `0.${kind}.${tid}`;
    await timeline.follow({
      ...(await timeline.params()),
      open: lane,
      at: `${lane} ${18 * Math.max(callers.length - 5, 0)}`,
    });
    await page.mouse.click(...(await timeline.point(Number(marks), lane, callers.length - 1)));
    await timeline.shows(callers.at(-1).text.split(": ").at(-1));
  });

browserTest("many ranks cost only the rows in view, and a link finds one", async (page) => {
  const files = Array.from({ length: RANKS }, (_, rank) =>
    writeTrace(
      `timeline-rank${rank}.json`,
      [
        {
          ph: "X",
          cat: "kernel",
          name: `of_rank_${rank}`,
          ts: rank,
          dur: 500,
          pid: 0,
          tid: 7,
          args: { device: 0, stream: 7 },
        },
      ],
      { distributedInfo: { rank, world_size: RANKS } },
    ),
  );
  const asked = [];
  page.on("request", (request) => asked.push(new URL(request.url()).searchParams.get("tracks") ?? ""));
  const timeline = await Timeline.open(page, files, { from: 0, to: (RANKS + 499) * 1000 });
  const [last, middle] = [RANKS - 1, RANKS >> 1];
  await timeline.press("End");
  await page.mouse.move(...(await timeline.point((last + 250) * 1000, last)));
  await timeline.tooltip.getByText(`of_rank_${last}`).waitFor();
  assert.ok((await page.locator(".lane").count()) < 50);
  assert.ok(new Set(asked.join().split(",")).size < 85);

  await timeline.follow({ process: middle });
  const [lane, canvas] = [
    await timeline.lane(`${middle}.stream.0.7`).boundingBox(),
    await timeline.canvas.boundingBox(),
  ];
  assert.ok(lane.y > canvas.y && lane.y < canvas.y + 120);

  // As a click in the merged kernel timeline links.
  await timeline.follow({ track: `${last}.gpu`, event: 0 });
  await timeline.shows(`of_rank_${last}`);
  await timeline.lane(`${last}.stream.0.7`).waitFor();
});

browserTest("the time between a budget's bursts is veiled", async (page) => {
  const folder = await recordJob(
    "budget",
    ["tests/sources/layered_job.py", NVTX],
    ["--budget", "40%", "-d", "3s"],
  );
  const timeline = await Timeline.open(page, folder);
  const origin = BigInt(await originOf(timeline));
  // A view that reached before the recording would be moved, so it takes the longest pair of rest and burst.
  const [burst] = await select(
    folder,
    `SELECT start_ns - ${origin} AS start,
       least(end_ns - start_ns, start_ns - lag(end_ns, 1, ${origin}) OVER (ORDER BY start_ns)) AS ns
     FROM bursts ORDER BY ns DESC`,
  );
  await timeline.follow({ from: burst.start - burst.ns / 2, to: burst.start + burst.ns / 2 });
  const box = await timeline.canvas.boundingBox();
  const lane = await page.locator("[data-lane]", { hasText: "Operators" }).first().boundingBox();
  // Just within the lane's top edge, where no event is drawn.
  const shades = await timeline.canvas.evaluate(
    (canvas, y) => {
      const { data } = canvas.getContext("2d").getImageData(0, y * devicePixelRatio, canvas.width, 1);
      const commonest = (from, to) => {
        const reds = data.filter((_, at) => at % 4 === 0).slice(from * canvas.width, to * canvas.width);
        return reds.sort()[reds.length >> 1];
      };
      return [commonest(0.1, 0.45), commonest(0.55, 0.9)];
    },
    lane.y - box.y + 1,
  );
  assert.ok(Math.abs(shades[0] - shades[1]) > 12, String(shades));
});
