import { useMemo } from "preact/hooks";
import type { Card as GpuCard, GpuTime, Loaded, ProcessEntry } from "../api";
import {
  Card,
  type Column,
  counted,
  Failed,
  formatBytes,
  formatPercent,
  gpuParts,
  Legend,
  navigate,
  processLink,
  ShareBar,
  Table,
  timelineLink,
  UNKNOWN,
} from "../ui";
import { type Replies, shortName } from "./api";

interface Row extends ProcessEntry {
  time?: GpuTime;
  isWaitedFor: boolean;
}

const SHARES = [
  { name: "compute", label: "Compute", key: "compute_ns", hint: "Of the GPU's span" },
  { name: "comm", label: "Comm", key: "exposed_comm_ns", hint: "Communication with no compute beside it" },
  { name: "memory", label: "Memory", key: "exposed_memory_ns", hint: "Copies with no kernel beside them" },
  { name: "idle", label: "Idle", key: "idle_ns", hint: "Of the GPU's span" },
] as const;

function cardNames({ cards }: ProcessEntry): string | null {
  const names = [...new Set(cards.map(({ name }) => name ?? "GPU"))].join(", ");
  return cards.length > 1 ? `${cards.length} × ${names}` : names || null;
}

/** Unknown unless every card tells. */
const sumOfCards =
  (key: keyof GpuCard & `${string}_bytes`) =>
  ({ cards }: ProcessEntry) =>
    cards.length && cards.every((card) => card[key] !== null)
      ? cards.reduce((sum, card) => sum + Number(card[key]), 0)
      : null;

const memoryColumn = (title: string, key: keyof GpuCard & `${string}_bytes`, hint: string): Column<Row> => ({
  key,
  title,
  hint,
  value: sumOfCards(key),
  format: formatBytes,
  width: 92,
});

export function ProcessName({
  process,
  href,
  isWaitedFor,
}: {
  process: ProcessEntry;
  href: string;
  isWaitedFor: boolean;
}) {
  return (
    <>
      <a href={href} tabIndex={-1}>
        {shortName(process)}
      </a>{" "}
      {isWaitedFor && <span class="badge alert">waited for</span>}
    </>
  );
}

const COLUMNS: Column<Row>[] = [
  {
    key: "process",
    title: "Process",
    width: 150,
    value: shortName,
    render: (row) => (
      <ProcessName process={row} href={processLink(row.index)} isWaitedFor={row.isWaitedFor} />
    ),
  },
  { key: "pid", title: "PID", width: 76, value: (row) => row.pid, format: (pid) => `${pid ?? UNKNOWN}` },
  { key: "host", title: "Host", width: 110, value: (row) => row.host },
  { key: "card", title: "Card", value: cardNames },
  memoryColumn("GPU used", "memory_used_bytes", "Memory in use on its cards, by any process"),
  memoryColumn("GPU total", "memory_total_bytes", "The memory of its cards"),
  {
    key: "busy",
    title: "GPU time",
    width: 136,
    value: ({ time }) => (time?.span_ns ? time.busy_ns / time.span_ns : null),
    render: ({ time }) =>
      time &&
      (time.span_ns ? <ShareBar parts={gpuParts(time)} /> : <span class="muted">no GPU work seen</span>),
  },
  ...SHARES.map(({ name, label, key, hint }) => ({
    key: name,
    title: label,
    hint,
    width: 76,
    value: ({ time }: Row) => (time?.span_ns ? time[key] / time.span_ns : null),
    format: formatPercent,
  })),
];

interface Props {
  processes: ProcessEntry[];
  gpu: Loaded<Replies["processes"]>;
  straggler?: number;
}

export function Processes({ processes, gpu, straggler }: Props) {
  const rows = useMemo(
    () =>
      processes.map((process) => ({
        ...process,
        time: gpu.data?.processes[process.index].gpu_time,
        isWaitedFor: process.index === straggler,
      })),
    [processes, gpu.data, straggler],
  );
  const hosts = new Set(processes.flatMap(({ host }) => host ?? [])).size;
  return (
    <Card
      title="Processes"
      note={
        counted(rows.length, "process", "processes") +
        (hosts ? ` on ${counted(hosts, "host")}` : "") +
        (gpu.data || gpu.error ? "" : "; reading their GPU time…")
      }
      actions={<Legend items={[...SHARES]} />}
    >
      {gpu.error && <Failed error={gpu.error} />}
      <Table
        id="processes"
        label="processes"
        rows={rows}
        columns={COLUMNS}
        height={10}
        search={({ pid, command, file, isWaitedFor }) =>
          [pid, command, file, isWaitedFor ? "waited for" : ""].join(" ")
        }
        link={({ index }) => timelineLink({ process: index })}
        onOpen={({ index }) => navigate(processLink(index))}
      />
    </Card>
  );
}
