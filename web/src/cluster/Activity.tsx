import { useCallback } from "preact/hooks";
import { type Loaded, type ProcessEntry, recordedNs } from "../api";
import { ticksOf } from "../timeline/ruler";
import { formatInstant } from "../timeline/words";
import { Await, Card, Empty, formatDuration, formatPercent, timelineLink } from "../ui";
import { type Replies, shortName } from "./api";
import { highest, inBands, median, mergingNote } from "./bands";
import { Grid, Scale, type Sheet } from "./Grid";

type Reply = Replies["activity"];

const MOST_HEIGHT_PX = 384;
const LEAST_ROW_PX = 3;
const MOST_ROW_PX = 19;

function layOutActivity(
  processes: ProcessEntry[],
  { from_ns, column_ns, busy_ns }: Reply,
  width: number,
): Sheet {
  const workers = processes.filter(({ index }) => busy_ns[index]);
  const bands = inBands(workers, MOST_HEIGHT_PX / LEAST_ROW_PX);
  const startOf = (column: number) => from_ns + column * column_ns;
  const busyOf = ({ index }: ProcessEntry, column: number) => (busy_ns[index] as number[])[column];
  const lengthOf = (process: ProcessEntry, column: number) =>
    recordedNs(process, startOf(column), startOf(column + 1));
  const isRecorded = (process: ProcessEntry, column: number) =>
    lengthOf(process, column) > 0 &&
    (busyOf(process, column) > 0 ||
      (process.start_ns < startOf(column + 1) && process.end_ns > startOf(column)));
  const usual = (busy_ns[workers[0].index] as number[]).map((_, column) =>
    median(workers.map((process) => busyOf(process, column))),
  );
  const shownAt = (row: number, column: number) =>
    highest(bands[row], (process) => Math.abs(busyOf(process, column) - usual[column]));
  const view = { from: from_ns, to: startOf(usual.length) };
  const { ticks, stepNs } = ticksOf({ view, pxPerNs: Math.max(width, 1) / (view.to - view.from) }, view.to);
  return {
    rows: bands.length,
    columns: usual.length,
    rowPx: Math.min(MOST_ROW_PX, Math.floor(MOST_HEIGHT_PX / bands.length)),
    note: mergingNote(bands, "row"),
    rowLabel: (row) => shortName(bands[row][0]),
    columnLabel: ticks
      .filter((ns) => ns >= from_ns)
      .map((ns) => [(ns - from_ns) / column_ns, formatInstant(ns, stepNs, view.to)]),
    fill(row, column, palette) {
      const process = shownAt(row, column);
      return isRecorded(process, column)
        ? { color: palette.heat(Math.min(busyOf(process, column) / lengthOf(process, column), 1)) }
        : null;
    },
    describe(row, column) {
      const process = shownAt(row, column);
      const ns = lengthOf(process, column);
      const busy = `busy for ${formatPercent(Math.min(busyOf(process, column), ns), ns)} of ${formatDuration(ns)}`;
      return `${shortName(process)} at ${formatDuration(startOf(column))}: ${isRecorded(process, column) ? busy : "not recorded"}`;
    },
    link: (row, column) =>
      timelineLink({ process: shownAt(row, column).index, from: startOf(column), to: startOf(column + 1) }),
  };
}

export function Activity({ processes, loaded }: { processes: ProcessEntry[]; loaded: Loaded<Reply> }) {
  const layOut = useCallback(
    (width: number) => layOutActivity(processes, loaded.data as Reply, width),
    [processes, loaded.data],
  );
  const hasWork = loaded.data?.busy_ns.some(Boolean);
  return (
    <Card
      title="GPU work over time"
      note="A rank that waits in a collective counts as busy"
      actions={hasWork && <Scale from="idle" to="busy" colors={["heat-low", "heat-high"]} />}
    >
      <Await loaded={loaded}>
        {() =>
          hasWork ? (
            <Grid label="Busy share by process and time" labelPx={100} layOut={layOut} />
          ) : (
            <Empty>No GPU work was seen in any process.</Empty>
          )
        }
      </Await>
    </Card>
  );
}
