// The summary's short lists.

import { useMemo } from "preact/hooks";
import { Card, Columns, processLink, shortKernelNames, shortOperatorName, Table } from "../ui";
import { columnsOf, sum } from "./columns";
import type { Report } from "./report";
import type { TabProps } from "./subject";

const TOP_ROWS = 6;

export function More({ subject, text, ...params }: TabProps & { tab: string; kind?: string; text: string }) {
  return <a href={processLink(subject.entry.index, params)}>{text} →</a>;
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
  kind?: string;
  rows: Top[];
  whole?: number;
}

function TopCard({ subject, title, note, tab, kind, rows, whole }: TopProps) {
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
    <Card title={title} note={note} actions={<More subject={subject} tab={tab} kind={kind} text="All" />}>
      <Table
        id={`top-${kind ?? tab}`}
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

export function Tops({ subject }: TabProps) {
  const tops = useMemo(() => listTops(subject.report), [subject]);
  return (
    tops.length > 0 && (
      <Columns>
        {tops.map((top) => (
          <TopCard key={top.tab} subject={subject} {...top} />
        ))}
      </Columns>
    )
  );
}

export function TopAnnotations({ subject }: TabProps) {
  const all = subject.report.top_annotations;
  const onGpu = all[0].gpu_total_ns > 0;
  const rows = all
    .filter((row) => !onGpu || row.gpu_total_ns > 0)
    .slice(0, TOP_ROWS)
    .map(({ name, gpu_total_ns, total_ns }) => ({
      name,
      short: name,
      color: "annotation",
      ns: onGpu ? gpu_total_ns : total_ns,
    }));
  const note = `by ${onGpu ? "GPU work" : "time"} within them, as no phases are known`;
  return (
    <TopCard
      subject={subject}
      title="Top annotations"
      note={note}
      tab="operators"
      kind="annotation"
      rows={rows}
    />
  );
}
