import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { build } from "esbuild";
import { browserTest, gputap, ROOT, scratch, serve } from "./harness.mjs";
import { card, openTab, rowsOf } from "./shown.mjs";

const HOSTILE = "<img src=x onerror=alert(1)>";
const KERNELS = 3000;
// More than the picker lists at once.
const RANKS = 104;

function saveTrace(path, kernels, top = {}) {
  let ts = 1000;
  const traceEvents = kernels.map(([name, dur]) => {
    ts += dur + 1;
    return {
      ph: "X",
      cat: "kernel",
      name,
      pid: 0,
      tid: 7,
      ts: ts - dur,
      dur,
      args: { device: 0, stream: 7 },
    };
  });
  writeFileSync(path, JSON.stringify({ ...top, traceEvents }));
  return path;
}

// kernel_N takes N µs, and the hostile one is the longest.
const MANY = saveTrace(join(scratch, "kernels.json"), [
  ...Array.from({ length: KERNELS - 1 }, (_, at) => [`kernel_${at + 1}`, at + 1]),
  [HOSTILE, 4_000_000],
]);

browserTest("a table of thousands of rows sorts, searches and follows the keys", async (page) => {
  await page.goto(`${await serve(MANY)}#/process?tab=kernels`);
  const names = async () => (await rowsOf(page, "kernels")).map(({ name }) => name);
  const detailed = (name) => page.locator(".whole-name").getByText(name, { exact: true }).waitFor();
  assert.deepEqual((await names()).slice(0, 2), [HOSTILE, "kernel_2999"]);
  assert.ok((await names()).length < 50);

  await page.locator("[data-table=kernels] [data-row]").first().press("End");
  await detailed("kernel_1");
  await page.keyboard.press("ArrowUp");
  await detailed("kernel_2");
  assert.match(await page.locator(":focus").textContent(), /^kernel_2\D/);

  await page.keyboard.press("/");
  await page.keyboard.type("299 KERN");
  await page.getByText("13 of 3,000 rows").waitFor();
  await page.getByRole("button", { name: "Kernel", exact: true }).press("Enter");
  await page.waitForURL(/kernels.sort=name/);
  await page.reload();
  assert.deepEqual((await names()).slice(0, 3), ["kernel_299", "kernel_1299", "kernel_2299"]);

  await page.getByRole("searchbox").press("ArrowDown");
  await page.keyboard.press("ArrowDown");
  await detailed("kernel_1299");
  await page.keyboard.press("Enter");
  await page.waitForURL(/#\/timeline\?.*search=kernel_1299/);
  await page.goBack();
  await detailed("kernel_1299");
  await page.getByRole("searchbox").fill("absent");
  await page.getByText("No row holds “absent”.").waitFor();
});

browserTest("a kernel named as markup shows as text", async (page) => {
  await page.goto(await serve(MANY));
  await card(page, "Headline").getByText(HOSTILE).waitFor();
  for (const tab of ["Summary", "Kernels", "Flame graphs"]) {
    await openTab(page, tab);
    await page.getByText(HOSTILE, { exact: true }).first().hover();
    await page.getByRole("tooltip").getByText(HOSTILE).waitFor();
    assert.equal(await page.locator("img").count(), 0);
  }
});

browserTest(
  "the theme follows the system until it is switched, and failures are told",
  async (page) => {
    const url = await serve(MANY);
    const shows = (isDark) =>
      page.waitForFunction(
        (dark) => getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128 === dark,
        isDark,
      );
    await page.goto(`${url}#/process?process=7`);
    await page.getByText("This profile has no process number 7.").waitFor();
    await shows(true);
    await page.emulateMedia({ colorScheme: "light" });
    await shows(false);
    await page.keyboard.press("t");
    await page.reload();
    await shows(true);
    await page.goto(`${url}#/process?profile=absent`);
    await page.getByRole("alert").getByText("profile").waitFor();
  },
  { colorScheme: "dark" },
);

browserTest("the keys reach each process of a job, and are listed", async (page) => {
  const folder = join(scratch, "picked-ranks");
  mkdirSync(folder);
  for (let rank = 0; rank < RANKS; rank++)
    saveTrace(join(folder, `${rank}.json`), [["work", 10]], { distributedInfo: { rank, world_size: RANKS } });
  await page.goto(await serve(folder));
  await page.locator(".top [aria-current]", { hasText: "All processes" }).waitFor();
  const shows = (rank) => page.getByRole("heading", { name: `Rank ${rank}`, exact: true }).waitFor();

  await page.keyboard.press("p");
  await page.getByText("And 4 others.").waitFor();
  await page.keyboard.type("101");
  await page.keyboard.press("Enter");
  await shows(101);
  await page.keyboard.press("]");
  await page.keyboard.press(">");
  await shows(102);
  await card(page, "Why the GPU was idle").waitFor();

  await page.keyboard.press("?");
  await page.getByRole("dialog").getByText("Previous and next tab").waitFor();
  await page.keyboard.press("Escape");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  await page.keyboard.press("3");
  await page.waitForURL(/#\/steps\?process=102/);
});

test("durations are written as the text report writes them", async () => {
  const entryPoints = [join(ROOT, "web/src/ui/units.ts")];
  const { outputFiles } = await build({ entryPoints, write: false, format: "esm" });
  const { formatDuration, formatPercent } = await import(
    `data:text/javascript,${encodeURIComponent(outputFiles[0].text)}`
  );
  // Ties, and the last values before a digit or a unit changes.
  const durations = [7, 999, 1125, 1375, 9995, 99_950, 100_500, 101_500, 999_500, 59_499e6, 59_500e6, 3600e9];
  const path = saveTrace(
    join(scratch, "units.json"),
    durations.map((ns) => [`k${ns}`, ns / 1000]),
  );
  const rows = [...(await gputap("report", path)).matchAll(/^ +\d+ +(\S+%) +(\S+ \S+) +1 {2}k(\d+)$/gm)];
  const whole = durations.reduce((a, b) => a + b);
  assert.equal(rows.length, durations.length);
  for (const [, share, total, ns] of rows)
    assert.deepEqual([formatPercent(Number(ns), whole), formatDuration(Number(ns))], [share, total]);
});
