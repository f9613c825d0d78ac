import { useMemo } from "preact/hooks";
import {
  Await,
  Card,
  counted,
  describeCode,
  Empty,
  Facts,
  formatCount,
  formatDuration,
  formatPercent,
  Meter,
  shortKernelNames,
  shortOperatorName,
  Table,
  UNKNOWN,
} from "../ui";
import { columnsOf, Footnote, leftOut, Why } from "./columns";
import { Histogram, type Histograms, spreadColumn, useHistograms } from "./Histogram";
import { KernelFamilies, occupancyColumn } from "./KernelFamilies";
import type { KernelRow, List, Origin, Shape } from "./replies";
import { type TabProps, useReply } from "./subject";

type Row = KernelRow & { short: string };

/** Without the ones at its end: "2×64". */
const describeSizes = (sizes: number[] | null) => sizes?.join("×").replace(/(×1)+$/, "") ?? UNKNOWN;

function sizesColumn<Sized extends Pick<Shape, "grid" | "block">>(key: "grid" | "block", title: string) {
  return {
    key,
    title,
    width: 96,
    value: (row: Sized) => row[key]?.reduce((a, b) => a * b),
    format: formatCount,
    render: (row: Sized) => describeSizes(row[key]),
  };
}

function OriginItem({ origin, whole }: { origin: Origin; whole: number }) {
  const { annotation, module, outer_operator, operator, call, python } = origin;
  const operators = new Set([outer_operator, operator].map((name) => name && shortOperatorName(name)));
  return (
    <li>
      <Meter value={origin.total_ns} whole={whole} color="operator" />
      <div class="mono">
        {[annotation, module, ...operators, call].filter(Boolean).join(" → ") ||
          "a launch that was not recorded"}
        {python && <div class="muted">{describeCode(python)}</div>}
      </div>
    </li>
  );
}

function Details({ subject, kernel, histograms }: TabProps & { kernel: Row; histograms: Histograms }) {
  const { number, count, time, bytes, share } = columnsOf<Shape>();
  const { theoretical_occupancy: atMost, occupancy_limiter: limiter, shapes, shape_count } = kernel;
  const facts = {
    Shortest: formatDuration(kernel.min_ns),
    Mean: formatDuration(Math.floor(kernel.total_ns / kernel.count)),
    "In graphs":
      kernel.graph_count > 0 &&
      `${formatCount(kernel.graph_count)} of ${counted(kernel.count, "launch", "launches")}`,
    "Tensor cores":
      kernel.tensor_cores === null ? "its name does not tell" : kernel.tensor_cores ? "yes" : "no",
    Occupancy:
      atMost !== null && `at most ${formatPercent(atMost)}, limited by ${limiter?.replace("_", " ")}`,
  };
  return (
    <>
      <p class="whole-name mono">{kernel.name}</p>
      <div class="panes">
        <Histogram subject={subject} histograms={histograms} name={kernel.name} color={kernel.class} />
        <section class="pane">
          <h3>Launched from</h3>
          {!kernel.origins.length && <Empty>Its launches were not recorded.</Empty>}
          <ul class="origins">
            {kernel.origins.map((origin) => (
              <OriginItem key={JSON.stringify(origin)} origin={origin} whole={kernel.total_ns} />
            ))}
          </ul>
        </section>
        <section class="pane">
          <h3>Facts</h3>
          <Facts facts={facts} />
        </section>
        <section class="pane">
          <h3>Launch shapes</h3>
          {shapes.some(({ grid }) => grid) ? (
            <Table
              key={kernel.name}
              id="shapes"
              label="Launch shapes"
              rows={shapes}
              link={() => subject.linkToName(kernel.name)}
              height={4}
              search={false}
              columns={[
                number(String)("device", "GPU", { width: 48 }),
                sizesColumn("grid", "Grid"),
                sizesColumn("block", "Block"),
                count("registers", "Regs", { width: 56 }),
                bytes("shared_bytes", "Shared", { width: 76 }),
                count("count", "Count", { width: 70 }),
                time("total_ns", "Total", { width: 76 }),
                share("total_ns", kernel.total_ns, kernel.class, { width: 110 }),
              ]}
            />
          ) : (
            <Empty>The trace does not give them.</Empty>
          )}
          {shape_count > shapes.length && (
            <Footnote>{leftOut({ count: shape_count, rows: shapes })}</Footnote>
          )}
        </section>
      </div>
    </>
  );
}

function KernelTable({ subject, list }: TabProps & { list: List<KernelRow> }) {
  const histograms = useHistograms(subject, "gpu");
  const rows = useMemo(() => {
    const short = shortKernelNames(list.rows.map(({ name }) => name));
    return list.rows.map((row, at) => ({ ...row, short: short[at] }));
  }, [list]);
  const { name, text, share, time, count } = columnsOf<Row>();
  const columns = [
    name(
      "name",
      "Kernel",
      (row) => row.name,
      (row) => row.short,
    ),
    text("family", "Family", { width: 110 }),
    share("total_ns", subject.report.kernel_totals.total_ns, (row) => row.class, { width: 124 }),
    time("total_ns", "Total", { width: 76 }),
    count("count", "Count", { width: 80 }),
    time("median_ns", "Median", { width: 80 }),
    time("p99_ns", "p99", { width: 76 }),
    time("max_ns", "Longest", { width: 84 }),
    spreadColumn<Row>(histograms, (row) => row.class),
    count("registers", "Regs", {
      width: 60,
      hint: "Registers for each thread, of the launch shape with most time",
    }),
    occupancyColumn<Row>(),
  ];
  const search = (row: Row) =>
    row.origins.map(({ operator, outer_operator }) => `${operator ?? ""} ${outer_operator ?? ""}`).join(" ");
  return (
    <>
      <Table
        id="kernels"
        label="Kernels"
        rows={rows}
        columns={columns}
        height={10}
        sort="-total_ns"
        search={search}
        link={(row) => subject.linkToName(row.name)}
        details={(row) => <Details subject={subject} kernel={row} histograms={histograms} />}
      />
      {leftOut(list) && <Footnote>{leftOut(list)}</Footnote>}
    </>
  );
}

export function Kernels({ subject }: TabProps) {
  const loaded = useReply<List<KernelRow>>(subject, "kernels");
  const { count, total_ns } = subject.report.kernel_totals;
  if (!count)
    return (
      <Card title="Kernels">
        <Why text={subject.whyEmpty("kernels", "No kernel of this process was seen to finish.")} />
      </Card>
    );
  return (
    <>
      <Card title="Kernels" note={`${formatDuration(total_ns)} in ${counted(count, "launch", "launches")}`}>
        <Await loaded={loaded}>{(list) => <KernelTable subject={subject} list={list} />}</Await>
      </Card>
      {loaded.data && <KernelFamilies subject={subject} kernels={loaded.data.rows} />}
    </>
  );
}
