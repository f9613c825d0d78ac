import { useState } from "preact/hooks";
import {
  Await,
  Card,
  Empty,
  formatBytes,
  formatCount,
  formatDuration,
  formatRate,
  hideTooltip,
  type Known,
  labelOf,
  showTooltip,
  timelineLink,
  UNKNOWN,
  useParam,
} from "../ui";
import { Footnote, leftOut, Why } from "./columns";
import type { Counter, List } from "./replies";
import { type TabProps, useReply } from "./subject";

const GROUPS: Record<string, [title: string, note?: string]> = {
  gpu: ["Cards", "with whatever else uses them"],
  process: ["The process", "one core is 100%"],
  dcgm: ["DCGM", "as its exporter gives them"],
  rdma: ["RDMA", "of the node"],
  network: ["Network", "of the network namespace"],
  cgroup: ["The cgroup"],
  node: ["The node"],
  other: ["Counters", "as the trace gives them"],
};
const LEADING = [
  "utilisation",
  "sm_active",
  "tensor_active",
  "memory_bandwidth",
  "memory_used",
  "power_watts",
  "cpu_percent",
  "rss",
];
const UNITS: Record<string, string> = {
  percent: "%",
  watts: " W",
  celsius: " °C",
  mhz: " MHz",
  cores: " cores",
};
const ACRONYMS = /\b(sm|cpu|gpu|rss|io|ip|tcp|fp\d+|pcie|nvlink)\b/gi;
const [WIDTH, HEIGHT] = [240, 48];

function groupOf({ name, is_metric }: Counter): string {
  const prefix = name.split(".")[0].replace(/^(ip|tcp)$/, "network");
  return is_metric && Object.hasOwn(GROUPS, prefix) ? prefix : "other";
}

function titleOf(counter: Counter): string {
  const group = groupOf(counter);
  if (group === "other" || group === "dcgm") return counter.name;
  const words = counter.name
    .replace(`${group}.`, "")
    .replaceAll(".", "_")
    .replace(/_(percent|watts|celsius|mhz|cores|bytes|bytes_per_s)$/, "");
  return labelOf(words.replace(/_count$/, "s")).replace(ACRONYMS, (word) =>
    word.toUpperCase().replace("PCIE", "PCIe").replace("NVLINK", "NVLink"),
  );
}

/** In the unit that a metric's name ends in, as the text report has it. */
function formatValue({ name, is_metric }: Counter, value: Known): string {
  if (value == null) return UNKNOWN;
  const unit = (is_metric && /_(bytes_per_s|[a-z]+)$/.exec(name)?.[1]) || "";
  if (unit === "count") return formatCount(value);
  if (unit.startsWith("bytes")) return (unit === "bytes" ? formatBytes : formatRate)(Math.round(value));
  const isTiny = is_metric && Math.abs(value) < 0.005;
  const digits = Math.abs(value) >= 100 ? value.toFixed(0) : Number(isTiny ? 0 : value.toPrecision(3));
  return `${digits}${UNITS[unit] ?? ""}`;
}

