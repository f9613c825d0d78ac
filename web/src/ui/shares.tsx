import type { ComponentChildren } from "preact";
import type { GpuTime } from "../api";
import { tip } from "./Tooltip";
import { colorOf } from "./theme";
import { formatDuration, formatPercent, type Known } from "./units";

export interface Part {
  name: string; // of its colour
  label: string;
  value: number;
}

/** The four shares of the text report, which add up to the span. */
export const gpuParts = (time: GpuTime): Part[] => [
  { name: "compute", label: "Compute", value: time.compute_ns },
  { name: "comm", label: "Communication", value: time.exposed_comm_ns },
  { name: "memory", label: "Memory", value: time.exposed_memory_ns },
  { name: "idle", label: "Idle", value: time.idle_ns },
];

export const Swatch = ({ name }: { name: string }) => (
  <span class="swatch" style={{ background: colorOf(name) }} />
);

export function Legend({ items }: { items: { name: string; label: string; text?: ComponentChildren }[] }) {
  return (
    <ul class="legend">
      {items.map(({ name, label, text }) => (
        <li key={label}>
          <Swatch name={name} />
          {label} {text}
        </li>
      ))}
    </ul>
  );
}

interface ShareBarProps {
  parts: Part[];
  legend?: boolean; // without it, the bar is thin enough for a table's cell
  format?: (value: number) => string;
}

export function ShareBar({ parts, legend, format = formatDuration }: ShareBarProps) {
  const whole = parts.reduce((sum, part) => sum + part.value, 0);
  const describe = (part: Part) =>
    `${part.label} ${formatPercent(part.value, whole)} (${format(part.value)})`;
  const shown = parts.filter((part) => part.value > 0);
  const bar = (
    <div class="share-bar" role="img" aria-label={shown.map(describe).join(", ")}>
      {shown.map((part) => (
        <span
          key={part.label}
          style={{ flexGrow: (1000 * part.value) / whole, background: colorOf(part.name) }}
          {...tip(describe(part))}
        />
      ))}
    </div>
  );
  if (!legend) return bar;
  const textOf = ({ value }: Part) => (
    <>
      <b>{formatPercent(value, whole)}</b> {value > 0 && <span class="muted">{format(value)}</span>}
    </>
  );
  return (
    <div class="share">
      {bar}
      <Legend items={parts.map((part) => ({ ...part, text: textOf(part) }))} />
    </div>
  );
}

/** A share as a bar and a percentage. */
export function Meter({
  value,
  whole = 1,
  color = "accent",
}: {
  value: Known;
  whole?: Known;
  color?: string;
}) {
  const percent = value && whole ? Math.min(100, (100 * value) / whole) : 0;
  return (
    <span class="meter">
      <span class="meter-track">
        <span style={{ width: `${percent}%`, background: colorOf(color) }} />
      </span>
      <span class="num">{formatPercent(value, whole)}</span>
    </span>
  );
}
