// What can be done with a capture, from the history and from its own page.

import { useState } from "preact/hooks";
import { download, profilePath } from "../api";
import { Dialog } from "../shell/Dialog";
import { formatBytes } from "../ui";
import { type CaptureEntry, capturePath } from "./api";
import { Problem } from "./parts";
import { change, useAction } from "./useLive";
import { formatTime } from "./words";

export function Download({ capture, look }: { capture: CaptureEntry; look?: string }) {
  const { isBusy, error, run } = useAction();
  const [dismissed, dismiss] = useState<Error>();
  const { profile, name } = capture;
  const file = `${name.replace(/[^\p{L}\p{N}_-]+/gu, "-").replace(/^-|-$/g, "") || profile}.tar`;
  return (
    profile && (
      <>
        <button
          type="button"
          class={look}
          disabled={isBusy}
          onClick={() => run(() => download(profilePath(profile, "archive"), file))}
        >
          {isBusy ? "Fetching…" : "Download"}
        </button>
        {error && error !== dismissed && (
          <Dialog title={`Cannot download ${name}`} onClose={() => dismiss(error)}>
            <Problem text={error?.message} />
          </Dialog>
        )}
      </>
    )
  );
}

interface DeleteProps {
  capture: CaptureEntry;
  onClose: () => void;
  onDeleted: () => void;
}

export function ConfirmDelete({ capture, onClose, onDeleted }: DeleteProps) {
  const { isBusy, error, run } = useAction();
  const remove = () => run(() => change("DELETE", capturePath(capture.id)).then(onDeleted));
  return (
    <Dialog title="Delete this capture?" onClose={onClose}>
      <p>
        <b>{capture.name}</b>, of {formatTime(capture.created)}, is deleted for everybody
        {capture.profile && `, with its report and ${formatBytes(capture.bytes)} of data`}. This cannot be
        undone.
      </p>
      <Problem text={error?.message} />
      <div class="card-actions">
        <button type="button" autofocus onClick={onClose}>
          Keep it
        </button>
        <button type="button" class="danger" disabled={isBusy} onClick={remove}>
          Delete
        </button>
      </div>
    </Dialog>
  );
}
