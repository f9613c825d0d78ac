import type { ComponentChildren } from "preact";
import { useApi } from "../api";
import { App } from "../shell/App";
import { counted, formatCount, Icon, navigate, tip, useKeys } from "../ui";
import { type Capture, capturePath } from "./api";
import { describeClocks, missingNodes } from "./CaptureNodes";
import { captureLink, pageLink } from "./links";
import { someOf } from "./words";

function Missing({ capture }: { capture: Capture }) {
  const names = missingNodes(capture).map((node) => node.instance);
  return (
    names.length > 0 && (
      <p class="banner" role="note">
        This report lacks {formatCount(names.length)} of {counted(capture.nodes.length, "node")}:{" "}
        {someOf(names)}. <a href={captureLink(capture.id)}>See why</a>
      </p>
    )
  );
}

/** The report of `gputap view`, with the way back and what only the capture knows. */
export function Report({ profile, actions }: { profile: string; actions: ComponentChildren }) {
  const capture = useApi<Capture>(capturePath(profile)).data;
  const clocks = capture && capture.node_count - capture.failed_count > 1 && describeClocks(capture);
  useKeys("Everywhere", [
    { keys: ["H"], label: "Back to the history", run: () => navigate(pageLink("history")) },
  ]);
  const subject = (
    <nav class="crumbs" aria-label="Console">
      <a href={pageLink("history")}>History</a>
      <Icon name="right" />
      <a class="profile-name clip" href={captureLink(profile)} title={capture?.name}>
        {capture?.name}
      </a>
      {clocks && (
        <span
          class="badge"
          {...tip("How far a node's clock may be from the server's, after it was corrected")}
        >
          clocks {clocks}
        </span>
      )}
    </nav>
  );
  return <App frame={{ subject, actions, notices: capture && <Missing capture={capture} /> }} />;
}
