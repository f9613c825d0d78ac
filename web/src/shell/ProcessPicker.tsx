import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { ProcessEntry } from "../api";
import {
  counted,
  describeProcess,
  Empty,
  Icon,
  link,
  navigate,
  route,
  shortPath,
  useKeys,
  type View,
} from "../ui";
import { Dialog } from "./Dialog";

interface PickerProps {
  processes: ProcessEntry[];
  current: number;
  view: View;
}

const MAX_LISTED = 100;

/** The same view and tab, of another process. */
const linkTo = (view: View, process: number) =>
  link(view === "steps" || view === "timeline" || view === "memory" ? view : "process", {
    process,
    tab: route.value.params.get("tab"),
  });

/** A number finds that rank or pid first. */
function find(processes: ProcessEntry[], query: string): ProcessEntry[] {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const isExact = ({ rank, pid }: ProcessEntry) =>
    Number(words.includes(`${rank}`) || words.includes(`${pid}`));
  const textOf = (one: ProcessEntry) =>
    [describeProcess(one), one.host, one.command, one.file].join(" ").toLowerCase();
  return processes
    .filter((process) => words.every((word) => textOf(process).includes(word)))
    .sort((a, b) => isExact(b) - isExact(a));
}

function Choices({ processes, view, onClose }: PickerProps & { onClose: () => void }) {
  const [query, setQuery] = useState("");
  const [at, setAt] = useState(0);
  const list = useRef<HTMLElement>(null);
  const found = find(processes, query);
  const listed = found.slice(0, MAX_LISTED);
  useLayoutEffect(() => void list.current?.children[at]?.scrollIntoView({ block: "nearest" }), [at]);

  function onKeyDown(event: KeyboardEvent) {
    const move = Number(event.key === "ArrowDown") - Number(event.key === "ArrowUp");
    if (!listed.length || (!move && event.key !== "Enter")) return;
    event.preventDefault();
    if (move) return setAt((at + move + listed.length) % listed.length);
    navigate(linkTo(view, listed[at].index));
    onClose();
  }

  return (
    <Dialog title="Go to a process" onClose={onClose}>
      <input
        autofocus
        placeholder="Rank, pid, host or command"
        aria-label="Find a process"
        onKeyDown={onKeyDown}
        onInput={(event) => {
          setQuery(event.currentTarget.value);
          setAt(0);
        }}
      />
      <nav class="choices" ref={list}>
        {listed.map((process, position) => (
          <a
            key={process.index}
            class="choice"
            href={linkTo(view, process.index)}
            aria-current={position === at}
            onClick={onClose}
          >
            <span class="clip">{describeProcess(process)}</span>
            <span class="clip muted">{process.host}</span>
            <span class="clip muted">{process.command ?? shortPath(process.file ?? "")}</span>
          </a>
        ))}
      </nav>
      {!found.length && <Empty>No process matches “{query}”.</Empty>}
      {found.length > listed.length && (
        <p class="muted">And {counted(found.length - listed.length, "other")}. Type to narrow them down.</p>
      )}
    </Dialog>
  );
}

export function ProcessPicker(props: PickerProps) {
  const { processes, current, view } = props;
  const [isOpen, setOpen] = useState(false);
  const isShown = view === "process" || view === "steps" || view === "memory";
  const move = (by: number) => navigate(linkTo(view, (current + by + processes.length) % processes.length));
  useKeys("Everywhere", [
    { keys: ["p"], label: "Go to a process", run: () => setOpen(true) },
    ...(isShown
      ? [
          {
            keys: ["<", ">"],
            label: "Previous and next process",
            run: ({ key }: KeyboardEvent) => move(key === "<" ? -1 : 1),
          },
        ]
      : []),
  ]);
  return (
    <div class="picker">
      {isShown && (
        <button type="button" class="quiet" aria-label="Previous process" onClick={() => move(-1)}>
          <Icon name="left" />
        </button>
      )}
      <button type="button" class="button" aria-haspopup="dialog" onClick={() => setOpen(true)}>
        {isShown && processes[current]
          ? describeProcess(processes[current])
          : counted(processes.length, "process", "processes")}
        <Icon name="down" />
      </button>
      {isShown && (
        <button type="button" class="quiet" aria-label="Next process" onClick={() => move(1)}>
          <Icon name="right" />
        </button>
      )}
      {isOpen && <Choices {...props} onClose={() => setOpen(false)} />}
    </div>
  );
}
