// Work by name on two sides, which the comparison of steps has too.

import type { GpuClass, Nullable } from "../api";
import { formatDuration, type Known } from "../ui";

export type Measure = "gpu_ns" | "self_ns" | "total_ns";
export type Amount = Nullable<Record<"count" | Measure, number>>;

/** A change is `step` less `against`. */
export interface Sides<Side> {
  step: Side;
  against: Side;
}

export interface Judged {
  noise_ns: number | null;
  verdict: "unknown" | "within_noise" | "beyond_noise";
}

export interface WorkName {
  name: string | null;
  file: string | null;
  line: number | null;
  class: GpuClass | null;
}

export interface Difference extends WorkName, Sides<Amount> {
  judged?: Partial<Record<Measure, Judged | null>>;
}

export type RecordedKind =
  "kernels" | "operators" | "annotations" | "cuda_calls" | "python_calls" | "python_samples";
export type WorkKind = RecordedKind | "stages" | "kernel_families" | "operator_families";

export const formatChange = (ns: Known) =>
  ns === 0 ? "0" : (ns != null && ns > 0 ? "+" : "") + formatDuration(ns);

/** What finds its events in the timeline. A traced call's event is named "file(line): function". */
export function searchFor(kind: WorkKind, { name, line }: WorkName) {
  const isCall = kind === "python_calls";
  return { search: isCall && line ? `(${line}): ${name}` : name, exact: !isCall && name !== null };
}
