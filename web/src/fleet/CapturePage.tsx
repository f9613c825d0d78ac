import { useLayoutEffect, useState } from "preact/hooks";
import { useApi } from "../api";
import { Await, Card, Facts, formatBytes, formatCount, navigate, Prose, useParam } from "../ui";
import { ConfirmDelete, Download } from "./actions";
import { type Capture, capturePath, hasEnded, type Sources } from "./api";
import { CaptureNodes, describeClocks, missingNodes } from "./CaptureNodes";
import { recordCommand } from "./commands";
import { followLink, pageLink, reportLink } from "./links";
import { useIsOperator } from "./me";
import { Command, Outcome, PageHead, Problem } from "./parts";
import { formLink } from "./plan";
import { change, useAction, useLive } from "./useLive";
import { describeLength, describeSources, formatTime } from "./words";

const STAGES = {
  starting: "Attach",
  recording: "Record",
  uploading: "Collect",
  merging: "Merge",
  done: "Report",
};

function Stages({ state }: Capture) {
  const now = Object.keys(STAGES).indexOf(state);
  return (
    <ol class="stages" aria-label="Stages">
      {Object.values(STAGES).map((title, at) => (
        <li
          key={title}
          class={at < now ? "is-past" : undefined}
          aria-current={at === now ? "step" : undefined}
        >
          {title}
        </li>
      ))}
    </ol>
  );
}

function Details({ capture }: { capture: Capture }) {
  const { kind, settings, targets, bytes, process_count } = capture;
  // Other cards tell of the nodes that are missing, and of the reason.
  const causes = [...new Set(missingNodes(capture).flatMap((node) => node.error || []))];
  if (capture.reason) causes.push(capture.reason);
  const warnings = capture.warnings.filter((warning) => !causes.some((cause) => warning.endsWith(cause)));
  const clocks = describeClocks(capture);
  const isRecorded = kind === "capture" && settings;
  const facts = {
    Length: isRecorded && describeLength(settings),
    "An iteration begins at": settings?.step_at,
    Sources: isRecorded && describeSources(settings),
    Processes: capture.profile && formatCount(process_count),
    Size: capture.profile && formatBytes(bytes),
    Clocks: clocks && `${clocks} from the server's, at worst`,
    Id: <code>{capture.id}</code>,
  };
  return (
    <Card title="Details">
      <Facts facts={facts} />
      {warnings.length > 0 && (
        <>
          <h3>Warnings</h3>
          <ul class="warnings">
            {warnings.map((warning) => (
              <li key={warning}>
                <Prose text={warning} />
              </li>
            ))}
          </ul>
        </>
      )}
      {useIsOperator() && isRecorded && targets.length > 0 && (
        <>
          <h3>The same from a terminal</h3>
          <Command text={recordCommand({ targets, settings })} />
        </>
      )}
    </Card>
  );
}

function Reason({ reason, precedes, minute_before }: Capture) {
  return (
    <Card title="Why it was taken">
      <p>The watch saw that {reason}.</p>
      {minute_before && <a href={followLink(minute_before)}>Open the minute before</a>}
      {precedes && <a href={followLink(precedes)}>Open the capture that followed</a>}
    </Card>
  );
}

function Shown({ capture }: { capture: Capture }) {
  const { id, state, profile, targets, settings } = capture;
  const [follows, setFollows] = useParam("follow");
  const [isDeleting, setDeleting] = useState(false);
  const cancelling = useAction();
  const isOperator = useIsOperator();
  const isOver = hasEnded(capture);

  useLayoutEffect(() => {
    if (!follows || !profile) return;
    // Or Back would lead straight to the report again.
    setFollows(null);
    navigate(reportLink(profile));
  }, [follows, profile]);

  const note = (
    <>
      <span role="status">
        <Outcome capture={capture} />
      </span>{" "}
      · {capture.kind === "upload" ? "uploaded" : "started"} by {capture.created_by ?? "somebody"},{" "}
      {formatTime(capture.created)}
    </>
  );
  return (
    <>
      <PageHead title={capture.name} note={note}>
        {isOperator && !isOver && state !== "merging" && (
          <button
            type="button"
            disabled={cancelling.isBusy}
            onClick={() => cancelling.run(() => change("POST", `${capturePath(id)}/cancel`))}
          >
            Cancel capture
          </button>
        )}
        {isOperator && isOver && (
          <button type="button" onClick={() => setDeleting(true)}>
            Delete…
          </button>
        )}
        <Download capture={capture} />
        {isOperator && isOver && targets.length > 0 && settings && (
          <a class="button" href={formLink(targets, settings)}>
            Record again…
          </a>
        )}
        {profile && (
          <a class="button primary" href={reportLink(profile)}>
            Open report
          </a>
        )}
      </PageHead>
      <Problem text={cancelling.error?.message ?? capture.error} />
      {!isOver && (
        <section class="card" aria-label="Progress">
          <Stages {...capture} />
          <p class="hint">
            {follows && "The report opens by itself. "}The capture goes on if you leave this page.
          </p>
        </section>
      )}
      {capture.reason && <Reason {...capture} />}
      {capture.nodes.length > 0 && <CaptureNodes capture={capture} />}
      <Details capture={capture} />
      {isDeleting && (
        <ConfirmDelete
          capture={capture}
          onClose={() => setDeleting(false)}
          onDeleted={() => navigate(pageLink("history"))}
        />
      )}
    </>
  );
}

/** The server keeps the list that a preset stood for. */
function withPreset(capture: Capture, presets: Sources["presets"]): Capture {
  const preset = Object.keys(presets).find((name) => `${presets[name]}` === `${capture.settings?.sources}`);
  return preset ? { ...capture, settings: { ...capture.settings, preset, sources: undefined } } : capture;
}

export function CapturePage() {
  const loaded = useLive<Capture>(capturePath(useParam("id")[0] ?? "-"), { everyMs: 400, isFinal: hasEnded });
  const presets = useApi<Sources>("/sources").data?.presets ?? {};
  return <Await loaded={loaded}>{(capture) => <Shown capture={withPreset(capture, presets)} />}</Await>;
}