function Chart({ subject, counter }: TabProps & { counter: Counter }) {
  const [pointed, setPointed] = useState<number | null>(null);
  const { points } = counter;
  const start_ns = Math.min(subject.entry.start_ns, points[0][0]);
  const span_ns = Math.max(subject.entry.end_ns, points[points.length - 1][0], start_ns + 1) - start_ns;
  const low = Math.min(0, ...points.map((point) => point[1]));
  const high = Math.max(
    ...points.map((point) => point[2]),
    /^gpu\..*_percent$/.test(counter.name) ? 100 : low,
  );
  const x = (time_ns: number) => (WIDTH * (time_ns - start_ns)) / span_ns;
  const y = (value: number) => HEIGHT - ((HEIGHT - 2) * (value - low)) / (high - low || 1);
  const steps = points.map(([time_ns, min, max, last]) => `H${x(time_ns)}V${y(min)}V${y(max)}V${y(last)}`);
  const line = `M${x(points[0][0])} ${y(points[0][3])}${steps.join("")}H${WIDTH}`;
  const format = (value: Known) => formatValue(counter, value);

  function point(event: PointerEvent) {
    const { left, width } = (event.currentTarget as Element).getBoundingClientRect();
    const at = (WIDTH * (event.clientX - left)) / width;
    const [time_ns, min, max] = points.findLast(([time]) => x(time) <= at) ?? points[0];
    setPointed(at);
    showTooltip(
      event,
      `${min === max ? format(min) : `${format(min)} to ${format(max)}`} at ${formatDuration(time_ns)}`,
    );
  }

  function leave() {
    setPointed(null);
    hideTooltip();
  }

  return (
    <a
      class="chart"
      data-metric={counter.name}
      href={timelineLink({ process: subject.entry.index, track: counter.track })}
    >
      <span class="clip" title={counter.name}>
        {titleOf(counter)} <span class="muted">{counter.label}</span>
      </span>
      <span class="chart-figures">
        <b>{format(counter.total ?? counter.mean)}</b>
        <span class="muted clip">
          {counter.total === null ? `${format(counter.min)} to ${format(counter.max)}` : "in all"}
        </span>
      </span>
      <svg
        viewBox={`0 0 ${WIDTH} ${HEIGHT}`}
        preserveAspectRatio="none"
        aria-hidden="true"
        onPointerMove={point}
        onPointerLeave={leave}
      >
        <path class="chart-area" d={`${line}V${y(0)}H${x(points[0][0])}z`} />
        <path class="chart-line" d={line} />
        {pointed !== null && <path class="chart-pointer" d={`M${pointed} 0V${HEIGHT}`} />}
      </svg>
    </a>
  );
}

function Group({ subject, group, counters }: TabProps & { group: string; counters: Counter[] }) {
  const [title, note] = GROUPS[group];

  const place = ({ name }: Counter) =>
    LEADING.findIndex((start) => name.startsWith(`${group}.${start}`)) >>> 0;
  const isSteady = ({ points }: Counter) =>
    points.every(([, min, max]) => min === max && min === points[0][1]);
  const varying = counters.filter((counter) => !isSteady(counter)).sort((a, b) => place(a) - place(b));
  const steady = counters.filter(isSteady);
  return (
    <Card title={title} note={note}>
      {varying.length > 0 && (
        <div class="charts">
          {varying.map((counter) => (
            <Chart key={counter.track} subject={subject} counter={counter} />
          ))}
        </div>
      )}
      {steady.length > 0 && (
        <section class="pane">
          <h3>Unchanged throughout</h3>
          <ul class="charts steady">
            {steady.map((counter) => (
              <li key={counter.track} data-metric={counter.name} title={counter.name}>
                <span class="clip">
                  {titleOf(counter)} <span class="muted">{counter.label}</span>
                </span>
                <b class="num">{formatValue(counter, counter.total ?? counter.mean)}</b>
              </li>
            ))}
          </ul>
        </section>
      )}
    </Card>
  );
}

function Groups({ subject, list }: TabProps & { list: List<Counter> }) {
  const [query, setQuery] = useParam("q");
  if (!list.count)
    return (
      <Card title="Metrics">
        <Why
          text={
            subject.report.origin
              ? "The trace has no counters."
              : subject.whyEmpty("metrics", "The capture was too short for a reading.")
          }
        />
      </Card>
    );
  const found = list.rows.filter((row) =>
    `${row.name} ${titleOf(row)} ${row.label ?? ""}`.toLowerCase().includes(query?.toLowerCase() ?? ""),
  );
  return (
    <>
      <div class="table-bar">
        <input
          type="search"
          placeholder="Search"
          aria-label="Search metrics"
          value={query ?? ""}
          onInput={(event) => setQuery(event.currentTarget.value)}
        />
        <span class="muted">
          The figure is the mean over time. Charts start at zero, and end at the peak or at all of a card.
        </span>
      </div>
      {!found.length && <Empty>No metric holds “{query}”.</Empty>}
      {Object.keys(GROUPS).map((group) => {
        const counters = found.filter((counter) => groupOf(counter) === group);
        return (
          counters.length > 0 && <Group key={group} subject={subject} group={group} counters={counters} />
        );
      })}
      {leftOut(list) && <Footnote>{leftOut(list)}</Footnote>}
    </>
  );
}

export function Metrics({ subject }: TabProps) {
  return (
    <Await loaded={useReply<List<Counter>>(subject, "counters")}>
      {(list) => <Groups subject={subject} list={list} />}
    </Await>
  );
}
