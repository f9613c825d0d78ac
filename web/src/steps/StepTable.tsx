import { useMemo } from "preact/hooks";
import { Card, type Column, formatCount, formatDuration, setParams, Table } from "../ui";
import type { Step, StepColumn } from "./api";
import { formatLoss, lossOf, partsOf, partsSeen, type Stacking, stepLink, stepName } from "./parts";

const marksOf = ({ outlier, partial }: Step) => (outlier ? "slow" : partial ? "partial" : "");

function columnsFor(steps: Step[], stacking: Stacking): Column<Step>[] {
  const parts = partsSeen(steps, stacking).filter(({ name }) => name !== "step");
  const optional: Column<Step>[] = [
    { key: "kind", title: "Kind", width: 80, value: ({ kind }) => (kind === "training" ? null : kind) },
    { key: "batch", title: "Batch", value: (step) => step.batch_size, format: formatCount },
    {
      key: "loss",
      title: "Loss",
      value: (step) => (step.loss_not_finite ? Number.MAX_VALUE : step.loss),
      format: formatLoss,
      render: lossOf,
    },
    {
      key: "events",
      title: "GPU events",
      width: 100,
      value: (step) => step.gpu_events || null,
      format: formatCount,
      render: (step) => formatCount(step.gpu_events),
    },
  ];
  return [
    {
      key: "index",
      title: "Step",
      value: stepName,
      render: (step) => (
        <>
          {stepName(step)}{" "}
          {marksOf(step) && <span class={step.outlier ? "badge alert" : "badge"}>{marksOf(step)}</span>}
        </>
      ),
    },
    { key: "duration", title: "Duration", value: (step) => step.duration_ns, format: formatDuration },
    ...parts.map(({ name, label }) => ({
      key: name,
      title: label,
      width: label.length > 9 ? 140 : 92,
      value: (step: Step) => partsOf(step, stacking).find((part) => part.name === name)?.value,
      format: formatDuration,
    })),
    ...optional.filter(({ value }) => steps.some((step) => value(step) != null)),
    {
      key: "compare",
      title: "",
      width: 168,
      value: () => null,
      render: ({ index }) => (
        <span class="step-buttons">
          <button type="button" tabIndex={-1} onClick={() => setParams({ step: index })}>
            Compare
          </button>
          <button type="button" tabIndex={-1} onClick={() => setParams({ against: index })}>
            Against
          </button>
        </span>
      ),
    },
  ];
}

export function StepTable({
  process,
  columns,
  stacking,
}: {
  process: number;
  columns: StepColumn[];
  stacking: Stacking;
}) {
  const steps = useMemo(() => columns.map(({ step }) => step), [columns]);
  const shown = useMemo(() => columnsFor(steps, stacking), [steps, stacking]);
  const each = columns[0].count;
  return (
    <Card title="Steps in the chart" note={each > 1 && `The slowest of every ${formatCount(each)}`}>
      <Table
        id="steps"
        label="steps"
        rows={steps}
        columns={shown}
        height={10}
        sort={each > 1 ? "-duration" : "index"}
        search={steps.length > 10 && marksOf}
        link={(step) => stepLink(process, step)}
      />
    </Card>
  );
}
