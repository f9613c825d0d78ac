import { useMemo, useRef, useState } from "preact/hooks";
import { isExported } from "../api";
import {
  counted,
  formatCount,
  formatDuration,
  hideTooltip,
  Legend,
  navigate,
  setParams,
  showTooltip,
  useKeys,
  useWidth,
} from "../ui";
import type { StepColumn, StepColumns } from "./api";
import { measurePlot, Plot } from "./Plot";
import { lossOf, partsOf, partsSeen, type Stacking, stepLink, stepName } from "./parts";

const LEAST_DRAG_PX = 6;
const ZOOM_FACTOR = 8;
const KEYS = [
  { keys: ["ArrowLeft", "ArrowRight"], label: "Previous and next column" },
  { keys: ["PageUp", "PageDown", "Home", "End"], label: "Move further" },
  { keys: ["n", "N"], label: "Next and previous slow step" },
  { keys: ["Enter"], label: "Open the step in the timeline" },
  { keys: ["c"], label: "Compare this step" },
  { keys: ["v"], label: "Compare against this step" },
  { keys: ["+", "-", "0"], label: "Zoom in, out, and to all steps" },
];

function describe({ first, count, outliers, step }: StepColumn): string {
  const facts = [
    formatDuration(step.duration_ns),
    step.outlier && "slow",
    step.partial && "partial",
    step.kind !== "training" && step.kind,
    step.batch_size && `batch of ${formatCount(step.batch_size)}`,
    (step.loss !== null || step.loss_not_finite) && `loss ${lossOf(step)}`,
    count > 1 && `the slowest of steps ${formatCount(first)} to ${formatCount(first + count - 1)}`,
    outliers > 1 && `which hold ${counted(outliers, "slow step")}`,
  ];
  return `${stepName(step)}: ${facts.filter(Boolean).join(", ")}`;
}

function ColumnTip({ column, stacking }: { column: StepColumn; stacking: Stacking }) {
  const parts = partsOf(column.step, stacking).filter(({ value }) => value);
  return (
    <div class="step-tip">
      <b>{describe(column)}</b>
      <Legend items={parts.map((part) => ({ ...part, text: <b>{formatDuration(part.value)}</b> }))} />
    </div>
  );
}

interface Props {
  process: number;
  reply: StepColumns;
  stacking: Stacking;
  compared: { step: number | null; against: number | null };
}

