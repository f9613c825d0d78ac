import { useMemo } from "preact/hooks";
import {
  type Column,
  counted,
  describeCode,
  Empty,
  formatCount,
  formatDuration,
  Name,
  Segmented,
  shortKernelNames,
  shortOperatorName,
  Table,
  timelineLink,
  useParam,
} from "../ui";
import type { Amount, Comparison, Difference, Sides, WorkKind } from "./api";
import { formatChange } from "./parts";

type Measure = "gpu_ns" | "self_ns" | "total_ns";
type Row = Difference & { short: string };

const MEASURES: Record<Measure, string> = {
  gpu_ns: "GPU time",
  self_ns: "Host self time",
  total_ns: "Host total time",
};
const ALL: Measure[] = ["self_ns", "total_ns", "gpu_ns"];
const KINDS: Record<WorkKind, { label: string; one: string; counts: string; measures: Measure[] }> = {
  kernels: { label: "Kernels", one: "Kernel", counts: "Runs", measures: ["gpu_ns"] },
  operators: { label: "Operators", one: "Operator", counts: "Calls", measures: ALL },
  python_calls: { label: "Python calls", one: "Function", counts: "Calls", measures: ALL },
  python_samples: {
    label: "Python samples",
    one: "Function",
    counts: "Samples",
    measures: ["self_ns", "total_ns"],
  },
  cuda_calls: { label: "CUDA calls", one: "Call", counts: "Calls", measures: ["self_ns", "gpu_ns"] },
  annotations: { label: "Annotations", one: "Annotation", counts: "Calls", measures: ALL },
};

function changeOf({ step, against }: Sides<Amount>, measure: Measure): number | null {
  const [own, other] = [step[measure], against[measure]];
  return own === null || other === null ? null : own - other;
}

const largestChange = (rows: Difference[], measure: Measure) =>
  Math.max(0, ...rows.map((row) => Math.abs(changeOf(row, measure) ?? 0)));

/** The first of them, unless another changed more. Total times nest, and so always would. */
const tellingMeasure = (rows: Difference[], measures: Measure[]) =>
  measures
    .filter((one) => one !== "total_ns")
    .toSorted((a, b) => largestChange(rows, b) - largestChange(rows, a))[0];

/** The first with a row that goes half as far towards the change in duration as any row does. */
function tellingKind({ step, against, differences }: Comparison, kinds: WorkKind[]): WorkKind {
  const sign = step.duration_ns < against.duration_ns ? -1 : 1;
  const reach = kinds.map((kind) => {
    const changes = differences[kind].rows.map((row) =>
      changeOf(row, kind === "kernels" ? "gpu_ns" : "self_ns"),
    );
    return Math.max(0, ...changes.map((change) => sign * (change ?? 0)));
  });
  return kinds[reach.findIndex((ns) => ns >= Math.max(...reach) / 2)];
}

function named(kind: WorkKind, rows: Difference[]): Row[] {
  const kernels = kind === "kernels" ? shortKernelNames(rows.map(({ name }) => name ?? "")) : [];
  return rows.map((row, at) => {
    const { name, file, line } = row;
    const short =
      name === null
        ? "(GPU work launched outside any)"
        : file
          ? describeCode({ function: name, file, line })
          : shortOperatorName(name);
    return { ...row, short: kernels[at] ?? short };
  });
}

function ChangeBar({ change, most }: { change: number | null; most: number }) {
  const width = `${change ? Math.max(0.5, (50 * Math.abs(change)) / most) : 0}%`;
  return (
    <span class="change">
      <span class="change-track">
        <span class={change && change > 0 ? "more" : "less"} style={{ width }} />
      </span>
      <span class="num">{formatChange(change)}</span>
    </span>
  );
}

