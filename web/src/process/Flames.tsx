import { useMemo } from "preact/hooks";
import { isExported } from "../api";
import { Await, Card, formatCount, formatDuration, Segmented, setParams, useParam } from "../ui";
import { Footnote, Why } from "./columns";
import { FlameGraph } from "./FlameGraph";
import { buildTree, labelOfFrame } from "./flameTree";
import { NO_GPU_WORK } from "./Idle";
import type { Flame, FlameFrame } from "./replies";
import type { Report } from "./report";
import { type Subject, type TabProps, useReply } from "./subject";

interface Graph {
  label: string;
  note: string;
  /** The route's kinds, each with its label. */
  kinds: Record<string, string>;
  has: (report: Report) => unknown;
  whyEmpty: (subject: Subject) => string;
  /** The threads that the report does not take for idle. */
  active?: (report: Report) => { tid: number }[];
}

const GRAPHS: Graph[] = [
  {
    label: "Python",
    note: "sampled stacks",
    kinds: { python: "Wall time", "python-cpu": "On CPU", "python-off-cpu": "Off CPU" },
    has: (report) => report.python_threads.length,
    whyEmpty: (subject) => subject.whyEmpty("python", "No Python sample is of this kind."),
    active: (report) => report.python_threads.filter((thread) => thread.counted),
  },
  {
    label: "Native",
    note: "sampled stacks, with their Python frames",
    kinds: { cpu: "On CPU", "off-cpu": "Off CPU" },
    has: (report) => report.cpu_time,
    whyEmpty: (subject) => subject.whyEmpty("cpu", "No native sample is of this kind."),
    active: (report) => report.cpu_threads.filter((thread) => !thread.idle),
  },
  {
    label: "GPU work",
    note: "GPU time, under the code that launched it",
    kinds: { gpu: "" },
    has: (report) => report.gpu_events.all,
    whyEmpty: (subject) => subject.whyEmpty("kernels", NO_GPU_WORK),
  },
  {
    label: "Traced calls",
    note: "wall time in calls, ranges and operators, over all threads",
    kinds: { host: "" },
    has: () => true,
    whyEmpty: ({ report }) =>
      report.origin
        ? "The trace has no calls or ranges on the host."
        : "No call or range was traced; `gputap record --with pycalls` traces each Python call.",
  },
];

// As src/serve/process/routes.c exports them.
const EXPORTED_NODES = 4000;

function Threads({ subject, graph, flame }: TabProps & { graph: Graph; flame: Flame }) {
  const [named] = useParam("thread");
  const threads = useMemo(
    () =>
      flame.nodes
        .filter(([parent]) => parent < 0)
        .map(([, frame, total_ns]) => ({ frame: flame.frames[frame], total_ns })),
    [flame],
  );
  const active = new Set(graph.active?.(subject.report).map(({ tid }) => tid));
  const activeCount = threads.filter(({ frame }) => active.has(frame.tid ?? 0)).length;
  const hasIdle = activeCount > 0 && activeCount < threads.length;
  const isKnown = named === "all" || threads.some(({ frame }) => String(frame.tid) === named);
  const choice = isKnown ? (named as string) : hasIdle ? "active" : "all";
  const tree = useMemo(
    () =>
      buildTree(
        flame,
        flame.total_ns,
        ({ tid }) =>
          choice === "all" || (choice === "active" ? active.has(tid ?? 0) : String(tid) === choice),
      ),
    [flame, choice],
  );
  // A traced Python call has its file in its name.
  const link = ({ kind, function: name }: FlameFrame) =>
    subject.linkToName(
      ["root", "thread", "mark"].includes(kind) ? null : name,
      Boolean(graph.active) || !kind.startsWith("python"),
    );
  const picker = graph.active && (
    <select
      aria-label="Thread"
      value={choice}
      onChange={(event) => setParams({ thread: event.currentTarget.value, zoom: null })}
    >
      {hasIdle && (
        <option value="active">
          Active threads ({activeCount} of {threads.length})
        </option>
      )}
      <option value="all">All threads ({threads.length})</option>
      {threads.map(({ frame, total_ns }) => (
        <option key={frame.tid} value={String(frame.tid)}>
          {labelOfFrame(frame)} ({formatDuration(total_ns)})
        </option>
      ))}
    </select>
  );
  return (
    <>
      <FlameGraph tree={tree} frames={flame.frames} format={formatDuration} link={link}>
        {picker}
      </FlameGraph>
      {flame.count > flame.nodes.length && (
        <Footnote>
          Of {formatCount(flame.count)} frames, these are the {formatCount(flame.nodes.length)} with most
          time. The others' time is part of their callers'.
        </Footnote>
      )}
    </>
  );
}

export function Flames({ subject }: TabProps) {
  const named = useParam("kind")[0] ?? "";
  const graph =
    GRAPHS.find(({ kinds }) => Object.hasOwn(kinds, named)) ??
    (GRAPHS.find(({ has }) => has(subject.report)) as Graph);
  const firstKind = ({ kinds }: Graph) => Object.keys(kinds)[0];
  const kind = Object.hasOwn(graph.kinds, named) ? named : firstKind(graph);
  const loaded = useReply<Flame>(subject, "flame", { kind, limit: isExported ? EXPORTED_NODES : null });
  const choose = (to: string) => setParams({ kind: to, zoom: null });
  const times = Object.entries(graph.kinds).map(([value, label]) => ({ value, label }));
  const actions = (
    <>
      {times.length > 1 && <Segmented label="Time" options={times} value={kind} onChange={choose} />}
      <Segmented
        label="Stacks"
        options={GRAPHS.map((one) => ({ value: firstKind(one), label: one.label }))}
        value={firstKind(graph)}
        onChange={choose}
      />
    </>
  );
  return (
    <Card title="Flame graph" note={graph.note} actions={actions}>
      <Await loaded={loaded}>
        {(flame) =>
          flame.count ? (
            <Threads key={kind} subject={subject} graph={graph} flame={flame} />
          ) : (
            <Why text={graph.whyEmpty(subject)} />
          )
        }
      </Await>
    </Card>
  );
}
