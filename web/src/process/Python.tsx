import { Await, Card, counted, formatDuration, formatPercent } from "../ui";
import {
  blankIfZero,
  columnsOf,
  Footnote,
  innerFrame,
  Listing,
  leftOut,
  ownFrame,
  sum,
  Why,
} from "./columns";
import type { Range, Ranges } from "./replies";
import { type TabProps, useReply } from "./subject";

const NO_SAMPLES = "No thread was in Python code.";

const sampled = (rows: number) => ({ empty: NO_SAMPLES, cap: [rows, "python_samples"] as const });

function Samples({ subject }: TabProps) {
  const { top_python, python_lines, python_threads } = subject.report;
  if (!python_threads.length)
    return (
      <Card title="Hot Python functions">
        <Why text={subject.whyEmpty("python", NO_SAMPLES)} />
      </Card>
    );
  const threads = python_threads.filter((thread) => thread.counted);
  const [total_ns, on_cpu_ns] = [sum(threads, (row) => row.total_ns), sum(threads, (row) => row.on_cpu_ns)];
  const hot = columnsOf<(typeof top_python)[number]>();
  const line = columnsOf<(typeof python_lines)[number]>();
  const thread = columnsOf<(typeof python_threads)[number]>();
  return (
    <>
      <Card
        title="Hot Python functions"
        note={`${formatDuration(total_ns)} sampled in ${counted(threads.length, "thread")}, ${formatPercent(on_cpu_ns, total_ns)} of it on the CPU`}
      >
        <Listing
          id="functions"
          label="Python functions"
          rows={top_python}
          height={10}
          sort="-self_ns"
          {...sampled(100)}
          link={(row) => subject.linkToName(row.function)}
          columns={[
            hot.name("function", "Function", (row) => row.function),
            hot.place("Hottest line", (row) => ({ file: row.file, line: row.hot_line ?? row.line })),
            hot.share("self_ns", total_ns, "python"),
            hot.time("self_ns", "Self"),
            hot.ratio(
              "on_cpu",
              "On CPU",
              (row) => row.self_on_cpu_ns,
              (row) => row.self_ns,
            ),
            hot.time("total_ns", "Total"),
          ]}
        />
      </Card>
      <Card title="Your own lines" note="with the libraries that they call">
        <Listing
          id="lines"
          label="Python lines"
          rows={python_lines}
          height={8}
          {...sampled(50)}
          sort="-total_ns"
          link={(row) => subject.linkToName(ownFrame(row).function)}
          columns={[
            line.code("line", "Line", ownFrame),
            line.code("inner", "Most often in", innerFrame),
            line.share("total_ns", total_ns, "python"),
            line.time("total_ns", "Total"),
            line.ratio(
              "on_cpu",
              "On CPU",
              (row) => row.on_cpu_ns,
              (row) => row.total_ns,
            ),
            line.count("samples", "Samples"),
          ]}
        />
      </Card>
      <Card title="Python threads" note="the idle ones do not count above">
        <Listing
          id="threads"
          label="Python threads"
          rows={python_threads}
          height={8}
          empty={NO_SAMPLES}
          link={(row) => subject.linkToTrack(`python_samples.${row.tid}`)}
          columns={[
            thread.number(String)("tid", "Thread"),
            thread.text("name", "Name", { width: 180 }),
            { key: "idle", title: "State", width: 70, value: (row) => (row.idle ? "idle" : "active") },
            thread.code("usual", "Most often in", (row) => row.usual_frame),
            thread.time("total_ns", "Sampled"),
            thread.ratio(
              "on_cpu",
              "On CPU",
              (row) => row.on_cpu_ns,
              (row) => row.total_ns,
            ),
            thread.ratio(
              "gil",
              "Held GIL",
              (row) => row.gil_ns,
              (row) => row.total_ns,
            ),
          ]}
        />
      </Card>
    </>
  );
}

function TracedCalls({ subject }: TabProps) {
  const loaded = useReply<Ranges>(subject, "ranges");
  const { name, place, time, count } = columnsOf<Range>();
  const none = subject.report.origin
    ? "The trace has none; PyTorch's profiler gives them with `with_stack=True`."
    : subject.whyEmpty("pycalls", "No Python function was called.");
  return (
    <Card title="Traced Python calls" note="wall time, over all threads">
      <Await loaded={loaded}>
        {({ python }) => (
          <>
            <Listing
              id="traced"
              label="Traced Python calls"
              rows={python.rows}
              height={10}
              sort="-self_ns"
              empty={none}
              link={(row) => subject.linkToName(row.event_name ?? row.name, row.event_name !== null)}
              columns={[
                name("function", "Function", (row) => row.name),
                place("Defined at", (row) => row),
                time("self_ns", "Self"),
                time("total_ns", "Total"),
                count("count", "Calls", { width: 96 }),
                time("gpu_total_ns", "On GPU", blankIfZero(formatDuration)),
              ]}
            />
            {leftOut(python) && <Footnote>{leftOut(python)}</Footnote>}
          </>
        )}
      </Await>
    </Card>
  );
}

function Collections({ subject }: TabProps) {
  const { gc, origin } = subject.report;
  const rows = gc?.generations ?? [];
  const { time, count } = columnsOf<(typeof rows)[number]>();
  return (
    <Card
      title="Garbage collection"
      note={gc?.count ? `${formatDuration(gc.total_ns)} in ${counted(gc.count, "pause")}` : null}
    >
      <Listing
        id="gc"
        label="Garbage collection"
        rows={rows}
        empty={
          origin
            ? "An imported trace's collections are not summed."
            : subject.whyEmpty("pycalls", "The collector did not run.")
        }
        link={(row) => subject.linkToName(`garbage collection, generation ${row.generation}`)}
        columns={[
          { key: "generation", title: "Generation", value: (row) => row.generation },
          time("total_ns", "Total"),
          count("count", "Pauses"),
          time("max_ns", "Longest"),
          count("collected", "Objects freed", { width: 120 }),
        ]}
      />
    </Card>
  );
}

export function Python({ subject }: TabProps) {
  const parts = subject.report.python_threads.length ? [Samples, TracedCalls] : [TracedCalls, Samples];
  return [...parts, Collections].map((Part) => <Part key={Part.name} subject={subject} />);
}
