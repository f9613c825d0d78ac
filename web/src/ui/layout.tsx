import { type ComponentChildren, Fragment } from "preact";
import { Swatch } from "./shares";
import { tip } from "./Tooltip";

interface Parent {
  children?: ComponentChildren;
}

interface CardProps extends Parent {
  title: string;
  note?: ComponentChildren;
  actions?: ComponentChildren;
}

export function Card({ title, note, actions, children }: CardProps) {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {note && <span class="card-note">{note}</span>}
        {actions && <div class="card-actions">{actions}</div>}
      </header>
      {children}
    </section>
  );
}

/** Cards side by side, where the window is wide enough. */
export const Columns = ({ children }: Parent) => <div class="columns">{children}</div>;

export const Stats = ({ children }: Parent) => <dl class="stats">{children}</dl>;

interface StatProps {
  label: string;
  value: ComponentChildren;
  note?: ComponentChildren;
  color?: string;
}

export function Stat({ label, value, note, color }: StatProps) {
  return (
    <div class="stat" data-stat={label}>
      <dt>
        {color && <Swatch name={color} />}
        {label}
      </dt>
      <dd class="stat-value">{value}</dd>
      {note && <dd class="stat-note">{note}</dd>}
    </div>
  );
}

/** Labels and their values. Those without a value are left out. */
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }) {
  const known = Object.entries(facts).filter(([, value]) => value != null && value !== "" && value !== false);
  return (
    <dl class="facts">
      {known.map(([label, value]) => (
        <Fragment key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </Fragment>
      ))}
    </dl>
  );
}

/** A name from the job, whole in its tooltip. */
export function Name({ text, short, color }: { text: string; short?: string; color?: string }) {
  return (
    <span class="mono" {...tip(<span class="mono">{text}</span>)}>
      {color && <Swatch name={color} />}
      {short ?? text}
    </span>
  );
}

interface SegmentedProps<Value> {
  label: string;
  options: { value: Value; label: string }[];
  value: Value;
  onChange: (value: Value) => void;
}

export function Segmented<Value extends string>({ label, options, value, onChange }: SegmentedProps<Value>) {
  return (
    <fieldset class="segmented" aria-label={label}>
      {options.map((option) => (
        <button
          type="button"
          key={option.value}
          aria-pressed={option.value === value}
          onClick={() => onChange(option.value)}
        >
          {option.label}
        </button>
      ))}
    </fieldset>
  );
}
