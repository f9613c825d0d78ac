// The figures of the report for one heap, and the account of its device.

import type { ComponentChildren } from "preact";
import type { Frame } from "../api";
import { Footnote } from "../process/columns";
import {
  Card,
  counted,
  formatBytes,
  formatCount,
  formatPercent,
  type Known,
  ShareBar,
  Stat,
  Stats,
} from "../ui";
import { signed } from "./Holders";

interface Moment {
  step: number | null;
  blocks: number;
  live_bytes: Known;
  free_bytes: Known;
  largest_free_bytes: Known;
}

/** One of `memory.devices` in a process's report. */
export interface HeapReport {
  device: number;
  space: string;
  reserved_bytes: Known;
  allocated_bytes: Known;
  peak_allocated_bytes: Known;
  process_bytes: Known;
  ooms: number;
  retries: Known;
  account: Record<keyof typeof PARTS, { bytes: number | null; reason: string | null }>;
  trace_peak_bytes: number;
  failures: { kind: string; request_bytes: number; source: Frame | null }[];
  peak: Moment;
  end: Moment;
  growth: { steps: number; bytes_per_step: number } | null;
}

const PARTS = {
  live: ["compute", "Live tensors"],
  cached: ["launch", "Cached but free"],
  outside_pytorch: ["comm", "Outside PyTorch"],
  context_or_unknown: ["idle", "Context or unknown"],
};

function Parts({ report: { account, process_bytes, space, end } }: { report: HeapReport }) {
  const all = Object.entries(PARTS).map(([key, [name, label]]) => ({
    name,
    label,
    ...account[key as keyof typeof PARTS],
  }));
  const known = all.flatMap((part) => (part.bytes === null ? [] : { ...part, value: part.bytes }));
  const [asked, taken] = [end.live_bytes, account.outside_pytorch.bytes].map(formatBytes);
  const notes = [
    space === "driver" &&
      account.outside_pytorch.bytes !== null &&
      asked !== taken &&
      `The chart counts the ${asked} that was asked for, which the driver rounds up to ${taken}.`,
    process_bytes != null && `The driver counts ${formatBytes(process_bytes)} for this process at the end.`,
    ...[...new Set(all.map(({ reason }) => reason))].map((reason) => {
      const labels = all.flatMap((part) => (part.reason === reason ? `“${part.label}”` : []));
      return reason && `${labels.join(" and ")} ${labels.length > 1 ? "are" : "is"} not known: ${reason}.`;
    }),
  ];
  return (
    <>
      {known.some(({ value }) => value) && <ShareBar parts={known} legend format={formatBytes} />}
      <Footnote>{notes.filter(Boolean).join(" ")}</Footnote>
    </>
  );
}

export function Account({
  report,
  note,
  actions,
}: {
  report: HeapReport;
  note: string;
  actions: ComponentChildren;
}) {
  const { peak, end, growth, reserved_bytes, ooms, retries } = report;
  const isWhole = report.peak_allocated_bytes != null;
  const [allocated, requested] = [report.allocated_bytes, end.live_bytes].map(formatBytes);
  return (
    <Card title="Account" note={note} actions={actions}>
      <Stats>
        <Stat
          label={isWhole ? "Peak" : "Peak above the start"}
          value={formatBytes(report.peak_allocated_bytes ?? report.trace_peak_bytes)}
          note={counted(peak.blocks, "block") + (peak.step === null ? "" : `, in step ${peak.step}`)}
        />
        {isWhole && (
          <Stat
            label="Allocated at the end"
            value={allocated}
            note={
              counted(end.blocks, "block") + (requested === allocated ? "" : `, ${requested} as requested`)
            }
          />
        )}
        {Boolean(reserved_bytes) && (
          <Stat
            label="Reserved at the end"
            value={formatBytes(reserved_bytes)}
            note={`${formatPercent(end.free_bytes, reserved_bytes)} of it is free`}
          />
        )}
        {end.largest_free_bytes != null && (
          <Stat
            label="Largest free block"
            value={formatBytes(end.largest_free_bytes)}
            note={`of ${formatBytes(end.free_bytes)} free`}
          />
        )}
        {growth && (
          <Stat
            label="Growth per step"
            value={signed(formatBytes)(growth.bytes_per_step)}
            note={`over ${counted(growth.steps, "step")}`}
          />
        )}
        <Stat
          label="Out of memory"
          value={<span class={ooms ? "alert" : undefined}>{formatCount(ooms)}</span>}
          note={retries != null && counted(retries, "retry", "retries")}
        />
      </Stats>
      {report.space !== "pinned" && <Parts report={report} />}
    </Card>
  );
}
