// Numbers as the text report writes them (src/base/units.c).

export type Known = number | null | undefined;
export const UNKNOWN = "–";

/** printf rounds an exact tie to even, where toFixed rounds it up. */
function fixed(number: number, decimals: number): string {
  const digits = number.toFixed(decimals + 40);
  const isTie = /[02468]\.?50{39}$/.test(digits);
  return isTie ? digits.slice(0, decimals ? -40 : -41) : number.toFixed(decimals);
}

/** Each unit comes with how many of it make the next. */
function scale(number: Known, units: [string, number][]): string {
  if (number == null) return UNKNOWN;
  let size = Math.abs(number);
  let at = 0;
  for (; at + 1 < units.length && size >= units[at][1] - 0.5; at++) size /= units[at][1];
  const decimals = at === 0 ? 0 : Number(size < 99.95) + Number(size < 9.995);
  return `${number < 0 ? "-" : ""}${fixed(size, decimals)} ${units[at][0]}`;
}

const series = (names: string, step: number) =>
  names.split(" ").map((name): [string, number] => [name, step]);
const DURATIONS = [...series("ns µs ms", 1000), ...series("s min h", 60)];
const BYTES = series("B KiB MiB GiB TiB", 1024);
const FLOPS = series("FLOP kFLOP MFLOP GFLOP TFLOP PFLOP EFLOP", 1000);
const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

export const formatDuration = (ns: Known) => scale(ns, DURATIONS);
export const formatBytes = (bytes: Known) => scale(bytes, BYTES);
export const formatFlop = (flop: Known) => scale(flop, FLOPS);
export const formatRate = (bytes: Known) => (bytes == null ? UNKNOWN : `${formatBytes(bytes)}/s`);
export const formatFlopRate = (flop: Known) => (flop == null ? UNKNOWN : `${formatFlop(flop)}/s`);
export const formatCount = (count: Known) => (count == null ? UNKNOWN : grouped.format(count));

export function formatPercent(part: Known, whole: Known = 1): string {
  if (part == null || whole == null || whole <= 0) return UNKNOWN;
  if (part === 0) return "0%";
  if (part === whole) return "100%";
  const percent = (100 * part) / whole;
  if (part > 0 && percent < 0.05) return "<0.1%";
  if (part < whole && percent >= 99.95) return ">99.9%";
  return `${fixed(percent, 1)}%`;
}

/** "1 kernel", "1,024 kernels". */
export const counted = (count: number, one: string, many = `${one}s`) =>
  `${formatCount(count)} ${count === 1 ? one : many}`;
