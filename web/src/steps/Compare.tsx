import { isExported, type Loaded } from "../api";
import { SideBars, StepInput } from "../compare/changes";
import { formatChange } from "../compare/work";
import {
  Await,
  Card,
  Empty,
  formatDuration,
  formatPercent,
  Loading,
  link,
  Stat,
  Stats,
  setParams,
} from "../ui";
import type { Comparison, Step } from "./api";
import { Differences } from "./Differences";
import { partsOf, partsSeen, type Stacking, stepLink, stepName } from "./parts";

function Balance({
  process,
  comparison,
  stacking,
  isTypical,
}: {
  process: number;
  comparison: Comparison;
  stacking: Stacking;
  isTypical: boolean;
}) {
  const { step, against } = comparison;
  const partOf = (one: Step, name: string) =>
    partsOf(one, stacking).find((part) => part.name === name)?.value ?? 0;
  const isKnown = stacking === "host" || (step.gpu_time && against.gpu_time);
  const parts = isKnown ? partsSeen([step, against], stacking).filter(({ name }) => name !== "step") : [];
  const change = step.duration_ns - against.duration_ns;
  return (
    <>
      <Stats>
        <Stat
          label="Duration"
          value={formatChange(change)}
          note={
            change
              ? `${formatPercent(Math.abs(change), against.duration_ns)} ${change > 0 ? "longer" : "shorter"}`
              : "the same"
          }
        />
        {parts.map(({ name, label }) => (
          <Stat
            key={name}
            label={label}
            color={name}
            value={formatChange(partOf(step, name) - partOf(against, name))}
            note={`${formatDuration(partOf(step, name))} against ${formatDuration(partOf(against, name))}`}
          />
        ))}
      </Stats>
      <SideBars
        bars={(["step", "against"] as const).map((side) => {
          const one = comparison[side];
          return {
            side,
            name: (
              <>
                <a href={stepLink(process, one)}>{stepName(one)}</a>{" "}
                {side === "against" && isTypical && <span class="badge">typical</span>}
                {one.outlier && <span class="badge alert">slow</span>}
                {one.partial && <span class="badge">partial</span>}
              </>
            ),
            duration_ns: one.duration_ns,
            note: stacking === "gpu" && `GPU span ${formatDuration(one.gpu_time?.span_ns)}`,
            parts: partsOf(one, stacking),
            lacks: stacking === "gpu" && !one.gpu_time && "GPU tracing did not cover it",
          };
        })}
      />
    </>
  );
}

interface Props {
  process: number;
  count: number;
  step: number | null;
  against: number | null;
  stacking: Stacking;
  loaded: Loaded<Comparison>;
}

export function Compare({ process, count, step, against, stacking, loaded }: Props) {
  if (count < 2)
    return (
      <Card title="What differs">
        <Empty>There is only one step. Record for longer to compare two.</Empty>
      </Card>
    );
  const actions = (
    <>
      <StepInput placeholder="typical" name="step" label="Step" value={step} count={count} />
      <StepInput placeholder="typical" name="against" label="against" value={against} count={count} />
      <button type="button" disabled={against === null} onClick={() => setParams({ against: null })}>
        Use the typical step{" "}
      </button>
      {loaded.data && !isExported && (
        <a
          href={link("compare", {
            a_process: process,
            b_process: process,
            a_step: loaded.data.against.index,
            b_step: loaded.data.step.index,
          })}
        >
          Explain it
        </a>
      )}
    </>
  );
  return (
    <Card
      title="What differs"
      note={against === null && "The typical step is the one nearest to the median duration"}
      actions={actions}
    >
      {!loaded.data && !loaded.error ? (
        <Loading>Reading the events of this process. Other steps then come sooner.</Loading>
      ) : (
        <Await loaded={loaded}>
          {(comparison) => (
            <>
              <Balance
                process={process}
                comparison={comparison}
                stacking={stacking}
                isTypical={against === null}
              />
              <Differences process={process} comparison={comparison} />
            </>
          )}
        </Await>
      )}
    </Card>
  );
}
