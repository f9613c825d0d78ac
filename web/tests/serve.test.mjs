// The SQL console, opening a trace, and the exported file.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { gzipSync } from "node:zlib";
import { browserTest, fixture, gputap, scratch, serve } from "./harness.mjs";

const TRAINING = fixture("format-1-h100-train");
const HOSTILE = "</script><img src=x onerror=alert(1)>";
// In nanoseconds, this is past 2^53.
const ORIGIN_US = 1_700_000_000_000_000;

function traceOf(rank) {
  const kernel = (name, start, dur) => ({
    ph: "X",
    cat: "kernel",
    name,
    pid: 0,
    tid: 7,
    ts: ORIGIN_US + start,
    dur,
    args: { device: 0, stream: 7 },
  });
  const traceEvents = [kernel(HOSTILE, 100 * rank, 30), kernel("second", 100 * rank + 41, 9)];
  return JSON.stringify({ schemaVersion: 1, distributedInfo: { rank, world_size: 2 }, traceEvents });
}

const RANKS = [0, 1].map((rank) => join(scratch, `serve-rank${rank}.json`));
for (const [rank, path] of RANKS.entries()) writeFileSync(path, traceOf(rank));

const cells = (page, column) => page.locator(`[data-table=rows] td[data-column=${column}]`);

async function run(page, sql) {
  await page.getByRole("textbox", { name: "SQL" }).fill(sql);
  await page.keyboard.press("Control+Enter");
}

browserTest("the console runs, sorts, links and saves a query, and its URL repeats it", async (page) => {
  const sql = "SELECT name, process, start_ns, duration_ns FROM kernels ORDER BY start_ns";
  await page.goto(`${await serve(...RANKS)}#/sql`);
  await run(page, sql);
  await page.getByText("4 rows in").waitFor();
  assert.deepEqual(await cells(page, "name").allTextContents(), [HOSTILE, "second", HOSTILE, "second"]);
  assert.equal(await cells(page, "duration_ns").first().textContent(), "30.0 µs");

  await page.getByRole("button", { name: "start_ns" }).click();
  await page.waitForURL(/rows\.sort/);
  await page.reload();
  assert.equal(await cells(page, "start_ns").first().textContent(), "1700000000000141000");
  const link = page.getByRole("link", { name: "Show in the timeline" }).first();
  assert.equal(await link.getAttribute("href"), "#/timeline?process=1&from=141000&to=150000");

  const [saved] = await Promise.all([page.waitForEvent("download"), page.getByText("Download CSV").click()]);
  assert.equal(
    readFileSync(await saved.path(), "utf8"),
    await gputap("query", ...RANKS, sql, "--format=csv"),
  );
});

browserTest("the console lists tables, shows faults and cancels", async (page) => {
  await page.goto(`${await serve(TRAINING)}#/sql`);
  await page.getByText("One run of a kernel.").click();
  await page.getByRole("button", { name: "grid_x" }).click();
  assert.equal(await page.getByRole("textbox", { name: "SQL" }).inputValue(), "grid_x");
  await run(page, "SELECT count(*) FROM range(1000000000000) WHERE hash(range) = 1");
  await page.getByRole("button", { name: "Cancel" }).waitFor();
  await page.keyboard.press("Escape");
  await page.getByText("The query was cancelled.").waitFor();
  await run(page, "SELECT nothing FROM kernels");
  assert.match(await page.getByRole("alert").textContent(), /LINE 1: SELECT nothing FROM kernels\n +\^/);
  // One query for all examples, as each takes a process.
  const counts = [];
  for (const example of await page.getByRole("group", { name: "Examples" }).getByRole("button").all())
    counts.push(`(SELECT count(*) FROM (${await example.getAttribute("title")}))`);
  await run(page, `SELECT ${counts}`);
  await page.getByText("1 row in").waitFor();
});

browserTest("dropped traces open, and a chosen file that is none is refused by name", async (page) => {
  await page.goto(await serve(...RANKS));
  const notes = {
    name: `${HOSTILE.replace("/", "")}.txt`,
    mimeType: "text/plain",
    buffer: Buffer.from("notes"),
  };
  await page.locator("input[type=file]").setInputFiles(notes);
  await page.getByRole("alert").getByText(`cannot read ${notes.name}: `).waitFor();

  // The second takes two pieces.
  const dataTransfer = await page.evaluateHandle(
    ([packed, plain]) => {
      const held = new DataTransfer();
      held.items.add(new File([new Uint8Array(packed)], "zero.json.gz"));
      held.items.add(new File([plain.slice(0, -1), " ".repeat(3 << 20), "}"], "one.json"));
      return held;
    },
    [[...gzipSync(traceOf(0))], traceOf(1)],
  );
  await page.dispatchEvent("main", "dragenter", { dataTransfer });
  await page.getByText("Drop to open").waitFor();
  await page.dispatchEvent("main", "drop", { dataTransfer });
  await page.getByText("Opened 2 files, with 2 warnings").waitFor();
  await page.getByText("one.json: 2 kernels have no launch call").waitFor();
  await page.waitForFunction(() => document.title.startsWith("zero.json.gz and 1 more"));
});

browserTest(
  "an exported file shows its views with no network, and says what needs the server",
  async (page) => {
    const file = join(scratch, "serve-report.html");
    await gputap("export", ...RANKS, "--format", "html", "-o", file);
    const show = (view) => page.goto(`${pathToFileURL(file)}#/${view}`);
    for (const view of ["cluster", "steps?process=1", "process?process=1"]) {
      await show(view);
      await page.locator("main .card, main .state.empty").first().waitFor();
      await page.locator(".state.loading").first().waitFor({ state: "detached" });
      assert.deepEqual(await page.locator(".state.failed").allTextContents(), []);
    }
    await page.getByText("<img src=x onerror=alert(1)>").first().waitFor();
    assert.equal(await page.locator("img").count(), 0);
    await show("sql");
    await page.getByText("This part is not in the exported file").waitFor();
  },
  { offline: true },
);
