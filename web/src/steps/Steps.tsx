import { useRef } from "preact/hooks";
import { profilePath, useApi } from "../api";
import { indexIn, MAX_STEPS } from "../compare/changes";
import {
  Await,
  Card,
  capitalized,
  describeProcess,
  Empty,
  Failed,
  formatCount,
  formatDuration,
  type PageProps,
  Prose,
  Segmented,
  Stat,
  Stats,
  setParams,
  useParam,
} from "../ui";
import type { Comparison, StepColumns } from "./api";
import { Chart } from "./Chart";
import { Compare } from "./Compare";
import { hasGpuWork, hasPhases, type Stacking } from "./parts";
import { StepTable } from "./StepTable";
import "./steps.css";

type Props = PageProps & { process: number };

const STACKINGS: { value: Stacking; label: string }[] = [
  { value: "gpu", label: "By GPU work" },
  { value: "host", label: "By host phase" },
];

function Figures({ reply }: { reply: StepColumns }) {
  const { count, inferred, truncated, min_ns, median_ns, max_ns, outliers, outlier_above_ns, excess_ns } =
    reply;
  const judged = outlier_above_ns !== null;
  return (
    <Stats>
      <Stat
        label="Steps"
        value={formatCount(count)}
        note={truncated ? "later ones are left out" : inferred && "inferred from the period of the kernels"}
      />
      <Stat
        label="Median"
        value={formatDuration(median_ns)}
        note={median_ns !== null && `from ${formatDuration(min_ns)} to ${formatDuration(max_ns)}`}
      />
      <Stat
        label="Slow steps"
        value={formatCount(judged ? outliers : null)}
        note={judged ? `over ${formatDuration(outlier_above_ns)}` : "it takes 5 steps to tell"}
      />
      {outliers > 0 && (
        <Stat label="Lost in slow steps" value={formatDuration(excess_ns)} note="beyond the median" />
      )}
    </Stats>
  );
}

function StepViews({ profile, info, process, all }: Props & { all: StepColumns }) {
  const { count } = all;
  const path = profilePath(profile, `processes/${process}/steps`);
  const [chosenStacking, setStacking] = useParam("stack");
  const from = indexIn(useParam("from")[0], count) ?? 0;
  const to = Math.max(from + 1, Math.min(indexIn(useParam("to")[0], MAX_STEPS + 1) ?? count, count));
  const isZoomed = to - from < count;
  const zoomed = useApi<StepColumns>(isZoomed ? path : null, { from, to });
  // The last picture stays while the next is read, and so does the keyboard's focus.
  const shown = useRef(all);
  shown.current = isZoomed ? (zoomed.data ?? shown.current) : all;
  const { columns } = shown.current;

  const step = indexIn(useParam("step")[0], count) ?? all.slowest?.index ?? 0;
  const against = indexIn(useParam("against")[0], count);
  const comparison = useApi<Comparison>(count > 1 ? `${path}/compare` : null, { step, against });

  const has = (test: typeof hasPhases) => all.columns.some((column) => test(column.step));
  const offersBoth = has(hasGpuWork) && has(hasPhases);
  const stacking = has(hasGpuWork) && !(offersBoth && chosenStacking === "host") ? "gpu" : "host";
  const notes = [
    info.processes.length > 1 && capitalized(describeProcess(info.processes[process])),
    isZoomed && `Steps ${formatCount(from)} to ${formatCount(to - 1)}`,
    columns[0].count > 1 && `Each column shows the slowest of ${formatCount(columns[0].count)} steps`,
  ];
  const actions = (
    <>
      {isZoomed && (
        <button type="button" onClick={() => setParams({ from: null, to: null })}>
          Show all steps
        </button>
      )}
      {offersBoth && <Segmented label="Stack" options={STACKINGS} value={stacking} onChange={setStacking} />}
    </>
  );
  return (
    <>
      <Card title="Step times" note={notes.filter(Boolean).join(" · ")} actions={actions}>
        <Figures reply={all} />
        {zoomed.error && <Failed error={zoomed.error} />}
        <Chart
          process={process}
          reply={shown.current}
          stacking={stacking}
          compared={{
            against: against ?? comparison.data?.against.index ?? null,
            step: count > 1 ? step : null,
          }}
        />
      </Card>
      <Compare
        process={process}
        count={count}
        step={step}
        against={against}
        stacking={stacking}
        loaded={comparison}
      />
      <StepTable process={process} columns={columns} stacking={stacking} />
    </>
  );
}

const NO_STEPS =
  "Nothing marks this process's iterations, and its kernels show no period. Record for longer, or name the function that is one step with `gputap record --step-at`.";

export function Steps(props: Props) {
  const loaded = useApi<StepColumns>(profilePath(props.profile, `processes/${props.process}/steps`));
  if (loaded.data?.count) return <StepViews {...props} all={loaded.data} />;
  return (
    <Card title="Step times">
      <Await loaded={loaded}>
        {({ reason }) => (
          <Empty>
            <Prose text={reason ? `No step was found: ${reason}` : NO_STEPS} />
          </Empty>
        )}
      </Await>
    </Card>
  );
}
