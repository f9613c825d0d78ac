// One browser, and a server for each input, for all of web/tests/*.test.mjs.

import assert from "node:assert/strict";
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { chromium } from "playwright-core";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const GPUTAP = resolve(ROOT, process.env.GPUTAP_BUILD ?? "build/test", "gputap");
const SHARED = process.env.GPUTAP_SHARED ?? join(ROOT, "../shared");
// Only a broken run waits this long.
export const PATIENCE_MS = 60_000;

export const scratch = mkdtempSync(join(tmpdir(), "gputap-web-"));
export const fixture = (name) => join(ROOT, "tests/fixtures", name);

/** What a test needs and this machine lacks. It skips the test. */
export class Missing extends Error {}

/** A file of the corpus of third-party traces. Without it the test is skipped. */
export function trace(name) {
  const path = join(SHARED, "traces/files", name);
  if (!existsSync(path)) throw new Missing(`the trace corpus is not at ${SHARED}; GPUTAP_SHARED names it`);
  return path;
}

/** A path under .deps. Without it the test is skipped. */
export function dependency(name) {
  const path = join(ROOT, ".deps", name);
  if (!existsSync(path)) throw new Missing(`.deps/${name} is missing; scripts/setup.sh test installs it`);
  return path;
}

/** Runs gputap to its end, and gives its standard output. */
export async function gputap(...words) {
  return (await promisify(execFile)(GPUTAP, words, { maxBuffer: 1 << 30 })).stdout;
}

function remembered(make) {
  const made = new Map();
  return (...words) => {
    const key = JSON.stringify(words);
    if (!made.has(key)) made.set(key, make(...words));
    return made.get(key);
  };
}

export const report = remembered(async (...inputs) =>
  JSON.parse(await gputap("report", "--json", ...inputs)),
);

const servers = [];

function endServers() {
  for (const server of servers) server.kill();
}

// Also when node itself fails.
process.on("exit", endServers);

/** The URL of a server of these inputs, which tests share. The profile's id is "0". */
export const serve = remembered(async (...inputs) => {
  const server = spawn(GPUTAP, ["view", "--no-browser", ...inputs], { stdio: ["ignore", "pipe", "pipe"] });
  servers.push(server);
  let said = "";
  server.stderr.on("data", (text) => (said += text));
  for await (const line of createInterface(server.stdout)) return line;
  await once(server, "close");
  throw new Error(`gputap view printed no URL: ${said}`);
});

let browser;

export function launch() {
  browser ??= chromium.launch({
    executablePath:
      process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"]).toString().trim(),
    args: ["--disable-gpu", "--disable-quic"],
  });
  return browser;
}

/** A test with a fresh page. It fails if the page throws, breaks its policy, opens a dialog or asks another host. */
export function browserTest(name, body, contextOptions = {}) {
  test(name, async (t) => {
    const context = await (await launch()).newContext({
      viewport: { width: 1440, height: 900 },
      ...contextOptions,
    });
    context.setDefaultTimeout(PATIENCE_MS);
    const page = await context.newPage();
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("console", (said) => /Content Security Policy/.test(said.text()) && faults.push(said.text()));
    page.on("dialog", (dialog) => faults.push(`a dialog: ${dialog.message()}`) && dialog.dismiss());
    page.on(
      "request",
      (asked) => /^https?:\/\/127\.0\.0\.1:|^(file|blob):/.test(asked.url()) || faults.push(asked.url()),
    );
    try {
      await body(page);
    } catch (error) {
      if (!(error instanceof Missing))
        throw faults.length ? new Error(faults.join("\n"), { cause: error }) : error;
      t.skip(error.message);
    } finally {
      await context.close();
    }
    assert.deepEqual(faults, []);
  });
}

after(async () => {
  endServers();
  await (await browser)?.close();
  rmSync(scratch, { recursive: true });
});