export function Chart({ process, reply, stacking, compared }: Props) {
  const { columns, count } = reply;
  const area = useRef<HTMLDivElement>(null);
  const width = useWidth(area);
  const frame = useMemo(() => measurePlot(columns, width), [columns, width]);
  const plot = useMemo(
    () => <Plot reply={reply} stacking={stacking} frame={frame} />,
    [reply, stacking, frame],
  );
  const [cursorStep, setCursorStep] = useState<number | null>(null);
  const [drag, setDrag] = useState<{ x: number; from: number; to: number; moved: boolean } | null>(null);
  useKeys("The chart of steps", KEYS);

  const last = columns.length - 1;
  const [from, to] = [columns[0].first, columns[last].first + columns[last].count];
  const within = (at: number) => Math.min(Math.max(Math.floor(at), 0), last);
  const columnOf = (step: number) => within((step - from) / columns[0].count);
  const cursor = columnOf(cursorStep ?? compared.step ?? from);
  const columnAt = ({ clientX }: MouseEvent) =>
    within(
      (clientX - (area.current as HTMLElement).getBoundingClientRect().left - frame.leftOf(0)) / frame.slot,
    );

  function show(first: number, span: number) {
    if (isExported) return;
    const start = Math.max(0, Math.min(Math.round(first), count - span));
    setParams(span >= count ? { from: null, to: null } : { from: start, to: start + span });
  }

  /** Past either end, the chart follows. */
  function moveTo(step: number) {
    const known = Math.min(Math.max(step, 0), count - 1);
    setCursorStep(known);
    if (known < from || known >= to) show(known - (to - from) / 2, to - from);
  }

  function onKeyDown(event: KeyboardEvent) {
    const { step, first } = columns[cursor];
    const move = (by: number) => () => moveTo(first + by * columns[0].count);
    const visit = (column?: StepColumn) => column && moveTo(column.step.index);
    const zoom = (factor: number) => () => {
      const span = Math.max(2, Math.ceil((to - from) * factor));
      setCursorStep(step.index);
      show(step.index - span / 2, span);
    };
    const actions: Record<string, () => void> = {
      ArrowLeft: move(-1),
      ArrowRight: move(1),
      PageUp: move(-20),
      PageDown: move(20),
      Home: () => moveTo(0),
      End: () => moveTo(count),
      n: () => visit(columns.find(({ outliers }, at) => outliers && at > cursor)),
      N: () => visit(columns.findLast(({ outliers }, at) => outliers && at < cursor)),
      Enter: () => navigate(stepLink(process, step)),
      c: () => setParams({ step: step.index }),
      v: () => setParams({ against: step.index }),
      "+": zoom(1 / ZOOM_FACTOR),
      "=": zoom(1 / ZOOM_FACTOR),
      "-": zoom(ZOOM_FACTOR),
      0: () => show(0, count),
    };
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]();
  }

  function onPointerDown(event: PointerEvent) {
    if (event.button) return;
    area.current?.setPointerCapture(event.pointerId);
    setDrag({ x: event.clientX, from: columnAt(event), to: columnAt(event), moved: false });
  }

  function onPointerMove(event: PointerEvent) {
    if (!drag) return showTooltip(event, <ColumnTip column={columns[columnAt(event)]} stacking={stacking} />);
    hideTooltip();
    setDrag({
      ...drag,
      to: columnAt(event),
      moved: drag.moved || Math.abs(event.clientX - drag.x) > LEAST_DRAG_PX,
    });
  }

  function onPointerUp(event: PointerEvent) {
    if (!drag) return;
    setDrag(null);
    const [left, right] = [columns[Math.min(drag.from, drag.to)], columns[Math.max(drag.from, drag.to)]];
    const { step } = columns[drag.from];
    setCursorStep(step.index);
    if (drag.moved) show(left.first, Math.max(2, right.first + right.count - left.first));
    else if (event.shiftKey) setParams({ step: step.index });
    else if (event.altKey) setParams({ against: step.index });
    else navigate(stepLink(process, step));
  }

  function band(kind: string, first: number, end = first) {
    const [left, right] = [frame.leftOf(Math.min(first, end)), frame.leftOf(Math.max(first, end) + 1)];
    return (
      <span
        key={kind}
        class={`step-band ${kind}`}
        style={{ left: `${left}px`, width: `${right - left}px` }}
      />
    );
  }

  const marks = [
    frame.hasLoss && ["loss", "Loss"],
    stacking === "gpu" && ["duration", "Duration"],
    reply.median_ns !== null && ["median", "Median"],
    columns.some(({ outliers }) => outliers) && ["outlier", "Slow"],
    columns.some(({ partial }) => partial) && ["partial", "Partial"],
    columns.some(({ losses_not_finite }) => losses_not_finite) && ["not-finite", "Loss not finite"],
  ].filter((mark) => mark !== false);
  return (
    <div class="step-chart">
      <div
        class="step-area"
        ref={area}
        role="slider"
        aria-label="Steps"
        aria-valuemin={0}
        aria-valuemax={count - 1}
        aria-valuenow={columns[cursor].step.index}
        aria-valuetext={describe(columns[cursor])}
        tabIndex={0}
        style={{ height: `${frame.height}px` }}
        onKeyDown={onKeyDown}
        onPointerDown={onPointerDown}
        onPointerMove={onPointerMove}
        onPointerUp={onPointerUp}
        onPointerCancel={() => setDrag(null)}
        onPointerLeave={hideTooltip}
      >
        {Object.entries(compared).map(
          ([side, step]) => step !== null && step >= from && step < to && band(side, columnOf(step)),
        )}
        {width > 0 && plot}
        {drag?.moved ? band("range", drag.from, drag.to) : band("cursor", cursor)}
      </div>
      <div class="step-keys">
        <Legend
          items={partsSeen(
            columns.map(({ step }) => step),
            stacking,
          )}
        />
        <ul class="legend">
          {marks.map(([kind, label]) => (
            <li key={kind} class={`step-key ${kind}`}>
              {label}
            </li>
          ))}
        </ul>
        <span class="step-hint muted">
          Click: timeline · Shift-click: compare · Alt-click: against{isExported ? "" : " · Drag: zoom"}
        </span>
        <span class="step-cursor">{describe(columns[cursor])}</span>
      </div>
    </div>
  );
}
