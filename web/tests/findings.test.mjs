import assert from "node:assert/strict";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { browserTest, gputap, report, scratch, serve } from "./harness.mjs";
import { recordJob } from "./live.mjs";
import { assertShows, overflowing } from "./shown.mjs";

let recorded;

function saving() {
  recorded ??= recordJob(
    "saving",
    ["tests/findings/saving_job.py"],
    ["--steps", "17", "--step-at", "__main__:step"],
  );
  return recorded;
}

async function assertLeads(page, folder) {
  const [finding] = (await report(folder)).findings;
  const shown = page.locator(".finding").first();
  assert.equal(await shown.locator("h2").textContent(), finding.title);
  assertShows(await shown.locator(".gain b").textContent(), finding.cost_share);
  assert.deepEqual(await shown.locator("pre > *").allTextContents(), finding.excerpt.lines);
  assert.match(await shown.locator("mark").textContent(), /# saves$/);
  return finding;
}

browserTest("a finding shows its source, and its link opens the timeline at the slow step", async (page) => {
  const folder = await saving();
  await page.goto(await serve(folder));
  const { link } = (await assertLeads(page, folder)).evidence[0];
  await page.locator(".finding").first().getByRole("link", { name: "Show" }).first().click();
  await page.waitForURL(/#\/timeline.*at=/);
  const params = new URLSearchParams(page.url().split("?").at(-1));
  const { start_ns } = (await report(folder)).processes[0];
  assert.ok(Math.abs(params.get("from") - (link.start_ns - start_ns)) < 1e6, page.url());
  assert.ok(Math.abs(params.get("to") - (link.end_ns - start_ns)) < 1e6, page.url());
});

browserTest(
  "an exported page has the finding, which fits a phone, and no link to a timeline",
  async (page) => {
    const folder = await saving();
    const file = join(scratch, "findings.html");
    await gputap("export", folder, "--format", "html", "-o", file);
    await page.goto(pathToFileURL(file).href);
    await assertLeads(page, folder);
    assert.equal(await page.locator(".finding a").count(), 0);
    assert.deepEqual(await overflowing(page, ".finding, .headline"), []);
  },
  { viewport: { width: 390, height: 800 } },
);
