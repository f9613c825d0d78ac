import { useCallback, useMemo } from "preact/hooks";
import type { Loaded, ProcessEntry } from "../api";
import {
  Await,
  Card,
  counted,
  Empty,
  formatCount,
  formatDuration,
  formatPercent,
  Name,
  type Palette,
  Segmented,
  shortKernelNames,
  timelineLink,
  useParam,
} from "../ui";
import { type JobKernel, type Replies, shortName } from "./api";
import { highest, inBands, median, mergingNote } from "./bands";
import { Grid, Scale, type Sheet } from "./Grid";

interface Row extends JobKernel {
  short: string;
  usual: number; // the median over the processes
}

const LEAST_CELL_PX = 3;
const FEW_KERNELS = 16;
// The colour is full at this difference from the median: a share of it, or for a small kernel of the largest.
const FULL_OF_OWN = 0.5;
const FULL_OF_LARGEST = 0.02;
const NOTABLE_OF_OWN = 0.1;
const MODES = [
  { value: "difference", label: "Against the median" },
  { value: "time", label: "Total time" },
];

const excess = (kernel: Row, { index }: ProcessEntry) => kernel.times_ns[index] - kernel.usual;
const linkTo = ({ name }: Row, { index }: ProcessEntry) =>
  timelineLink({ process: index, search: name, exact: true });

function layOutKernels(kernels: Row[], processes: ProcessEntry[], byTime: boolean, width: number): Sheet {
  const bands = inBands(processes, width / LEAST_CELL_PX);
  const shown = kernels.map((kernel) =>
    bands.map((band) => highest(band, (process) => Math.abs(excess(kernel, process)))),
  );
  const largest = highest(kernels[0].times_ns, (ns) => ns) || 1;
  function colorOf(kernel: Row, process: ProcessEntry, palette: Palette) {
    if (byTime) return palette.heat(Math.sqrt(kernel.times_ns[process.index] / largest));
    const part = excess(kernel, process) / Math.max(FULL_OF_OWN * kernel.usual, FULL_OF_LARGEST * largest);
    return palette.mix("surface-2", part > 0 ? "alert" : "accent", Math.abs(part));
  }
  return {
    rows: kernels.length,
    columns: bands.length,
    rowPx: 19,
    note: mergingNote(bands, "column"),
    rowLabel: (row) => (
      <Name text={kernels[row].name} short={kernels[row].short} color={kernels[row].class} />
    ),
    columnLabel: (column) => shortName(bands[column][0]),
    fill: (row, column, palette) => ({
      color: colorOf(kernels[row], shown[row][column], palette),
      text: formatDuration(kernels[row].times_ns[shown[row][column].index]),
    }),
    describe(row, column) {
      const [{ short, times_ns, counts, usual }, process] = [kernels[row], shown[row][column]];
      const runs = counted(counts[process.index], "run");
      return `${shortName(process)}, ${short}: ${formatDuration(times_ns[process.index])} in ${runs}; the median process has ${formatDuration(usual)}`;
    },
    link: (row, column) => linkTo(kernels[row], shown[row][column]),
  };
}

/** Communication is left out: its time is mostly the wait for another rank. */
function Oddest({ kernels, processes }: { kernels: Row[]; processes: ProcessEntry[] }) {
  const odd = kernels
    .filter((kernel) => kernel.class !== "comm")
    .map((kernel) => ({ kernel, process: highest(processes, (process) => excess(kernel, process)) }))
    .filter(({ kernel, process }) => excess(kernel, process) > NOTABLE_OF_OWN * kernel.usual);
  if (processes.length < 3 || !odd.length) return null;
  const { kernel, process } = highest(odd, (one) => excess(one.kernel, one.process));
  return (
    <p class="verdict">
      Outside communication, the largest excess is on{" "}
      <a href={linkTo(kernel, process)}>
        <b>{shortName(process)}</b>
      </a>
      : <Name text={kernel.name} short={kernel.short} /> takes{" "}
      {formatDuration(kernel.times_ns[process.index])}, against a median of {formatDuration(kernel.usual)}.
    </p>
  );
}

interface Props {
  processes: ProcessEntry[];
  loaded: Loaded<Replies["kernels"]>;
}

function KernelMap({
  processes,
  reply,
  byTime,
}: {
  processes: ProcessEntry[];
  reply: Replies["kernels"];
  byTime: boolean;
}) {
  const [showsAll, setShowsAll] = useParam("kernels.all");
  const { workers, all } = useMemo(() => {
    const workers = processes.filter(({ index }) => reply.kernels.some(({ counts }) => counts[index]));
    const names = shortKernelNames(reply.kernels.map(({ name }) => name));
    const all = reply.kernels.map((kernel, at) => ({
      ...kernel,
      short: names[at],
      usual: median(workers.map(({ index }) => kernel.times_ns[index])),
    }));
    return { workers, all };
  }, [processes, reply]);
  const kernels = useMemo(() => (showsAll ? all : all.slice(0, FEW_KERNELS)), [all, showsAll]);
  const layOut = useCallback(
    (width: number) => layOutKernels(kernels, workers, byTime, width),
    [kernels, workers, byTime],
  );
  const shownNs = kernels.reduce((sum, kernel) => sum + kernel.total_ns, 0);
  if (!workers.length) return <Empty>No GPU work was seen in any process.</Empty>;
  return (
    <>
      <Oddest kernels={all} processes={workers} />
      <Grid label="Kernel time by process" labelPx={340} layOut={layOut} />
      {reply.kernel_count > FEW_KERNELS && (
        <p class="muted">
          {formatCount(kernels.length)} of {counted(reply.kernel_count, "kernel")}, with{" "}
          {formatPercent(shownNs, reply.total_ns)} of the time.{" "}
          <button type="button" onClick={() => setShowsAll(!showsAll)}>
            Show {showsAll ? FEW_KERNELS : all.length}
          </button>
        </p>
      )}
    </>
  );
}

export function Kernels({ processes, loaded }: Props) {
  const [chosen, setMode] = useParam("kernels.color");
  const byTime = chosen ? chosen === "time" : processes.filter(({ has_gpu }) => has_gpu).length < 2;
  const actions = (
    <>
      {byTime ? (
        <Scale from="little" to="much" colors={["heat-low", "heat-high"]} />
      ) : (
        <Scale from="less time" to="more" colors={["accent", "surface-2", "alert"]} />
      )}
      <Segmented label="Colour" options={MODES} value={byTime ? "time" : "difference"} onChange={setMode} />
    </>
  );
  return (
    <Card
      title="Kernels by process"
      note="Those with most time in any one process"
      actions={loaded.data?.kernel_count ? actions : null}
    >
      <Await loaded={loaded}>
        {(reply) => <KernelMap processes={processes} reply={reply} byTime={byTime} />}
      </Await>
    </Card>
  );
}
