import {
  Card,
  counted,
  describeCode,
  formatDuration,
  formatPercent,
  Legend,
  ShareBar,
  Stat,
  Stats,
} from "../ui";
import { blankIfZero, columnsOf, Footnote, Listing, Why, withoutParameters } from "./columns";
import type { Report, Wait } from "./report";
import type { TabProps } from "./subject";

type Thread = Report["cpu_threads"][number];

const NO_SAMPLES = "No thread ran for long enough to be sampled.";
const STATES = [
  { name: "native", label: "On a CPU", key: "on_cpu_ns" },
  { name: "preempted", label: "Waiting for a CPU", key: "queued_ns" },
  { name: "blocked", label: "Blocked", key: "blocked_ns" },
] as const;

const baseName = (path: string | null) => path?.slice(path.lastIndexOf("/") + 1) ?? null;

function describeWait(wait: Wait | null, shorten = (name: string) => name): string | null {
  if (!wait) return null;
  const call = wait.call ? shorten(wait.call) : "stacks that were not read";
  return (
    call +
    (wait.caller ? ` in ${shorten(wait.caller)}` : "") +
    (wait.user_line ? `, under ${describeCode(wait.user_line)}` : "")
  );
}

function ThreadTable({ subject }: TabProps) {
  const { name, number, text, count, ratio } = columnsOf<Thread>();
  const columns = [
    number(String)("tid", "Thread"),
    text("name", "Name", { width: 150 }),
    {
      key: "states",
      title: "Time",
      width: 180,
      value: (row: Thread) => row.on_cpu_ns,
      render: (row: Thread) => (
        <ShareBar parts={STATES.map((state) => ({ ...state, value: row[state.key] }))} />
      ),
    },
    ...(["On CPU", "Run queue", "Blocked"] as const).map((title, at) =>
      ratio(
        STATES[at].key,
        title,
        (row) => row[STATES[at].key],
        (row) => row.watched_ns,
      ),
    ),
    count("switches", "Switches"),
    name(
      "wait",
      "Blocked longest in",
      (row) => describeWait(row.top_wait),
      (row) => describeWait(row.top_wait, withoutParameters),
    ),
  ];
  return (
    <Card title="Threads" actions={<Legend items={[...STATES]} />}>
      <Listing
        id="threads"
        label="Threads"
        rows={subject.report.cpu_threads}
        columns={columns}
        height={8}
        cap={[256, "thread_time"]}
        empty="No thread was watched."
        link={(row) => subject.linkToTrack(`${row.idle ? "waits" : "native_samples"}.${row.tid}`)}
      />
    </Card>
  );
}

export function Threads({ subject }: TabProps) {
  const { cpu_time: cpu, top_native, top_libraries, top_waits } = subject.report;
  if (!cpu)
    return (
      <Card title="CPU and threads">
        <Why text={subject.whyEmpty("cpu", NO_SAMPLES)} />
      </Card>
    );
  const native = columnsOf<(typeof top_native)[number]>();
  const library = columnsOf<(typeof top_libraries)[number]>();
  const wait = columnsOf<Wait>();
  const bySelfTime = { sort: "-self_ns", empty: subject.whyEmpty("cpu", NO_SAMPLES) };
  const linkToFunction = (name?: string | null) =>
    subject.linkToName(name === "[Python bytecode]" ? null : name);
  return (
    <>
      <section class="card" aria-label="Figures">
        <Stats>
          <Stat
            label="CPU time"
            value={formatDuration(cpu.on_cpu_ns)}
            note={`in ${counted(cpu.threads, "thread")}`}
          />
          <Stat
            label="In the kernel"
            value={formatPercent(cpu.kernel_ns, cpu.sampled_ns)}
            note={`of ${counted(cpu.samples, "sample")}`}
          />
          <Stat label="Waiting for a CPU" value={formatDuration(cpu.queued_ns)} note="over all threads" />
          {cpu.probe_ns > 0 && (
            <Stat
              label="gputap's threads"
              value={formatDuration(cpu.probe_ns)}
              note="of CPU time, not counted here"
            />
          )}
        </Stats>
      </section>
      <ThreadTable subject={subject} />
      <Card title="Hot native functions">
        <Listing
          id="native"
          label="Native functions"
          rows={top_native}
          height={10}
          cap={[30, "native_samples"]}
          {...bySelfTime}
          link={(row) => linkToFunction(row.function)}
          columns={[
            native.name(
              "function",
              "Function",
              (row) => row.function,
              (row) => withoutParameters(row.function),
            ),
            {
              ...native.name(
                "library",
                "Library",
                (row) => row.library,
                (row) => baseName(row.library),
              ),
              width: 190,
            },
            native.code("under", "Mostly under", (row) => row.user_line),
            native.share("self_ns", cpu.sampled_ns, "native"),
            native.time("self_ns", "Self"),
            native.time("total_ns", "Total"),
          ]}
        />
        {cpu.cut_ns + cpu.not_unwound_ns > 0 && (
          <Footnote>
            {formatPercent(cpu.cut_ns, cpu.sampled_ns)} of the stacks were too deep and lack their outer
            frames, and {formatPercent(cpu.not_unwound_ns, cpu.sampled_ns)} could not be unwound to their end.
          </Footnote>
        )}
      </Card>
      <Card title="Where threads blocked" note="without the idle ones">
        <Listing
          id="waits"
          label="Waits"
          rows={top_waits}
          height={8}
          sort="-blocked_ns"
          cap={[20, "thread_waits"]}
          empty="No thread that was at work blocked."
          link={() => subject.linkToName("blocked")}
          columns={[
            wait.name("at", "At", describeWait, (row) => describeWait(row, withoutParameters)),
            wait.time("blocked_ns", "Blocked"),
            wait.time("estimated_ns", "Estimated", {
              ...blankIfZero(formatDuration),
              hint: "The part that stands for waits too short to be seen",
            }),
            wait.count("waits", "Waits"),
            wait.count("threads", "Threads"),
          ]}
        />
      </Card>
      <Card title="CPU time by library">
        <Listing
          id="libraries"
          label="Libraries"
          rows={top_libraries}
          height={8}
          {...bySelfTime}
          link={(row) => linkToFunction(top_native.find((one) => one.library === row.library)?.function)}
          columns={[
            library.share("self_ns", cpu.sampled_ns, "native"),
            library.time("self_ns", "Self"),
            library.name("library", "Library", (row) => row.library ?? "no library"),
          ]}
        />
      </Card>
    </>
  );
}
