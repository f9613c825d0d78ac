import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { browserTest, fixture, gputap, ROOT, report, scratch, serve, trace } from "./harness.mjs";
import { assertShows, card, rowsOf, stat } from "./shown.mjs";

const HOSTILE = '<img src=x onerror="alert(1)">';
const drawn = (page) => page.locator('.memory-chart[data-state="complete"] canvas');
const params = (page) =>
  page.evaluate(() => Object.fromEntries(new URLSearchParams(location.hash.split("?")[1])));
const fact = (page, label) => page.locator(`.memory-details dt:text-is("${label}") + dd`);
const told = (page) => page.locator(".memory-instant h2");
const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
const bytesIn = (text) => /[\d.]+ [KMG]?i?B/.exec(text)[0];

function seeded(...options) {
  const path = join(scratch, `${options.join("-")}.pickle`);
  execFileSync("python3", [join(ROOT, "tests/web/snapshots.py"), path, "20000", ...options]);
  return path;
}

async function assertLines(page, expected) {
  const rows = await rowsOf(page, "lines");
  assert.ok(rows.length >= Math.min(expected.length, 5));
  for (const [at, { bytes }] of expected.slice(0, 5).entries())
    assertShows(rows[at].bytes, bytes, `line ${at}`);
}

async function assertAccount(page, heap) {
  assertShows(await stat(page, "Peak"), heap.peak_allocated_bytes);
  assertShows(await stat(page, "Allocated at the end"), heap.allocated_bytes);
  assertShows(await stat(page, "Reserved at the end"), heap.reserved_bytes);
  const cached = await card(page, "Account").locator("li", { hasText: "Cached but free" }).textContent();
  assertShows(bytesIn(cached), heap.account.cached.bytes);
}

/** The part of the plot's height that the bands fill at the flag of the peak, which is the highest they reach. */
const filledPart = (page) =>
  drawn(page).evaluate((canvas) => {
    const { data, width } = canvas.getContext("2d").getImageData(0, 22, canvas.width, 380);
    const isColoured = (at) =>
      Math.max(...data.subarray(at, at + 3)) - Math.min(...data.subarray(at, at + 3)) > 30;
    for (let row = 0; row < 380; row++)
      for (let x = 80, count = 0; x < width; x++)
        if (isColoured(4 * (row * width + x)) && ++count > 1) return 1 - row / 380;
  });

browserTest("a real snapshot opens on its memory, with the report's numbers in every part", async (page) => {
  const input = trace("torch_memory_training.pickle");
  const [heap] = (await report(input)).processes[0].memory.devices;
  await page.goto(await serve(input));
  await assertAccount(page, heap);
  await assertLines(page, heap.peak.lines);
  assertShows(bytesIn(await told(page).textContent()), heap.peak.live_bytes);
  const top = (heap.peak_reserved_bytes * 17) / 16;
  assert.ok(Math.abs((await filledPart(page)) - heap.peak.live_bytes / top) < 0.02);

  await press(page, "Flame graph");
  assertShows(bytesIn(await page.locator(".flame-chosen .muted").textContent()), heap.peak.live_bytes);
  await press(page, "End");
  await told(page).getByText("at the end").waitFor();
  await press(page, "Segments");
  assertShows(await stat(page, "Segments"), heap.segments);
  assertShows(await stat(page, "Largest gap"), heap.end.largest_free_bytes);
  assertShows(await stat(page, "In gaps between blocks"), heap.end.split_free_bytes);
  await press(page, "Difference");
  assertShows(bytesIn(await told(page).textContent()), heap.end.live_bytes - heap.baseline_bytes);

  // Its blocks are less than a pixel high, so this band is merged.
  await drawn(page).click({ position: { x: 300, y: 380 } });
  assert.equal(await fact(page, "Allocated").textContent(), "before the recording");
});

browserTest(
  "a block of a Kineto trace has its stack, and leads to its moment in the timeline",
  async (page) => {
    const input = trace("tracelens_h100_qwen.json.gz");
    const [heap] = (await report(input)).processes[0].memory.devices;
    await page.goto(`${await serve(input)}#/memory?tab=segments`);
    await assertAccount(page, heap);
    await card(page, "Live memory").getByText("No segment is known").waitFor();
    await card(page, "Findings").getByText("fragmentation cannot be measured").waitFor();
    await card(page, "Live memory").getByRole("button", { name: "Lines" }).click();
    const [, line] = await rowsOf(page, "lines");
    assert.ok(Number(line.link.from) > 0);
    await drawn(page).press("ArrowUp");
    await page.locator(".memory-stack").getByText("modeling_qwen2.py").first().waitFor();
    const shown = await fact(page, "Allocated").textContent();
    await fact(page, "Allocated").getByRole("link").click();
    await page.locator('[data-timeline][data-state="complete"]').waitFor();
    await page.waitForURL(/marks=/);
    assertShows(shown.split(",")[0].trim(), Number((await params(page)).marks));
    await page.goBack();
    assert.equal(await fact(page, "Allocated").textContent(), shown);
  },
);

