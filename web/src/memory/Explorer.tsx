// The chart of one heap, and below it what the heap holds at the chosen instant.

import { isExported } from "../api";
import { Card, counted, formatBytes, Segmented, setParams, useParam } from "../ui";
import type { Instant } from "./api";
import { Chart } from "./Chart";
import { Details } from "./Details";
import { ByLine, ByStack, signed } from "./Holders";
import { SegmentMap } from "./SegmentMap";
import { type Scoped, useChoices, useInstant } from "./scope";

/** A choice that the URL keeps. `resets` are the keys that lose their meaning with it. */
function useChoice(
  name: string,
  label: string,
  labels: Record<string, string>,
  fallback: string,
  resets: string[] = [],
) {
  const named = useParam(name)[0] ?? "";
  const value = Object.hasOwn(labels, named) ? named : fallback;
  const options = Object.entries(labels).map(([value, label]) => ({ value, label }));
  const choose = (to: string) =>
    setParams({ ...Object.fromEntries(resets.map((key) => [key, null])), [name]: to });
  return [
    value,
    <Segmented key={name} label={label} options={options} value={value} onChange={choose} />,
  ] as const;
}

function ShowAll() {
  return (
    useParam("from")[0] !== null && (
      <button type="button" onClick={() => setParams({ from: null, to: null })}>
        Show all
      </button>
    )
  );
}

function Jumps({ scope, instant }: Scoped & { instant: Instant }) {
  const { start, peak, end, ooms } = scope.heap;
  const places = Object.entries({ Start: start, Peak: peak, "Out of memory": ooms.rows[0], End: end }).filter(
    ([, one]) => one,
  );
  const href = scope.linkTo(instant);
  return (
    <>
      {href && <a href={href}>Show in the timeline</a>}
      <Segmented
        label="Instant"
        options={places.map(([label]) => ({ value: label, label }))}
        value={places.findLast(([, one]) => one.moment === instant.moment)?.[0] ?? ""}
        onChange={(to) => scope.goTo(Object.fromEntries(places)[to])}
      />
    </>
  );
}

export function Explorer({ scope }: Scoped) {
  const { heap, hasTimes } = scope;
  const choices = useChoices(scope);
  const instant = useInstant(scope, choices.at);
  const compared = [useInstant(scope, choices.since), useInstant(scope, choices.until)];
  const [by, byPicker] = useChoice("by", "Bands", { block: "Blocks", line: "Lines" }, "block");
  const [floor, floorPicker] = useChoice(
    "floor",
    "Scale",
    { zero: "From zero", steady: "What changes" },
    heap.is_steady ? "steady" : "zero",
  );
  const [, axisPicker] = useChoice("axis", "Axis", { time: "Time", order: "Order" }, "time", ["from", "to"]);
  const tabs = { lines: "Lines", flame: "Flame graph", segments: "Segments", difference: "Difference" };
  const [tab, tabPicker] = useChoice("tab", "Shown", tabs, "lines", ["zoom"]);
  const [form, formPicker] = useChoice(
    "form",
    "Form",
    { lines: "By line", flame: "Stacks that grew" },
    "lines",
    ["zoom"],
  );

  const compares = tab === "difference";
  const asked = compares ? scope.ask(choices.until, choices.since) : scope.ask(choices.at);
  const Shown = { lines: ByLine, flame: ByStack, segments: SegmentMap }[compares ? form : tab] ?? ByLine;
  const notes = [
    counted(heap.blocks, "block"),
    heap.end.moment <= 1
      ? "The snapshot has no events; torch.cuda.memory._record_memory_history() records them"
      : scope.axis === "order" &&
        (hasTimes ? "The axis counts events" : "The data has no times, so the axis is the order of events"),
    heap.infers_steps && "Steps are inferred from the allocations",
    floor === "steady" && "Blocks that live through the whole view lie below the axis",
    !heap.knows_baseline && "Blocks that are older than the recording and were never freed are not known",
  ];
  const [since, until] = compared;
  const told = compares
    ? `${signed(formatBytes)(until.live_bytes - since.live_bytes)} from ${scope.describe(since)} to ${scope.describe(until)}`
    : `${formatBytes(instant.live_bytes)} at ${scope.describe(instant)}`;
  const isNarrowed = choices.since > 0 || choices.until < heap.end.moment;
  return (
    <>
      <Card
        title="Active memory"
        note={notes.filter(Boolean).join(" · ")}
        actions={[<ShowAll key="all" />, byPicker, floorPicker, hasTimes && !isExported && axisPicker]}
      >
        <div class="memory-stage">
          <Chart
            key={scope.axis}
            scope={scope}
            by={by}
            floor={floor}
            instant={instant}
            compared={compares ? compared : undefined}
          />
          <Details scope={scope} />
        </div>
      </Card>
      <section class="card memory-instant" aria-label="Live memory">
        <header>
          {tabPicker}
          <h2 aria-live="polite">{told}</h2>
          <div class="card-actions">
            {compares && isNarrowed && (
              <button type="button" onClick={() => setParams({ since: null, until: null })}>
                Start to end
              </button>
            )}
            {compares ? formPicker : !isExported && <Jumps scope={scope} instant={instant} />}
          </div>
        </header>
        <Shown key={tab} scope={scope} asked={asked} />
      </section>
    </>
  );
}
