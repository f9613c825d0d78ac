import { WorkTable } from "../compare/WorkTable";
import { type Difference, type Measure, type RecordedKind, searchFor, type WorkKind } from "../compare/work";
import { counted, formatDuration, timelineLink } from "../ui";
import type { Comparison } from "./api";

const SIDES = ["step", "against"] as const;

export function Differences({ process, comparison }: { process: number; comparison: Comparison }) {
  function link(kind: WorkKind, row: Difference) {
    const { start_ns, duration_ns } =
      row.step.count || row.step.self_ns || !row.against.count ? comparison.step : comparison.against;
    return timelineLink({ process, from: start_ns, to: start_ns + duration_ns, ...searchFor(kind, row) });
  }
  function sums(kind: WorkKind, measure: Measure) {
    const { sum } = comparison.differences[kind as RecordedKind];
    const totals = SIDES.map((side) => {
      const hasEvents = measure === "gpu_ns" && comparison[side].gpu_time;
      const events = hasEvents ? ` (${counted(sum[side].gpu_events ?? 0, "event")})` : "";
      return `${formatDuration(sum[side][measure])}${events} in step ${comparison[side].index}`;
    });
    return measure === "total_ns" ? "" : `In all, ${totals.join(" and ")}. `;
  }
  return (
    <WorkTable
      work={comparison.differences}
      change={comparison.step.duration_ns - comparison.against.duration_ns}
      sides={SIDES.map((side) => ({
        side,
        title: `Step ${comparison[side].index}`,
        short: `${comparison[side].index}`,
      }))}
      link={link}
      sums={sums}
    />
  );
}
