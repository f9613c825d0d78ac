// What the benchmarks in Chromium share.

import { readdirSync, readFileSync } from "node:fs";

const PLACES = 50;
const NARROWEST_NS = 10_000;

/** At each place: a jump to a width that is even on a log scale, a pan by a whole view, a zoom in and one out. */
export function* views(endNs) {
  let seed = 1;
  const random = () => {
    seed = (seed * 48271) % 2147483647;
    return seed / 2147483647;
  };
  for (let place = 0; place < PLACES; place++) {
    const width = NARROWEST_NS * (endNs / 4 / NARROWEST_NS) ** random();
    const from = width + random() * (endNs - 4 * width);
    yield [from, from + width];
    yield [from + width, from + 2 * width];
    yield [from + 1.375 * width, from + 1.625 * width];
    yield [from - width, from + 3 * width];
  }
}

export function serverPeakBytes() {
  const read = (path) => readFileSync(`/proc/${path}`, "utf8");
  const children = readdirSync("/proc/self/task").flatMap((task) =>
    read(`self/task/${task}/children`).split(" "),
  );
  const server = children.find((pid) => pid && read(`${pid}/cmdline`).includes("\0view\0"));
  return Number(/VmHWM:\s*(\d+)/.exec(read(`${server}/status`))[1]) * 1024;
}

export async function heapBytes(devtools) {
  const { usedSize, backingStorageSize } = await devtools.send("Runtime.getHeapUsage");
  return usedSize + backingStorageSize;
}
