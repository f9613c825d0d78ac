import { isExported, type Loaded } from "../api";
import {
  Await,
  Card,
  counted,
  Empty,
  formatCount,
  formatDuration,
  Segmented,
  shortOperatorName,
  Table,
  useParam,
} from "../ui";
import { Arithmetic } from "./Arithmetic";
import { blankIfZero, columnsOf, Footnote, Listing, leftOut, sum, Why } from "./columns";
import { Histogram, spreadColumn, useHistograms } from "./Histogram";
import type { Inputs, List, Range, RangeKind, Ranges } from "./replies";
import { type Subject, type TabProps, useReply } from "./subject";

const KINDS: { value: RangeKind; label: string }[] = [
  { value: "operator", label: "Operators" },
  { value: "module_class", label: "Module classes" },
  { value: "module", label: "Modules" },
  { value: "annotation", label: "Annotations" },
  { value: "other", label: "Other ranges" },
];

/** "BFloat16[8192×512], Scalar", without the inputs that are absent. */
function describeInputs({ dims, types }: Inputs): string {
  const sizes = (of: unknown): string => {
    if (!Array.isArray(of)) return String(of);
    return of.some(Array.isArray) ? `[${of.map(sizes).join(", ")}]` : `[${of.join("×")}]`;
  };
  const each = dims.map(
    (of, at) => String(types?.[at] ?? "").replace("c10::", "") + sizes(of).replace(/^\[\]$/, ""),
  );
  return each.filter(Boolean).join(", ") || "none";
}

type InputList = List<Inputs> & { unlisted_calls: number };

/** An exported file has those of all operators in one reply, and fewer of each. */
function useInputs(subject: Subject, operator: string): Loaded<InputList> {
  const params = { operator: isExported ? null : operator };
  const { data, error } = useReply<InputList | { operators: Record<string, InputList> }>(
    subject,
    "inputs",
    params,
  );
  return { data: data && "operators" in data ? data.operators[operator] : data, error };
}

function InputTable({ subject, operator }: TabProps & { operator: Range }) {
  const loaded = useInputs(subject, operator.name);
  const { name, count, time } = columnsOf<Inputs>();
  const none = subject.report.origin
    ? "The trace does not give them; PyTorch's profiler does with `record_shapes=True`."
    : subject.whyEmpty("shapes", "None was recorded.");
  return (
    <section class="pane">
      <h3>Input shapes</h3>
      <Await loaded={loaded}>
        {({ rows, unlisted_calls }) => (
          <>
            <Listing
              id="inputs"
              label="Input shapes"
              rows={rows}
              height={5}
              search={false}
              sort="-total_ns"
              empty={none}
              link={(row) => subject.linkToTime(row.longest_start_ns, row.max_ns, operator.name)}
              columns={[
                name("inputs", "Inputs", describeInputs),
                count("count", "Count", { width: 70 }),
                time("total_ns", "On host", { width: 84 }),
              ]}
            />
            {rows.length > 0 && unlisted_calls > 0 && (
              <Footnote>{counted(unlisted_calls, "other call")} had no shapes, or rarer ones.</Footnote>
            )}
          </>
        )}
      </Await>
    </section>
  );
}

function rangeColumns(ranges: Ranges, kind: RangeKind) {
  const { name, share, time, count } = columnsOf<Range>();
  const { rows } = ranges[kind];
  const isSelf = kind === "operator";
  const onGpu = rows.some((row) => row.gpu_total_ns);
  const color = kind === "module_class" ? "module" : kind;
  const self = { hint: "Without those of its kind that lie within it" };
  const gpu = [
    share(isSelf ? "gpu_self_ns" : "gpu_total_ns", ranges.gpu_ns, color, { title: "Of GPU work" }),
    time("gpu_self_ns", "GPU self", { ...self, ...blankIfZero(formatDuration), width: 96 }),
    time("gpu_total_ns", "GPU total", { ...blankIfZero(formatDuration), width: 96 }),
    count("gpu_events", "GPU events", { ...blankIfZero(formatCount), width: 104 }),
  ];
  const host = share(
    "self_ns",
    sum(rows, (row) => row.self_ns),
    color,
    { title: "Of all self time" },
  );
  return {
    sort: `-${onGpu ? "gpu_" : ""}${isSelf ? "self" : "total"}_ns`,
    columns: [
      name(
        "name",
        "Name",
        (row) => row.name,
        (row) => shortOperatorName(row.name),
      ),
      ...(onGpu ? gpu : [host]),
      time("self_ns", "Host self", { ...self, width: 96 }),
      time("total_ns", "Host total", { width: 96 }),
      count("count", "Count"),
    ],
  };
}