browserTest(
  "a failed request comes first, a name stays text, and the URL keeps a zoom and a difference",
  async (page) => {
    const input = seeded("failing");
    const { findings, processes } = await report(input);
    const bands = page.waitForResponse(/memory\/bands/);
    await page.goto(await serve(input));
    // At the end the leak lies among the top weights, and is much less than a pixel high.
    const { live, top_bytes } = await (await bands).json();
    await page.locator(".finding").first().waitFor();
    const box = await drawn(page).boundingBox();
    const topY = 22 + 380 - Math.round((380 * live.at(-1)) / top_bytes);
    const tips = [];
    for (const below of [4, 5, 6, 7]) {
      await drawn(page).hover({ position: { x: box.width - 3, y: topY + below - 0.5 } });
      tips.push(await page.getByRole("tooltip").textContent());
    }
    assert.ok(
      tips.some((text) => text.includes(HOSTILE)),
      tips.join("\n"),
    );
    assert.equal(await fact(page, "Asked").textContent(), "3.00 GiB");
    assert.deepEqual(
      await page.locator(".finding h2").allTextContents(),
      findings.map(({ title }) => title),
    );
    await page.locator('[data-table="lines"]').getByText(HOSTILE).click();
    await page.locator(".pane h3").getByText(HOSTILE).waitFor();
    await page.locator('[data-table="blocks"] [data-row="0"]').click();
    await page.locator(".memory-stack").getByText(HOSTILE).waitFor();
    assert.equal(await fact(page, "Freed").textContent(), "not within the recording");
    await press(page, "Flame graph");
    await page.getByLabel("Search frames").fill("onerror");
    await page.getByLabel("Search frames").press("Enter");
    await page.locator(".flame").getByText(HOSTILE).waitFor();
    assert.equal(await page.locator("img").count(), 0);

    await drawn(page).hover({ position: { x: 400, y: 200 } });
    await page.mouse.wheel(0, -200);
    await page.waitForURL(/from=/);
    const { x, y } = await drawn(page).boundingBox();
    await page.keyboard.down("Shift");
    await page.mouse.down();
    await page.mouse.move(x + 800, y + 200);
    await page.mouse.up();
    await page.keyboard.up("Shift");
    await page.waitForURL(/until=/);
    await told(page)
      .getByText(/from \d.* to \d/)
      .waitFor();
    await page.locator('[data-table="changes"]').waitFor();
    const before = await params(page);
    assert.ok(Number(before.since) > 0 && Number(before.since) < Number(before.until));
    await page.reload();
    await page.getByRole("button", { name: "Show all" }).waitFor();
    await page.getByLabel("Search Lines").fill("onerror");
    assert.match((await rowsOf(page, "changes"))[0].change, /^\+/);

    await page.getByLabel("Device").selectOption("1");
    await page.waitForURL(/heap=1/);
    await assertAccount(page, processes[0].memory.devices[1]);
  },
  // High enough that nothing scrolls, which would hide a tooltip.
  { viewport: { width: 1440, height: 2000 } },
);

browserTest(
  "without times the axis is the order, the keys walk it, and an exported file has the summary",
  async (page) => {
    const input = seeded("untimed");
    const [heap] = (await report(input)).processes[0].memory.devices;
    await page.goto(await serve(input));
    await card(page, "Active memory").getByText("The data has no times").waitFor();
    await drawn(page).press("Home");
    await drawn(page).press("Shift+ArrowRight");
    await told(page)
      .getByText(/at event 1$/)
      .waitFor();
    assert.equal(await page.getByText("Show in the timeline").count(), 0);
    await page.keyboard.press("m");
    await told(page).getByText("at the peak").waitFor();

    const file = join(scratch, "memory.html");
    await gputap("export", input, "--format", "html", "-o", file);
    await page.goto(`file://${file}`);
    await assertAccount(page, heap);
    await assertLines(page, heap.peak.lines);
    await press(page, "What changes");
    await drawn(page).waitFor();
    for (const [tab, part] of [
      ["Flame graph", ".flame"],
      ["Segments", ".memory-map"],
      ["Difference", '[data-table="changes"]'],
      ["Stacks that grew", ".flame"],
    ]) {
      await press(page, tab);
      await page.locator(part).waitFor();
    }
  },
);

browserTest("the view says why it is empty, and when it fails", async (page) => {
  await page.goto(`${await serve(fixture("format-1-h100-train"))}#/memory`);
  await card(page, "Memory").getByText("no events of GPU memory").waitFor();
  await page.route("**/memory/bands?*", (asked) => asked.abort());
  await page.goto(await serve(trace("torch_memory_training.pickle")));
  await card(page, "Active memory").getByText("The server does not answer").waitFor();
});
