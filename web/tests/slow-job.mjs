// The job of tests/web/slow_ranks.py, and what the tests of its pages share.

import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { ROOT, scratch } from "./harness.mjs";

export const HOSTILE = "<img src=x onerror=alert(1)>";
export const [RANKS, SLOW_RANK, SLOW_STEP] = [6, 2, 5];

export const slowJob = join(scratch, "slow-job");
mkdirSync(slowJob);
execFileSync("python3", ["-B", join(ROOT, "tests/web/slow_ranks.py"), slowJob, `${RANKS}`], {
  env: { ...process.env, PYTHONPATH: join(ROOT, "tests") },
});

/** The keys of the URL, once it matches. */
export async function paramsAt(page, pattern) {
  await page.waitForFunction((source) => new RegExp(source).test(location.hash), pattern.source);
  return Object.fromEntries(new URLSearchParams((await page.evaluate(() => location.hash)).split("?")[1]));
}