function OperatorTable({ subject, ranges }: TabProps & { ranges: Ranges }) {
  const histograms = useHistograms(subject, "operators");
  const { rows } = ranges.operator;
  const { columns, sort } = rangeColumns(ranges, "operator");
  const details = (row: Range) => (
    <>
      <p class="whole-name mono">{row.name}</p>
      <div class="panes">
        <Histogram
          subject={subject}
          histograms={histograms}
          name={row.name}
          color="operator"
          title="Durations on the host"
        />
        <InputTable key={row.name} subject={subject} operator={row} />
      </div>
    </>
  );
  return (
    <Table
      id="operator"
      label="Operators"
      rows={rows}
      height={10}
      search
      sort={sort}
      details={details}
      link={(row) => subject.linkToName(row.name)}
      columns={[...columns, spreadColumn<Range>(histograms, () => "operator")]}
    />
  );
}

function RangeTable({ subject, ranges, kind }: TabProps & { ranges: Ranges; kind: RangeKind }) {
  const { rows } = ranges[kind];
  if (rows.length && kind === "operator") return <OperatorTable subject={subject} ranges={ranges} />;
  if (rows.length)
    return (
      <Table
        key={kind}
        id={kind}
        label="Ranges"
        rows={rows}
        link={(row) => subject.linkToName(row.event_name)}
        {...rangeColumns(ranges, kind)}
      />
    );
  if (subject.report.origin)
    return (
      <Why
        text={`The trace has none${kind.startsWith("module") ? "; PyTorch's profiler gives modules with `with_stack=True`" : ""}.`}
      />
    );
  if (kind === "other") return <Empty>Every range of this process is of another kind.</Empty>;
  return (
    <Why
      text={subject.whyEmpty(kind.startsWith("module") ? "pycalls" : "torch", "None ran during the capture.")}
    />
  );
}

const NVTX_KINDS: Record<string, string> = { annotation: "push", async: "start", instant: "mark" };

function Nvtx({ subject }: TabProps) {
  const { top_nvtx: rows, origin } = subject.report;
  const { name, text, time, count } = columnsOf<(typeof rows)[number]>();
  return (
    <Card title="NVTX ranges and marks" note={rows.length > 0 && "wall time on the host, over all threads"}>
      <Listing
        id="nvtx"
        label="NVTX"
        rows={rows}
        height={10}
        sort="-total_ns"
        cap={[100, "nvtx_summary"]}
        link={(row) => subject.linkToName(row.name)}
        empty={
          origin
            ? "A trace's ranges are among the annotations above."
            : subject.whyEmpty("nvtx", "The job made no NVTX call.")
        }
        columns={[
          name("name", "Name", (row) => row.name),
          text("kind", "Kind", { width: 70, value: (row) => NVTX_KINDS[row.kind] }),
          text("domain", "Domain", {
            width: 180,
            value: (row) => row.domain ?? (row.library && `? (${row.library})`),
          }),
          time("total_ns", "Total"),
          time("max_ns", "Longest"),
          count("count", "Count"),
          count("unfinished", "Unfinished", { ...blankIfZero(formatCount), width: 96 }),
        ]}
      />
    </Card>
  );
}

export function Operators({ subject }: TabProps) {
  const loaded = useReply<Ranges>(subject, "ranges");
  const [named, setKind] = useParam("kind");
  const { value: kind, label } =
    KINDS.find(({ value }) => value === named) ??
    KINDS.find(({ value }) => loaded.data?.[value].count) ??
    KINDS[0];
  const options = KINDS.map((one) => ({
    ...one,
    label: loaded.data ? `${one.label} (${formatCount(loaded.data[one.value].count)})` : one.label,
  }));
  return (
    <>
      <Card
        title={label}
        actions={<Segmented label="Kind of range" options={options} value={kind} onChange={setKind} />}
      >
        <Await loaded={loaded}>
          {(ranges) => <RangeTable subject={subject} ranges={ranges} kind={kind} />}
        </Await>
        {loaded.data && leftOut(loaded.data[kind]) && <Footnote>{leftOut(loaded.data[kind])}</Footnote>}
      </Card>
      <Arithmetic subject={subject} />
      <Nvtx subject={subject} />
    </>
  );
}
