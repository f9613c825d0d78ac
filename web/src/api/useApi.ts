import { useEffect, useState } from "preact/hooks";
import { fetchJson, type Params } from "./client";

/** While it loads, it has neither. */
export interface Loaded<Reply> {
  data?: Reply;
  error?: Error;
}

/** Asks whenever the path or the parameters change, and cancels what it asked before. Null asks nothing. */
export function useApi<Reply>(path: string | null, params?: Params): Loaded<Reply> {
  const key = JSON.stringify([path, params]);
  const [last, setLast] = useState<Loaded<Reply> & { key?: string }>({});
  useEffect(() => {
    if (path === null) return;
    const asking = new AbortController();
    const settle = (loaded: Loaded<Reply>) => asking.signal.aborted || setLast({ ...loaded, key });
    fetchJson<Reply>(path, { params, signal: asking.signal }).then(
      (data) => settle({ data }),
      (error) => settle({ error }),
    );
    return () => asking.abort();
  }, [key]);
  return last.key === key ? last : {};
}