function columnsFor(kind: WorkKind, measure: Measure, comparison: Comparison, most: number): Column<Row>[] {
  const sides = ["step", "against"] as const;
  return [
    {
      key: "name",
      title: KINDS[kind].one,
      value: (row) => row.short,
      render: (row) => <Name text={row.name ?? row.short} short={row.short} color={row.class ?? undefined} />,
    },
    {
      key: "change",
      title: "Change",
      width: 240,
      value: (row) => (changeOf(row, measure) === null ? null : Math.abs(changeOf(row, measure) as number)),
      format: formatDuration,
      render: (row) => <ChangeBar change={changeOf(row, measure)} most={most} />,
    },
    ...sides.map((side) => ({
      key: side,
      title: `Step ${comparison[side].index}`,
      width: 108,
      value: (row: Row) => row[side][measure],
      format: formatDuration,
    })),
    ...sides.map((side) => ({
      key: `${side}_count`,
      title: `${KINDS[kind].counts} in ${comparison[side].index}`,
      width: 132,
      value: (row: Row) => (row.name === null ? null : row[side].count),
      format: formatCount,
    })),
  ];
}

function rowLink(process: number, comparison: Comparison, kind: WorkKind, row: Row) {
  const { start_ns, duration_ns } =
    row.step.count || row.step.self_ns || !row.against.count ? comparison.step : comparison.against;
  // A traced call's event is named "file(line): function".
  const isCall = kind === "python_calls";
  const search = isCall && row.line ? `(${row.line}): ${row.name}` : row.name;
  return timelineLink({
    process,
    from: start_ns,
    to: start_ns + duration_ns,
    search,
    exact: !isCall && search !== null,
  });
}

function KindTable({
  process,
  comparison,
  kinds,
}: {
  process: number;
  comparison: Comparison;
  kinds: WorkKind[];
}) {
  const [chosenKind, setKind] = useParam("by");
  const [chosenMeasure, setMeasure] = useParam("measure");
  const kind = kinds.find((one) => one === chosenKind) ?? tellingKind(comparison, kinds);
  const { rows: all, row_count, sum } = comparison.differences[kind];
  const measures = KINDS[kind].measures.filter(
    (one) => one !== "gpu_ns" || kind === "kernels" || sum.step.gpu_ns || sum.against.gpu_ns,
  );
  const measure = measures.find((one) => one === chosenMeasure) ?? tellingMeasure(all, measures);
  const rows = useMemo(
    () => named(kind, all).filter((row) => row.name !== null || measure === "gpu_ns"),
    [all, measure],
  );
  const columns = useMemo(() => columnsFor(kind, measure, comparison, largestChange(rows, measure)), [rows]);
  const total = (side: "step" | "against") =>
    `${formatDuration(sum[side][measure])}${measure === "gpu_ns" && comparison[side].gpu_time ? ` (${counted(sum[side].gpu_events ?? 0, "event")})` : ""} in step ${comparison[side].index}`;
  return (
    <>
      <div class="step-choices">
        <Segmented
          label="Kind of work"
          options={kinds.map((value) => ({ value, label: KINDS[value].label }))}
          value={kind}
          onChange={setKind}
        />
        {measures.length > 1 && (
          <Segmented
            label="Time"
            options={measures.map((value) => ({ value, label: MEASURES[value] }))}
            value={measure}
            onChange={setMeasure}
          />
        )}
      </div>
      <Table
        id="differences"
        label="differences"
        rows={rows}
        columns={columns}
        sort="-change"
        height={12}
        search={(row) => `${row.name} ${row.file ?? ""}`}
        link={(row) => rowLink(process, comparison, kind, row)}
      />
      <p class="step-sum muted">
        {measure !== "total_ns" && `In all, ${total("step")} and ${total("against")}. `}
        {row_count > all.length &&
          `Of ${counted(row_count, "name")}, these ${formatCount(all.length)} changed most. `}
        {measure === "gpu_ns" &&
          "GPU work counts in the step that launched it, and work that overlaps counts in full."}
        {kind === "python_samples" && "Times are estimates: judge them by their number of samples."}
      </p>
    </>
  );
}

export function Differences({ process, comparison }: { process: number; comparison: Comparison }) {
  const kinds = (Object.keys(KINDS) as WorkKind[]).filter((kind) =>
    comparison.differences[kind].rows.some(({ name }) => name !== null),
  );
  if (!kinds.length)
    return <Empty>No kernel, operator or Python function was recorded in either step.</Empty>;
  return <KindTable process={process} comparison={comparison} kinds={kinds} />;
}
