import type { Loaded } from "../api";
import {
  Await,
  Card,
  Columns,
  counted,
  formatBytes,
  formatDuration,
  formatFlopRate,
  formatPercent,
  gpuParts,
  HeadlineCard,
  labelOf,
  ShareBar,
  Stat,
  Stats,
  stepsLink,
} from "../ui";
import { Footnote, overDevices, sum, Why } from "./columns";
import { Devices } from "./Devices";
import { causeParts, NO_GPU_WORK } from "./Idle";
import { describeTensorShare } from "./KernelFamilies";
import type { Phases } from "./replies";
import type { Report } from "./report";
import { type TabProps, useReply } from "./subject";
import { More, TopAnnotations, Tops } from "./Tops";

/** Only those that are known. */
function Figures({ report, phases }: { report: Report; phases?: Phases }) {
  const { gpu_time, arithmetic, cpu_time, kernel_totals, memory, cards } = report;
  const metric = (name: string) => report.metrics.find((one) => one.name === name);
  const [cpu, resident] = [metric("process.cpu_percent"), metric("process.rss_bytes")];
  const cores = cpu_time?.span_ns
    ? cpu_time.on_cpu_ns / cpu_time.span_ns
    : cpu?.mean == null
      ? null
      : cpu.mean / 100;
  const capacity = sum(cards, (card) => card.memory_total_bytes);
  const stats = [
    gpu_time.span_ns > 0 && (
      <Stat
        label="GPU busy"
        value={formatPercent(gpu_time.busy_ns, gpu_time.span_ns)}
        note={`${formatDuration(gpu_time.busy_ns)} of ${formatDuration(gpu_time.span_ns)}${overDevices(report)}`}
      />
    ),
    phases?.steps && (
      <Stat
        label="Median step"
        value={formatDuration(phases.median_ns)}
        note={`of ${counted(phases.steps, phases.inferred ? "inferred step" : "whole step")}`}
      />
    ),
    kernel_totals.count > 0 && (
      <Stat
        label="Kernel time"
        value={formatDuration(kernel_totals.total_ns)}
        note={counted(kernel_totals.count, "launch", "launches")}
      />
    ),
    kernel_totals.tensor_core_share !== null && (
      <Stat label="Tensor cores" value={describeTensorShare(kernel_totals)} note="of kernel time" />
    ),
    arithmetic?.flops_per_second && (
      <Stat
        label="Matrix operators"
        value={formatFlopRate(arithmetic.flops_per_second)}
        note={arithmetic.peak_share ? `${formatPercent(arithmetic.peak_share)} of peak` : "while they run"}
      />
    ),
    memory.process_bytes !== null && (
      <Stat
        label="GPU memory"
        value={formatBytes(memory.process_bytes)}
        note={capacity > 0 && `of ${formatBytes(capacity)}, at the end`}
      />
    ),
    cores !== null && (
      <Stat
        label="CPU"
        value={`${cores.toFixed(2)} cores`}
        note={cpu_time ? `in ${counted(cpu_time.threads, "thread")}` : "on average"}
      />
    ),
    resident && <Stat label="Host memory" value={formatBytes(resident.max)} note="resident, at most" />,
  ].filter(Boolean);
  return (
    stats.length > 0 && (
      <section class="card" aria-label="Figures">
        <Stats>{stats}</Stats>
      </section>
    )
  );
}

function GpuShares({ subject }: TabProps) {
  const { gpu_time, gpu_events, idle_by_cause } = subject.report;
  if (!gpu_events.all)
    return (
      <Card title="GPU time">
        <Why text={subject.whyEmpty("kernels", NO_GPU_WORK)} />
      </Card>
    );
  return (
    <Card
      title="GPU time"
      note={`from the first GPU event to the last${overDevices(subject.report)}`}
      actions={<More subject={subject} tab="idle" text="Idle time" />}
    >
      <ShareBar legend parts={gpuParts(gpu_time)} />
      {gpu_time.overlap_ns > 0 && (
        <Footnote>
          Another {formatDuration(gpu_time.overlap_ns)} of communication ran beside compute, and counts as
          compute.
        </Footnote>
      )}
      {gpu_time.idle_ns > 0 && (
        <section class="pane">
          <h3>Why it was idle</h3>
          <ShareBar legend parts={causeParts(idle_by_cause)} />
        </section>
      )}
    </Card>
  );
}

function PhaseBars({ subject, sums: { steps, total_ns, phases } }: TabProps & { sums: Phases }) {
  if (!steps)
    return (
      <Why
        text={
          subject.report.origin
            ? "The trace marks no steps, and none could be inferred."
            : subject.whyEmpty("steps", "No step ended during the capture.")
        }
      />
    );
  if (!phases.length) return <Why text="Nothing marks the phases within these steps." />;
  const parts = (key: "host_ns" | "gpu_ns") =>
    phases.map((phase) => ({ name: phase.name, label: labelOf(phase.name), value: phase[key] ?? 0 }));
  const other = { name: "other", label: "Other", value: total_ns - sum(phases, (phase) => phase.host_ns) };
  const launched = parts("gpu_ns").filter(({ value }) => value > 0);
  const mean = (ns: number) => formatDuration(Math.floor(ns / steps));
  return (
    <>
      <ShareBar legend parts={[...parts("host_ns"), other]} format={mean} />
      {launched.length > 0 && (
        <section class="pane">
          <h3>GPU work that they launched</h3>
          <ShareBar legend parts={launched} format={mean} />
        </section>
      )}
    </>
  );
}

function StepShares({ subject, loaded }: TabProps & { loaded: Loaded<Phases> }) {
  if (loaded.data?.phases.length === 0 && subject.report.top_annotations.length)
    return <TopAnnotations subject={subject} />;
  return (
    <Card
      title="Phases of a step"
      note="means, on the host"
      actions={<a href={stepsLink(subject.entry.index)}>Steps →</a>}
    >
      <Await loaded={loaded}>{(sums) => <PhaseBars subject={subject} sums={sums} />}</Await>
    </Card>
  );
}

export function Summary({ subject }: TabProps) {
  const phases = useReply<Phases>(subject, "phases");
  return (
    <>
      <HeadlineCard path={subject.path("headline")} />
      <Figures report={subject.report} phases={phases.data} />
      <Columns>
        <GpuShares subject={subject} />
        <StepShares subject={subject} loaded={phases} />
      </Columns>
      <Tops subject={subject} />
      <Devices subject={subject} />
    </>
  );
}
