import { useEffect, useRef, useState } from "preact/hooks";
import { fetchJson, type Loaded, type Params, pause } from "../api";
import { Store, useStore } from "../ui";

const changes = new Store(0);

/** Changes something on the server. Whatever is shown is then asked for again. */
export async function change<Reply>(method: string, path: string, body?: unknown): Promise<Reply> {
  const reply = await fetchJson<Reply>(path, { method, body: JSON.stringify(body) });
  changes.set(changes.value + 1);
  return reply;
}

const untilVisible = (signal: AbortSignal) =>
  document.hidden &&
  new Promise((resume) => document.addEventListener("visibilitychange", resume, { once: true, signal }));

interface LiveOptions<Reply> {
  params?: Params;
  everyMs: number;
  isFinal?: (reply: Reply) => boolean;
}

/**
 * Asks again and again, while the tab is visible. When only the parameters change, the last reply stays until the
 * next has come, so that a list does not flicker under a search.
 */
export function useLive<Reply>(path: string | null, options: LiveOptions<Reply>): Loaded<Reply> {
  const { params, everyMs, isFinal } = options;
  const [last, setLast] = useState<Loaded<Reply> & { path?: string }>({});
  const round = useStore(changes, (count) => count);
  useEffect(() => {
    if (path === null) return;
    const asking = new AbortController();
    const { signal } = asking;
    (async () => {
      while (!signal.aborted) {
        const loaded: Loaded<Reply> = await fetchJson<Reply>(path, { params, signal }).then(
          (data) => ({ data }),
          (error) => ({ error }),
        );
        if (signal.aborted) return;
        setLast({ ...loaded, path });
        if (loaded.data && isFinal?.(loaded.data)) return;
        await pause(everyMs);
        await untilVisible(signal);
      }
    })();
    return () => asking.abort();
  }, [path, JSON.stringify(params), round]);
  return last.path === path ? last : {};
}

/** Something that the user sets off, one at a time. */
export function useAction() {
  const [state, setState] = useState<{ isBusy?: boolean; error?: Error }>({});
  const isBusy = useRef(false);
  async function run(work: () => Promise<unknown>) {
    if (isBusy.current) return;
    isBusy.current = true;
    setState({ isBusy: true });
    setState(
      await work().then(
        () => ({}),
        (error) => ({ error }),
      ),
    );
    isBusy.current = false;
  }
  return { ...state, run };
}
