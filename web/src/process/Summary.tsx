import { useMemo } from "preact/hooks";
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
  processLink,
  ShareBar,
  Stat,
  Stats,
  shortKernelNames,
  shortOperatorName,
  stepsLink,
  Table,
} from "../ui";
import { columnsOf, Footnote, sum, Why } from "./columns";
import { Devices } from "./Devices";
import { causeParts, NO_GPU_WORK } from "./Idle";
import { describeTensorShare } from "./KernelFamilies";
import type { Phases, Report } from "./replies";
import { type TabProps, useReply } from "./subject";

const TOP_ROWS = 6;

/** Only those that are known. */
function Figures({ report, phases }: { report: Report; phases?: Phases }) {
  const { gpu_time, arithmetic, cpu_time, kernel_totals, memory, cards } = report;
  const metric = (name: string) => report.metrics.find((one) => one.name === name);
  const [cpu, resident] = [metric("process.cpu_percent"), metric("process.rss_bytes")];
  const cores =
    cpu?.mean != null ? cpu.mean / 100 : cpu_time?.span_ns ? cpu_time.on_cpu_ns / cpu_time.span_ns : null;
  const capacity = sum(cards, (card) => card.memory_total_bytes);
  const stats = [
    gpu_time.span_ns > 0 && (
      <Stat
        label="GPU busy"
        value={formatPercent(gpu_time.busy_ns, gpu_time.span_ns)}
        note={`${formatDuration(gpu_time.busy_ns)} of ${formatDuration(gpu_time.span_ns)}`}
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
      <Stat label="Tensor cores" value={describeTensorShare(kernel_totals)} note="of kernel time, by name" />
    ),
    arithmetic?.flops_per_second && (
      <Stat
        label="Matrix operators"
        value={formatFlopRate(arithmetic.flops_per_second)}
        note={
          arithmetic.peak_share
            ? `${formatPercent(arithmetic.peak_share)} of the card's peak`
            : "while they run"
        }
      />
    ),
    memory.process_bytes !== null && (
      <Stat
        label="GPU memory"
        value={formatBytes(memory.process_bytes)}
        note={capacity > 0 && `of ${formatBytes(capacity)}`}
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

const More = ({ subject, tab, text }: TabProps & { tab: string; text: string }) => (
  <a href={processLink(subject.entry.index, { tab })}>{text} →</a>
);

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
      note="from the first GPU event to the last"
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
  if (!steps) return <Why text={subject.whyEmpty("steps", "No step ended during the capture.")} />;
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

interface Top {
  name: string;
  short: string;
  color: string;
  ns: number;
}

interface TopProps extends TabProps {
  title: string;
  note: string;
  tab: string;
  rows: Top[];
  whole?: number;
}

function TopCard({ subject, title, note, tab, rows, whole }: TopProps) {
  const { name, share, time } = columnsOf<Top>();
  const columns = [
    name(
      "name",
      "Name",
      (row) => row.name,
      (row) => row.short,
    ),
    ...(whole ? [share("ns", whole, (row) => row.color)] : []),
    time("ns", "Time"),
  ];
  return (
    <Card title={title} note={note} actions={<More subject={subject} tab={tab} text="All" />}>
      <Table
        id={`top-${tab}`}
        label={title}
        rows={rows}
        columns={columns}
        link={(row) => subject.linkToName(row.name, tab !== "python")}
      />
    </Card>
  );
}

/** The first two of kernels, Python functions and operators that the process has. */
function listTops({
  top_kernels,
  kernel_totals,
  top_python,
  python_threads,
  top_operators,
}: Report): Omit<TopProps, "subject">[] {
  const kernels = top_kernels.slice(0, TOP_ROWS);
  const short = shortKernelNames(kernels.map(({ name }) => name));
  const onGpu = top_operators[0]?.gpu_self_ns > 0;
  return [
    {
      title: "Top kernels",
      note: "",
      tab: "kernels",
      whole: kernel_totals.total_ns,
      rows: kernels.map((row, at) => ({
        name: row.name,
        short: short[at],
        color: row.class,
        ns: row.total_ns,
      })),
    },
    {
      title: "Top Python functions",
      note: "by self time",
      tab: "python",
      whole: sum(python_threads, (thread) => (thread.counted ? thread.total_ns : 0)),
      rows: top_python
        .slice(0, TOP_ROWS)
        .map((row) => ({ name: row.function, short: row.function, color: "python", ns: row.self_ns })),
    },
    {
      title: "Top operators",
      note: `by self time on the ${onGpu ? "GPU" : "host"}`,
      tab: "operators",
      rows: top_operators.slice(0, TOP_ROWS).map((row) => ({
        name: row.name,
        short: shortOperatorName(row.name),
        color: "operator",
        ns: onGpu ? row.gpu_self_ns : row.self_ns,
      })),
    },
  ]
    .filter(({ rows }) => rows.length)
    .slice(0, 2);
}

export function Summary({ subject }: TabProps) {
  const phases = useReply<Phases>(subject, "phases");
  const tops = useMemo(() => listTops(subject.report), [subject]);
  return (
    <>
      <HeadlineCard path={subject.path("headline")} />
      <Figures report={subject.report} phases={phases.data} />
      <Columns>
        <GpuShares subject={subject} />
        <StepShares subject={subject} loaded={phases} />
      </Columns>
      {tops.length > 0 && (
        <Columns>
          {tops.map((top) => (
            <TopCard key={top.tab} subject={subject} {...top} />
          ))}
        </Columns>
      )}
      <Devices subject={subject} />
    </>
  );
}
