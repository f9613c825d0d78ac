// The replies of processes/{process}/steps and steps/compare.

import type { GpuTime, Nullable, Step as ReportStep } from "../api";
import type { Amount, Difference, RecordedKind, Sides } from "../compare/work";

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

interface Differences {
  row_count: number;
  sum: Sides<Amount & { gpu_events: number | null }>;
  rows: Difference[];
}

export interface Comparison extends Sides<Step> {
  differences: Record<RecordedKind, Differences>;
}
