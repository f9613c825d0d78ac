import type { Source } from "../api";
import { Card, capitalized, Empty, Facts, formatCount, formatDuration, Prose, Stat, Stats } from "../ui";
import type { Report } from "./report";
import type { TabProps } from "./subject";

const PAUSES = {
  load_pause_ns: "Load the probe",
  start_pause_ns: "Start GPU tracing",
  drain_ns: "Finish queued GPU work",
  stop_pause_ns: "Stop GPU tracing",
} as const;
const DETACH_STATES: Record<string, string> = {
  clean: "Detached cleanly: every hook is gone from the job.",
  not_needed: "Nothing in the job needed removing.",
  pending: "The detach is pending.",
};

/** Not a Table, since a reason must be read whole. */
function SourceRow({ subject, name, source }: TabProps & { name: string; source: Source }) {
  const { state, events, dropped, start_ns, end_ns, reason } = source;
  const isOn = state === "on";
  const isInBursts = subject.entry.bursts !== null && name !== "metrics";
  const knowsDrops = subject.report.detach.state !== null;
  return (
    <tr data-source={name}>
      <th scope="row" class="mono">
        {name}
      </th>
      <td>
        <span class={`badge ${isOn ? "good" : state === "off" ? "" : "warn"}`}>{state}</span>
      </td>
      <td class="num">{(isOn || events > 0) && formatCount(events)}</td>
      <td class={dropped ? "num alert" : "num"}>
        {(isOn || dropped > 0) && (knowsDrops ? formatCount(dropped) : "unknown")}
      </td>
      <td class="num">
        {start_ns !== null && end_ns !== null && (
          <a href={subject.linkToTime(start_ns, end_ns - start_ns)}>
            {formatDuration(end_ns - start_ns)}
            {isInBursts && ", in bursts"}
          </a>
        )}
      </td>
      <td class="reason">
        <Prose text={reason} />
      </td>
    </tr>
  );
}

function Cost({ report: { detach, origin } }: { report: Report }) {
  if (origin) return <Empty>This is another profiler's trace, so gputap never touched the job.</Empty>;
  const pauses = (Object.keys(PAUSES) as (keyof typeof PAUSES)[]).filter((key) => detach[key]);
  return (
    <>
      {pauses.length > 0 && (
        <Stats>
          {pauses.map((key) => (
            <Stat key={key} label={PAUSES[key]} value={formatDuration(detach[key])} />
          ))}
        </Stats>
      )}
      <p class={detach.state === "pending" ? "alert" : undefined}>
        {DETACH_STATES[detach.state ?? ""] ?? "How the detach went is not known."}{" "}
        {detach.note && <Prose text={`${capitalized(detach.note)}.`} />}
      </p>
    </>
  );
}

export function Sources({ subject }: TabProps) {
  const { report } = subject;
  const sources = Object.entries(report.sources);
  const facts = {
    Command: report.command && <code>{report.command}</code>,
    Host: report.host,
    Rank:
      report.rank !== null &&
      `${report.rank}${report.world_size ? ` of ${formatCount(report.world_size)}` : ""}`,
    "Imported from": report.origin && `${report.origin.file} (${report.origin.format})`,
    "Ended early": report.end_reason,
    ...Object.fromEntries(
      report.cards.map((card) => [
        `GPU ${card.id}`,
        [
          card.name,
          card.sm_count && `${card.sm_count} SMs`,
          card.compute_major && `compute capability ${card.compute_major}.${card.compute_minor}`,
          card.uuid,
        ]
          .filter(Boolean)
          .join(" · "),
      ]),
    ),
  };
  return (
    <>
      <Card title="Sources" note="what was recorded, and what was lost">
        {sources.length ? (
          <table class="sources">
            <thead>
              <tr>
                <th>Source</th>
                <th>State</th>
                <th class="num">Events</th>
                <th class="num">Dropped</th>
                <th class="num">On for</th>
                <th class="reason">Reason</th>
              </tr>
            </thead>
            <tbody>
              {sources.map(([name, source]) => (
                <SourceRow key={name} subject={subject} name={name} source={source} />
              ))}
            </tbody>
          </table>
        ) : (
          <Empty>None had started.</Empty>
        )}
      </Card>
      <Card title="Attach and detach" note={!report.origin && "how long gputap held a thread of the job"}>
        <Cost report={report} />
      </Card>
      <Card title="About the process">
        <Facts facts={facts} />
      </Card>
    </>
  );
}
