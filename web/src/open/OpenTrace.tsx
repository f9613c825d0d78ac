import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { fetchJson, type ProfileInfo, profilePath } from "../api";
import { counted, formatBytes, Prose, useKeys } from "../ui";
import "./open.css";
import { type Upload, uploadTraces } from "./upload";

interface Opening {
  title: string;
  cancel: () => void;
  upload?: Upload;
  error?: Error;
  warnings?: string[];
}

/** Whether files are held over the page. */
function useDrop(onDrop: (files: File[]) => void): boolean {
  const [depth, setDepth] = useState(0);
  const latest = useRef(onDrop);
  latest.current = onDrop;
  useLayoutEffect(() => {
    const listening = new AbortController();
    const listen = (
      type: "dragenter" | "dragleave" | "dragover" | "drop",
      react?: (files: FileList) => void,
    ) => {
      const listener = (event: DragEvent) => {
        if (!event.dataTransfer?.types.includes("Files")) return;
        event.preventDefault();
        react?.(event.dataTransfer.files);
      };
      addEventListener(type, listener, listening);
    };
    // Each element on the way is entered before the last one is left.
    listen("dragenter", () => setDepth((now) => now + 1));
    listen("dragleave", () => setDepth((now) => Math.max(now - 1, 0)));
    listen("dragover");
    listen("drop", (files) => {
      setDepth(0);
      latest.current([...files]);
    });
    return () => listening.abort();
  }, []);
  return depth > 0;
}

function Progress({ upload }: { upload?: Upload }) {
  if (!upload || upload.state === "analysing")
    return (
      <>
        <progress key="endless" aria-label="Progress" />
        <p class="muted">{upload ? "Analysing…" : "Sending…"}</p>
      </>
    );
  return (
    <>
      <progress aria-label="Progress" value={upload.done_bytes} max={upload.all_bytes} />
      <p class="muted">
        {upload.state === "receiving" ? "Sent" : "Read"} {formatBytes(upload.done_bytes)} of{" "}
        {formatBytes(upload.all_bytes)}
      </p>
    </>
  );
}

function Notice({ title, cancel, upload, error, warnings }: Opening) {
  const heading = error
    ? `Cannot open ${title}`
    : warnings
      ? `Opened ${title}, with ${counted(warnings.length, "warning")}`
      : `Opening ${title}`;
  return (
    <section class="opening" role={error ? "alert" : "status"} aria-label="Opening a trace">
      <h2>{heading}</h2>
      {error && (
        <p class="alert">
          <Prose text={error.message} />
        </p>
      )}
      {warnings && (
        <ul>
          {warnings.map((warning) => (
            <li key={warning}>{warning}</li>
          ))}
        </ul>
      )}
      {!error && !warnings && <Progress upload={upload} />}
      <button type="button" onClick={cancel}>
        {error || warnings ? "Close" : "Cancel"}
      </button>
    </section>
  );
}

/** A button that also takes files dropped anywhere on the page. */
export function OpenTrace({
  label = "Open trace",
  onOpened,
}: {
  label?: string | null; // null is no button

  onOpened: (profile: string) => void;
}) {
  const [opening, setOpening] = useState<Opening | null>(null);
  const chooser = useRef<HTMLInputElement>(null);
  const choose = () => chooser.current?.click();
  useKeys("Files", [{ keys: ["o"], label: "Open a trace", run: choose }]);

  async function open(files: File[]) {
    if (!files.length) return;
    opening?.cancel();
    const work = new AbortController();
    const title = files.length === 1 ? files[0].name : counted(files.length, "file");
    const cancel = () => {
      work.abort();
      setOpening(null);
    };
    const show = (more: Partial<Opening>) => work.signal.aborted || setOpening({ title, cancel, ...more });
    show({});
    try {
      const profile = await uploadTraces(files, work.signal, (upload) => show({ upload }));
      const { warnings } = await fetchJson<ProfileInfo>(profilePath(profile, "info"), {
        signal: work.signal,
      });
      if (warnings.length) show({ warnings });
      else setOpening(null);
      onOpened(profile);
    } catch (error) {
      show({ error: error as Error });
    }
  }

  function takeChoice() {
    const input = chooser.current as HTMLInputElement;
    open([...(input.files ?? [])]);
    input.value = "";
  }

  const isHeldOver = useDrop(open);
  return (
    <>
      {label && (
        <button type="button" onClick={choose} title="Or drop files anywhere on the page">
          {label}
        </button>
      )}
      <input ref={chooser} type="file" multiple hidden onChange={takeChoice} />
      {isHeldOver && (
        <div class="drop-zone">
          <h1>Drop to open</h1>
          <p class="muted">
            Chrome trace JSON, Nsight Systems SQLite, rocprofv3 or XPlane; plain, gzip or zstd. Several files
            make one profile.
          </p>
        </div>
      )}
      {opening && <Notice {...opening} />}
    </>
  );
}
