// What several pages of the console are built from.

import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import {
  type Column,
  capitalized,
  colorOf,
  counted,
  formatCount,
  Prose,
  setParams,
  useKeys,
  useParam,
} from "../ui";
import { filterRows } from "../ui/tableRows";
import type { CaptureEntry } from "./api";

interface Parent {
  children?: ComponentChildren;
}

export function PageHead({ title, note, children }: Parent & { title: string; note?: ComponentChildren }) {
  return (
    <header class="fleet-head">
      <div>
        <h1>{title}</h1>
        {note && <p class="muted">{note}</p>}
      </div>
      <div class="card-actions">{children}</div>
    </header>
  );
}

const STATE_COLORS: Record<string, string> = {
  done: "good",
  connected: "good",
  running: "good",
  failed: "alert",
  offline: "alert",
  partial: "warn",
  conflict: "warn",
  cancelled: "faint",
  waiting: "blocked",
  pending: "blocked",
  succeeded: "faint",
  attaching: "launch",
  armed: "operator",
  analysing: "python",
  uploading: "transfer",
};

export const colorOfState = (state: string) => STATE_COLORS[state] ?? "accent";

export const State = ({ state }: { state: string }) => (
  <span class="status">
    <span style={{ background: colorOf(colorOfState(state)) }} />
    {capitalized(state)}
  </span>
);

export function Outcome({ capture: { state, failed_count } }: { capture: CaptureEntry }) {
  if (state !== "done" || !failed_count) return <State state={state} />;
  return (
    <>
      <State state="partial" />
      <span class="muted">: {formatCount(failed_count)} missing</span>
    </>
  );
}

export function Problem({ text }: { text?: string | null }) {
  return (
    text && (
      <p class="state failed" role="alert">
        <Prose text={capitalized(text)} />
      </p>
    )
  );
}

/** Where there is no clipboard, as over plain HTTP, the button selects the text. */
export function Command({ text }: { text: string }) {
  const [said, say] = useState<string | null>(null);
  const code = useRef<HTMLElement>(null);
  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      say("Copied");
    } catch {
      getSelection()?.selectAllChildren(code.current as HTMLElement);
      say("Press Ctrl+C");
    }
  }
  return (
    <div class="command">
      <code ref={code}>
        {text.split(/(?<= )(?=--)/).map((option) => (
          <span>{option}</span>
        ))}
      </code>
      <button type="button" class="quiet" onClick={copy} onBlur={() => say(null)}>
        {said ?? "Copy"}
      </button>
    </div>
  );
}

/** The search of a page's list, in the URL as `q`. A new search starts on the first page. */
export function SearchBar({ label, children }: Parent & { label: string }) {
  const [query] = useParam("q");
  function leave(event: KeyboardEvent) {
    if (event.key !== "ArrowDown" && event.key !== "Enter") return;
    event.preventDefault();
    const card = (event.currentTarget as HTMLElement).closest(".card");
    card?.querySelector<HTMLElement>("[data-row]")?.focus();
  }
  return (
    <div class="table-bar">
      <input
        type="search"
        placeholder={label}
        aria-label={label}
        value={query ?? ""}
        onInput={(event) => setParams({ q: event.currentTarget.value, before: null })}
        onKeyDown={leave}
      />
      {children}
    </div>
  );
}

/** For a SearchBar: how many it found, and what can be done with those. */
export function Found({ count, all, noun, children }: Parent & { count: number; all: number; noun: string }) {
  return (
    <>
      <span class="muted" role="status">
        {count < all && `${formatCount(count)} of `}
        {counted(all, noun)}
      </span>
      <div class="card-actions">{children}</div>
    </>
  );
}

export const matching = <Row,>(rows: Row[], query: string | null, textOf: (row: Row) => string) =>
  filterRows(
    rows.map((row, index) => ({ row, index })),
    query ?? "",
    textOf,
  ).map(({ row }) => row);

/** `before` in the URL lists where each page but the first begins, so that there is a way back. */
export function usePaging() {
  const marks = useParam("before")[0]?.split(",") ?? [];
  const turn = (to: unknown[]) => setParams({ before: to.join(",") }, { push: true });
  const buttons = (next: string | number | null) =>
    (marks.length > 0 || next !== null) && (
      <nav class="card-actions" aria-label="Pages">
        <span class="muted">Page {marks.length + 1}</span>
        <button type="button" disabled={!marks.length} onClick={() => turn(marks.slice(0, -1))}>
          Newer
        </button>
        <button type="button" disabled={next === null} onClick={() => turn([...marks, next])}>
          Older
        </button>
      </nav>
    );
  return { before: marks.at(-1), buttons };
}

export interface Box {
  label: string;
  isChosen: boolean;
  isPart?: boolean; // only some of its processes are
  isFixed?: boolean;
  set: (isChosen: boolean) => void;
}

/** For a table within Choosable. */
export const boxColumn = <Row,>(boxOf: (row: Row) => Box): Column<Row> => ({
  key: "chosen",
  title: "✓",
  hint: "Sort the chosen ones first",
  width: 40,
  value: (row) => Number(!boxOf(row).isChosen),
  render(row) {
    const { label, isChosen, isPart, isFixed, set } = boxOf(row);
    return (
      <input
        type="checkbox"
        tabIndex={-1}
        aria-label={label}
        checked={isChosen}
        indeterminate={isPart}
        disabled={isFixed}
        onChange={() => set(!isChosen)}
      />
    );
  },
});

/** Space ticks the box of the row that has the focus. */
export function Choosable({ label, children }: Parent & { label: string }) {
  useKeys("Tables", [{ keys: [" "], label: "Choose the row" }]);
  function onKeyDown(event: KeyboardEvent) {
    const row = event.target as HTMLElement;
    if (event.key !== " " || !row.matches("[data-row]")) return;
    event.preventDefault();
    row.querySelector("input")?.click();
  }
  return (
    <fieldset class="choosable" aria-label={label} onKeyDown={onKeyDown}>
      {children}
    </fieldset>
  );
}
