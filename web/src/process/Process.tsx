import type { FunctionComponent } from "preact";
import { useMemo } from "preact/hooks";
import { type ProcessEntry, profilePath, recordedNs, useApi } from "../api";
import {
  Await,
  formatCount,
  formatDuration,
  navigate,
  type PageProps,
  processLink,
  useKeys,
  useParam,
} from "../ui";
import { Calls } from "./Calls";
import { sum } from "./columns";
import { Flames } from "./Flames";
import { Idle } from "./Idle";
import { Kernels } from "./Kernels";
import { Metrics } from "./Metrics";
import { Operators } from "./Operators";
import { Python } from "./Python";
import type { Report } from "./report";
import { Sources } from "./Sources";
import { Summary } from "./Summary";
import { System } from "./System";
import { Subject, type TabProps } from "./subject";
import { Threads } from "./Threads";
import "./process.css";

interface Tab {
  id: string;
  title: string;
  Content: FunctionComponent<TabProps>;
  /** A tab that is known to be empty is dimmed. It still says why. */
  isEmpty?: (report: Report) => boolean;
}

const TABS: Tab[] = [
  { id: "summary", title: "Summary", Content: Summary },
  { id: "idle", title: "GPU idle time", Content: Idle, isEmpty: (report) => !report.gpu_events.all },
  { id: "kernels", title: "Kernels", Content: Kernels, isEmpty: (report) => !report.top_kernels.length },
  {
    id: "operators",
    title: "Operators",
    Content: Operators,
    isEmpty: (report) =>
      ![report.top_operators, report.top_annotations, report.top_other_ranges, report.top_nvtx].some(
        (rows) => rows.length,
      ),
  },
  {
    id: "calls",
    title: "Calls and copies",
    Content: Calls,
    isEmpty: (report) => !report.api_calls.length && !report.transfers.length,
  },
  { id: "flame", title: "Flame graphs", Content: Flames },
  { id: "python", title: "Python", Content: Python, isEmpty: (report) => !report.top_python.length },
  { id: "threads", title: "CPU and threads", Content: Threads, isEmpty: (report) => !report.cpu_time },
  {
    id: "system",
    title: "System and network",
    Content: System,
    isEmpty: (report) => !report.top_syscalls.length && !report.tcp,
  },
  { id: "metrics", title: "Metrics", Content: Metrics },
  { id: "sources", title: "Sources", Content: Sources },
];

function Title({ entry, report }: { entry: ProcessEntry; report?: Report }) {
  const { pid, rank, host, start_ns, end_ns, command, file } = entry;
  const facts = [
    rank !== null && pid !== null && `pid ${pid}`,
    host,
    report?.pod && `pod ${report.pod}`,
    end_ns > start_ns && `${formatDuration(recordedNs(entry, start_ns, end_ns))} recorded`,
    report?.python_version && `Python ${report.python_version}`,
  ];
  return (
    <div class="process-title">
      <h1>{rank === null ? `Process ${pid ?? ""}` : `Rank ${rank}`}</h1>
      <span class="muted">{facts.filter(Boolean).join(" · ")}</span>
      <code class="muted clip" title={command ?? file ?? ""}>
        {command ?? file}
      </code>
    </div>
  );
}

export function Process({ profile, info, process }: PageProps & { process: number }) {
  const entry = info.processes[process];
  const { data: report, error } = useApi<Report>(profilePath(profile, `processes/${process}/report`));
  const subject = useMemo(() => report && new Subject(profile, entry, report), [report]);
  const [named] = useParam("tab");
  const tab = TABS.find(({ id }) => id === named) ?? TABS[0];
  const linkTo = ({ id }: Tab) => processLink(process, { tab: id === "summary" ? null : id });
  const move = ({ key }: KeyboardEvent) =>
    navigate(linkTo(TABS[(TABS.indexOf(tab) + (key === "]" ? 1 : TABS.length - 1)) % TABS.length]));
  useKeys("Process", [{ keys: ["[", "]"], label: "Previous and next tab", run: move }]);
  const dropped = sum(Object.values(report?.sources ?? {}), (source) => source.dropped);
  return (
    <>
      <header class="process-head">
        <Title entry={entry} report={report} />
        <nav class="tabs" aria-label="Parts of the process">
          {TABS.map((one) => (
            <a
              key={one.id}
              href={linkTo(one)}
              class={report && one.isEmpty?.(report) ? "is-empty" : undefined}
              aria-current={one === tab ? "page" : undefined}
            >
              {one.title}{" "}
              {one.id === "sources" && dropped > 0 && (
                <span class="badge alert">{formatCount(dropped)} dropped</span>
              )}
            </a>
          ))}
        </nav>
      </header>
      <Await loaded={{ data: subject, error }}>{(ready) => <tab.Content subject={ready} />}</Await>
    </>
  );
}
