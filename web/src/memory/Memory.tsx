import { useMemo } from "preact/hooks";
import { type Headline, profilePath, useApi } from "../api";
import { Why } from "../process/columns";
import type { Report } from "../process/report";
import { Subject } from "../process/subject";
import {
  Await,
  Card,
  capitalized,
  describeCode,
  describeProcess,
  FindingItem,
  formatBytes,
  link,
  navigate,
  type PageProps,
  route,
  useParam,
} from "../ui";
import { Account, type HeapReport } from "./Account";
import type { Heap } from "./api";
import { Explorer } from "./Explorer";
import { Scope, useIndex } from "./scope";
import "./memory.css";

type Props = PageProps & { process: number };

const RULES = ["memory_leak", "cache_growth", "fragmentation"];
const NO_EVENTS =
  "This process has no events of GPU memory. `gputap record --with memory` records them in a running job, PyTorch's profiler with `profile_memory=True`, and `torch.cuda.memory._dump_snapshot` writes a snapshot that gputap opens.";

// As src/analyze/memory/view.c has it.
const DROPPED = "memory events were dropped";

/** Only what the data could have shown is ruled out. */
function describeNoFinding(heaps: HeapReport[]): string {
  if (
    heaps.some(({ account }) => account.outside_pytorch.reason === DROPPED || account.live.reason === DROPPED)
  )
    return "Memory events were dropped, so nothing is ruled out, and blocks are missing or seem to live on.";
  const stepped = heaps.filter(({ growth }) => growth);
  const hasTotals = stepped.some(({ reserved_bytes }) => reserved_bytes != null);
  const hasSegments = heaps.some(({ end }) => end.largest_free_bytes != null);
  const absent = [
    stepped.length && "leak",
    hasTotals && "growing cache",
    hasSegments && "fragmentation",
  ].filter(Boolean);
  return [
    absent.length &&
      `No ${new Intl.ListFormat("en-GB", { type: "disjunction" }).format(absent as string[])} was found.`,
    !stepped.length && "It takes more steps than were recorded to tell a leak or a growing cache.",
    stepped.length && !hasTotals && "Without reserved bytes, a growing cache cannot be told.",
    !hasSegments && "Without segments, fragmentation cannot be measured.",
  ]
    .filter(Boolean)
    .join(" ");
}

function describeHeap({ device, space }: HeapReport): string {
  if (space === "pinned") return "Pinned host memory";
  return `GPU ${device}, ${space === "driver" ? "outside PyTorch" : "PyTorch's allocator"}`;
}

function tellOom({ device, space, failures }: HeapReport) {
  const oom = failures.find(({ kind }) => kind === "oom");
  return (
    oom && (
      <p key={`${space}${device}`} class="strong alert">
        GPU {device} ran out of memory on a request for {formatBytes(oom.request_bytes)}
        {oom.source && ` at ${describeCode(oom.source)}`}.
      </p>
    )
  );
}

function Findings({ profile, process, heaps }: Props & { heaps: HeapReport[] }) {
  const loaded = useApi<Headline>(profilePath(profile, `processes/${process}/headline`));
  return (
    <section class="card headline" aria-label="Findings">
      <Await loaded={loaded}>
        {({ findings }) => {
          const own = findings.filter(({ rule }) => RULES.includes(rule));
          if (own.length) return own.map((finding) => <FindingItem key={finding.title} finding={finding} />);
          return [
            ...heaps.map(tellOom),
            <p key="none" class="faint">
              {describeNoFinding(heaps)}
            </p>,
          ];
        }}
      </Await>
    </section>
  );
}

/** The history takes a pass over all events, so the summaries above it do not wait for it. */
function History({ index, ...page }: Props & { index: number }) {
  const loaded = useApi<{ heaps: Heap[] }>(profilePath(page.profile, `processes/${page.process}/memory`));
  const heap = loaded.data?.heaps[index];
  const wantsOrder = useParam("axis")[0] === "order";
  const scope = useMemo(() => heap && new Scope(page, heap, wantsOrder), [heap, wantsOrder]);
  if (scope) return <Explorer key={index} scope={scope} />;
  return (
    <Card title="Active memory">
      <Await loaded={loaded}>{() => null}</Await>
    </Card>
  );
}

function Heaps({ heaps, ...props }: Props & { heaps: HeapReport[] }) {
  const { info, process } = props;
  const [worst] = heaps.toSorted(
    (a, b) =>
      Math.sign(b.ooms) - Math.sign(a.ooms) ||
      Number(b.peak_allocated_bytes) - Number(a.peak_allocated_bytes),
  );
  const index = useIndex("heap", heaps.length - 1) ?? heaps.indexOf(worst);
  const choose = (heap: string) =>
    navigate(link("memory", { process, heap, tab: route.value.params.get("tab") }));
  const picker = heaps.length > 1 && (
    <select aria-label="Device" value={index} onChange={(event) => choose(event.currentTarget.value)}>
      {heaps.map((heap, at) => (
        <option key={at} value={at}>
          {describeHeap(heap)}
          {heap.peak_allocated_bytes != null && ` (peak ${formatBytes(heap.peak_allocated_bytes)})`}
        </option>
      ))}
    </select>
  );
  const notes = [
    info.processes.length > 1 && capitalized(describeProcess(info.processes[process])),
    !picker && describeHeap(heaps[index]),
  ];
  return (
    <>
      <Findings {...props} heaps={heaps} />
      <Account report={heaps[index]} note={notes.filter(Boolean).join(" · ")} actions={picker} />
      <History {...props} index={index} />
    </>
  );
}

export function Memory(props: Props) {
  const { profile, info, process } = props;
  const loaded = useApi<Report & { memory: { devices: HeapReport[] } }>(
    profilePath(profile, `processes/${process}/report`),
  );
  if (loaded.data?.memory.devices.length) return <Heaps {...props} heaps={loaded.data.memory.devices} />;
  const whyEmpty = (report: Report) =>
    report.origin || !report.sources.memory
      ? NO_EVENTS
      : new Subject(profile, info.processes[process], report).whyEmpty(
          "memory",
          "The process held no GPU memory.",
        );
  return (
    <Card title="Memory">
      <Await loaded={loaded}>{(report) => <Why text={whyEmpty(report)} />}</Await>
    </Card>
  );
}
