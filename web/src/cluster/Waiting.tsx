import { useCallback, useMemo } from "preact/hooks";
import type { Loaded, ProcessEntry } from "../api";
import type { StepFigures } from "../steps/api";
import {
  Await,
  Card,
  type Column,
  counted,
  Empty,
  Failed,
  formatCount,
  formatDuration,
  type Known,
  navigate,
  processLink,
  stepsLink,
  Table,
  timelineLink,
} from "../ui";
import { type Collectives, type RankWaits, type Replies, shortName } from "./api";
import { highest, inBands, median, mergingNote } from "./bands";
import { Grid, type Sheet } from "./Grid";
import { ProcessName } from "./Processes";

interface Row extends ProcessEntry {
  steps?: StepFigures;
  waits?: RankWaits;
  isWaitedFor: boolean;
}

const LEAST_BAR_PX = 3;
const BAR_SHARE = 0.88;
const MEASURES = [
  { key: "median", title: "Median step", color: "step", value: (row: Row) => row.steps?.median_ns },
  {
    key: "wait",
    title: "Waits",
    color: "comm",
    value: (row: Row) => row.waits?.wait_ns,
    hint: "Its time in collectives before the last rank came",
  },
  {
    key: "delay",
    title: "Peers waited",
    color: "alert",
    value: (row: Row) => row.waits?.delay_ns,
    hint: "The waiting of an average peer, in the collectives where this rank came last",
  },
];

const time = (column: Omit<Column<Row>, "format">): Column<Row> => ({
  ...column,
  format: formatDuration,
});
const count = (key: string, title: string, value: (row: Row) => Known): Column<Row> => ({
  key,
  title,
  value,
  format: formatCount,
});

const COLUMNS: Column<Row>[] = [
  {
    key: "process",
    title: "Process",
    value: shortName,
    render: (row) => <ProcessName process={row} href={stepsLink(row.index)} isWaitedFor={row.isWaitedFor} />,
  },
  count("steps", "Steps", (row) => row.steps?.count),
  time(MEASURES[0]),
  time({ key: "longest", title: "Longest step", value: (row) => row.steps?.max_ns }),
  count("outliers", "Slow steps", ({ steps }) => (steps?.outlier_above_ns == null ? null : steps.outliers)),
  count("collectives", "Collectives", (row) => row.waits?.count),
  time({ key: "total", title: "In collectives", value: (row) => row.waits?.total_ns }),
  time(MEASURES[1]),
  count("last", "Came last", (row) => row.waits?.last_count),
  time({ ...MEASURES[2], width: 126 }),
];

function layOutBars(rows: Row[], width: number): Sheet {
  const bands = inBands(rows, width / LEAST_BAR_PX);
  const charts = MEASURES.flatMap((measure) => {
    const values = rows.flatMap((row) => measure.value(row) ?? []);
    const middle = median(values);
    const oddness = (row: Row) => Math.abs((measure.value(row) ?? middle) - middle);
    const shown = bands.map((band) => highest(band, oddness));
    return values.length ? { ...measure, shown, most: highest(values, (value) => value) } : [];
  });
  return {
    rows: charts.length,
    columns: bands.length,
    rowPx: 44,
    note: mergingNote(bands, "bar"),
    rowLabel: (row) => (
      <>
        {charts[row].title}
        <div class="muted">up to {formatDuration(charts[row].most)}</div>
      </>
    ),
    columnLabel: (column) => shortName(bands[column][0]),
    fill(row, column, palette) {
      const { value, shown, most, color } = charts[row];
      const ns = value(shown[column]);
      return ns == null
        ? null
        : { color: palette.color(color), height: most && (BAR_SHARE * ns) / most, text: formatDuration(ns) };
    },
    describe(row, column) {
      const process = charts[row].shown[column];
      const told = charts.map(
        ({ title, value }) => `${title.toLowerCase()} ${formatDuration(value(process))}`,
      );
      return `${shortName(process)}: ${told.join(", ")}`;
    },
    link: (row, column) => stepsLink(charts[row].shown[column].index),
  };
}

function Verdict({ rows, collectives }: { rows: Row[]; collectives: Collectives | null }) {
  const last = rows.find((row) => row.isWaitedFor);
  if (!last?.waits)
    return (
      <p class="verdict muted">
        {collectives?.matched
          ? "No one rank keeps the others waiting."
          : "No collective was seen on two ranks, so waiting is not known."}
      </p>
    );
  const { last_count, delay_ns, count } = last.waits;
  return (
    <p class="verdict">
      The others wait for{" "}
      <a href={processLink(last.index)}>
        <b>{shortName(last)}</b>
      </a>
      {last.host && ` on ${last.host}`}: it came last to {formatCount(last_count)} of its{" "}
      {counted(count, "collective")}, where an average peer waited {formatDuration(delay_ns)} in all.
    </p>
  );
}

interface Props {
  processes: ProcessEntry[];
  steps: Loaded<Replies["steps"]>;
  collectives: Loaded<Replies["collectives"]>;
}

function Ranks({ processes, steps, collectives }: Omit<Props, "collectives"> & Replies["collectives"]) {
  const rows = useMemo(() => {
    const waits = new Map(collectives?.ranks.map((rank) => [rank.process, rank]));
    const all: Row[] = processes.map((process) => ({
      ...process,
      steps: steps.data?.processes[process.index],
      waits: waits.get(process.index),
      isWaitedFor: process.index === collectives?.straggler?.process,
    }));
    return all.filter((row) => row.steps?.count || row.waits);
  }, [processes, steps.data, collectives]);
  const layOut = useCallback((width: number) => layOutBars(rows, width), [rows]);
  const hasBars = rows.length > 1 && rows.some((row) => MEASURES.some(({ value }) => value(row) != null));
  const linkOf = ({ index, steps }: Row) =>
    timelineLink({
      process: index,
      from: steps?.slowest?.start_ns,
      to: steps?.slowest && steps.slowest.start_ns + steps.slowest.duration_ns,
    });
  if (!rows.length)
    return (
      <Await loaded={steps}>
        {() => <Empty>No process has steps or collectives. The Steps page of each says why.</Empty>}
      </Await>
    );
  return (
    <>
      <Verdict rows={rows} collectives={collectives} />
      {steps.error && <Failed error={steps.error} />}
      {hasBars && <Grid label="Step time and waiting by rank" labelPx={100} layOut={layOut} />}
      <Table
        id="ranks"
        label="ranks"
        rows={rows}
        columns={COLUMNS}
        height={8}
        sort={collectives?.matched ? "-delay" : "-median"}
        link={linkOf}
        onOpen={({ index }) => navigate(stepsLink(index))}
      />
    </>
  );
}

export function Waiting({ collectives, ...props }: Props) {
  return (
    <Card title="Step time and waiting" note="The slow rank comes last, and so waits least">
      <Await loaded={collectives}>{(data) => <Ranks {...props} {...data} />}</Await>
    </Card>
  );
}
