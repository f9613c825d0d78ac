import { useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import {
  ApiError,
  hasOnlySnapshots,
  isExported,
  NEEDS_SERVER,
  type ProfileInfo,
  profilePath,
  useApi,
} from "../api";
import { Cluster } from "../cluster/Cluster";
import { Compare } from "../compare/Compare";
import { Memory } from "../memory/Memory";
import { Process } from "../process/Process";
import { Console } from "../sql/Console";
import { Steps } from "../steps/Steps";
import { Timeline } from "../timeline/Timeline";
import {
  Await,
  Empty,
  Failed,
  type PageProps,
  route,
  setParams,
  Tooltip,
  timelineLink,
  useParam,
  useStore,
  type View,
} from "../ui";
import { type Frame, Header, VIEWS } from "./Header";
import "./shell.css";

function SqlPage({ profile }: PageProps) {
  return (
    <Console
      profile={profile}
      sql={useParam("sql")[0] ?? ""}
      onRun={(sql) => setParams({ sql }, { push: true })}
      timelineLink={({ process, start_ns, end_ns }) => timelineLink({ process, from: start_ns, to: end_ns })}
    />
  );
}

function Page({ view, process, ...page }: PageProps & { view: View; process: number }) {
  const [error] = useErrorBoundary(reportError);
  if (error) return <Failed error={error} />;
  if (isExported && (view === "timeline" || view === "sql" || view === "compare"))
    return <Failed error={new ApiError(NEEDS_SERVER, 0)} />;
  if (view === "cluster") return <Cluster {...page} />;
  if (view === "compare") return <Compare {...page} />;
  if (view === "timeline") return <Timeline {...page} />;
  if (view === "sql") return <SqlPage {...page} />;
  if (!page.info.processes[process]) return <Empty>This profile has no process number {process}.</Empty>;
  if (view === "memory") return <Memory key={process} {...page} process={process} />;
  if (view === "steps") return <Steps key={process} {...page} process={process} />;
  return <Process key={process} {...page} process={process} />;
}

/** A job's launcher and data loaders are not what a reader came for. */
function firstPage(info?: ProfileInfo): { view: View; process: number } {
  if (info && hasOnlySnapshots(info)) return { view: "memory", process: 0 };
  const workers = info?.processes.filter(({ has_gpu, rank }) => has_gpu || rank !== null) ?? [];
  const first = workers.find(({ has_gpu }) => has_gpu) ?? workers[0];
  const isOne = workers.length === 1 || info?.processes.length === 1;
  return { view: isOne ? "process" : "cluster", process: first?.index ?? 0 };
}

export function App({ frame }: { frame?: Frame }) {
  const profile = useStore(route, (now) => now.profile);
  const namedView = useStore(route, (now) => now.view);
  const namedProcess = useStore(route, (now) => now.process);
  const loaded = useApi<ProfileInfo>(profilePath(profile, "info"));
  const first = firstPage(loaded.data);
  const view = Object.hasOwn(VIEWS, namedView) ? (namedView as View) : first.view;
  const process = namedProcess ?? first.process;
  const main = useRef<HTMLElement>(null);

  useLayoutEffect(() => {
    document.title = loaded.data ? `${loaded.data.name} · ${VIEWS[view]} · gputap` : "gputap";
    main.current?.scrollTo(0, 0);
    // So that the arrow keys scroll the page, unless the view has taken the focus itself.
    if (!main.current?.contains(document.activeElement)) main.current?.focus();
  }, [loaded.data, view]);

  const page = (
    <Await loaded={loaded}>
      {(info) => (
        <Page key={`${profile}/${view}`} profile={profile} info={info} view={view} process={process} />
      )}
    </Await>
  );
  return (
    <>
      <Header info={loaded.data} view={view} process={process} frame={frame} />
      {frame?.notices}
      <main class={view === "timeline" ? "page full" : "page"} ref={main} tabIndex={-1}>
        {view === "timeline" ? page : <div class="page-body">{page}</div>}
      </main>
      <Tooltip />
    </>
  );
}
