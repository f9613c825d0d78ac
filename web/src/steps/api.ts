// The replies of processes/{process}/steps and steps/compare.

import type { GpuClass, GpuTime, Nullable, Step as ReportStep } from "../api";

export type Step = Omit<ReportStep, "gpu_time" | "gpu_events"> &
  Nullable<{ gpu_time: GpuTime; gpu_events: number }>;

export interface StepFigures {
  count: number;
  inferred: boolean;
  truncated: boolean;
  comparable: number;
  min_ns: number | null;
  median_ns: number | null;
  max_ns: number | null;
  outliers: number;
  outlier_above_ns: number | null;
  excess_ns: number;
  slowest: Pick<Step, "index" | "start_ns" | "duration_ns"> | null;
}

/** Neighbouring steps, and the slowest of them. */
export interface StepColumn {
  first: number;
  count: number;
  total_ns: number;
  outliers: number;
  partial: number;
  min_loss: number | null;
  max_loss: number | null;
  losses_not_finite: number;
  step: Step;
}

export interface StepColumns extends StepFigures {
  reason: string | null;
  columns: StepColumn[];
}

export type Amount = Nullable<Record<"count" | "self_ns" | "total_ns" | "gpu_events" | "gpu_ns", number>>;

export interface Sides<Side> {
  step: Side;
  against: Side;
}

export interface Difference extends Sides<Amount> {
  name: string | null;
  file: string | null;
  line: number | null;
  class: GpuClass | null;
}

export interface Differences {
  row_count: number;
  sum: Sides<Amount>;
  rows: Difference[];
}

export type WorkKind =
  "kernels" | "operators" | "annotations" | "cuda_calls" | "python_calls" | "python_samples";

export interface Comparison extends Sides<Step> {
  differences: Record<WorkKind, Differences>;
}
