// One live capture of a PyTorch job on the CPU, with every source, for all browser tests.

import { spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { gputap, ROOT, scratch } from "./harness.mjs";

export const LIVE_STEPS = 8;

async function record() {
  const job = spawn(
    join(ROOT, ".deps/torch/bin/python"),
    [
      join(ROOT, "tests/sources/layered_job.py"),
      join(ROOT, ".deps/nvtx12/targets/x86_64-linux/lib/libnvToolsExt.so.1"),
    ],
    { stdio: ["ignore", "pipe", "inherit"], env: { ...process.env, OMP_NUM_THREADS: "1" } },
  );
  try {
    await new Promise((ready, failed) => {
      createInterface(job.stdout).once("line", ready);
      job.once("error", failed).once("exit", () => failed(new Error("the job ended before it was ready")));
    });
    const folder = join(scratch, "live");
    await gputap("record", "-p", `${job.pid}`, "--preset", "full", "--steps", `${LIVE_STEPS}`, "-o", folder);
    return folder;
  } finally {
    job.kill("SIGKILL");
  }
}

let capture;

/** The profile's folder. Without root, some of its sources are unavailable. */
export function liveCapture() {
  capture ??= record();
  return capture;
}
