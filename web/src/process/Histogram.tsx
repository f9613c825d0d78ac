import { useMemo } from "preact/hooks";
import type { Loaded } from "../api";
import {
  Await,
  type Column,
  colorOf,
  counted,
  Empty,
  formatCount,
  formatDuration,
  tip,
  useKeys,
} from "../ui";
import type { Durations } from "./replies";
import { type Subject, useReply } from "./subject";

export type Histograms = Loaded<Map<string, Durations>>;

export function useHistograms(subject: Subject, of: "gpu" | "calls" | "operators"): Histograms {
  const { data, error } = useReply<{ rows: Durations[] }>(subject, "durations", { of });
  return { error, data: useMemo(() => data && new Map(data.rows.map((row) => [row.name, row])), [data]) };
}

/** A rare duration must not vanish beside a common one. */
const heightOf = (count: number, most: number) => (count ? Math.max(count / most, 0.08) : 0);

function Spark({ counts, color }: { counts: number[]; color: string }) {
  const most = Math.max(...counts);
  const width = Math.min(72 / counts.length, 4);
  const bars = counts.map(
    (count, at) => `M${at * width} 16h${width}v${-16 * heightOf(count, most)}h${-width}z`,
  );
  return (
    <svg class="spark" viewBox="0 0 72 16" aria-hidden="true">
      <path d={bars.join("")} style={{ fill: colorOf(color) }} />
    </svg>
  );
}

export function spreadColumn<Row extends { name: string }>(
  histograms: Histograms,
  color: (row: Row) => string,
): Column<Row> {
  return {
    key: "spread",
    title: "Spread",
    hint: "A histogram from the shortest to the longest. It sorts by their ratio.",
    width: 88,
    value(row) {
      const edges = histograms.data?.get(row.name)?.edges_ns;
      return edges && edges[edges.length - 1] / Math.max(edges[0], 1);
    },
    render(row) {
      const counts = histograms.data?.get(row.name)?.counts;
      return counts && <Spark counts={counts} color={color(row)} />;
    },
  };
}

interface HistogramProps {
  subject: Subject;
  histograms: Histograms;
  name: string;
  color: string;
  title?: string;
}

const KEYS = [{ keys: ["ArrowLeft", "ArrowRight"], label: "Previous and next bar" }];

function focusNeighbour(event: KeyboardEvent) {
  const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!move) return;
  const bar = event.currentTarget as HTMLElement;
  const bars = [...(bar.parentElement as HTMLElement).querySelectorAll<HTMLElement>("[href]")];
  bars[bars.indexOf(bar) + move]?.focus();
  event.preventDefault();
}

function Bars({ subject, durations, color }: { subject: Subject; durations: Durations; color: string }) {
  const { name, counts, edges_ns, longest } = durations;
  useKeys("Histograms", KEYS);
  const most = Math.max(...counts);
  const [start_ns, max_ns] = longest.at(-1) as [number, number];
  const bars = counts.map((count, at) => {
    const text = `${formatDuration(edges_ns[at])} to ${formatDuration(edges_ns[at + 1])}: ${counted(count, "time")}`;
    const example = longest[at];
    return (
      <a
        key={edges_ns[at]}
        href={example ? subject.linkToTime(...example, name) : undefined}
        tabIndex={at === counts.indexOf(most) ? 0 : -1}
        onKeyDown={focusNeighbour}
        aria-label={text}
        data-count={count}
        {...tip(text)}
      >
        <span
          style={{ height: `${count && Math.max((100 * count) / most, 3)}%`, background: colorOf(color) }}
        />
      </a>
    );
  });
  const ticks = counts.length % 2 ? [0, counts.length] : [0, counts.length / 2, counts.length];
  return (
    <>
      <div class="histogram">
        <span class="muted num">{formatCount(most)}</span>
        <div class="histogram-bars">{bars}</div>
        <div class="axis">
          {ticks.map((at) => (
            <span key={at}>{formatDuration(edges_ns[at])}</span>
          ))}
        </div>
      </div>
      <p class="footnote">
        Logarithmic. A bar opens its longest in the timeline. The longest took{" "}
        <a href={subject.linkToTime(start_ns, max_ns, name)}>{formatDuration(max_ns)}</a>.
      </p>
    </>
  );
}

export function Histogram({ subject, histograms, name, color, title = "Durations" }: HistogramProps) {
  return (
    <section class="pane">
      <h3>{title}</h3>
      <Await loaded={histograms}>
        {(all) => {
          const durations = all.get(name);
          return durations ? (
            <Bars subject={subject} durations={durations} color={color} />
          ) : (
            <Empty>It has no events of its own, as when only its kernels name it.</Empty>
          );
        }}
      </Await>
    </section>
  );
}
