import { useEffect, useState } from "preact/hooks";
import { download, fetchJson, type Loaded, profilePath } from "../api";

/** A value with all its digits. */
export type Cell = string | null;

export interface Result {
  columns: { name: string; is_number: boolean }[];
  rows: Cell[][];
  truncated: boolean;
}

export interface Run extends Loaded<Result> {
  tookMs?: number;
  cancel?: () => void; // only while it runs
}

/** Runs the query, again whenever `attempt` changes. The empty one is not run. */
export function useQuery(profile: string, sql: string, attempt = 0): Run {
  const [run, setRun] = useState<Run>({});
  useEffect(() => {
    if (!sql) return setRun({});
    const asking = new AbortController();
    const began = performance.now();
    const settle = (settled: Run) => asking.signal.aborted || setRun(settled);
    setRun({
      cancel() {
        settle({});
        asking.abort();
      },
    });
    fetchJson<Result>(profilePath(profile, "sql"), { method: "POST", body: sql, signal: asking.signal }).then(
      (data) => settle({ data, tookMs: performance.now() - began }),
      (error) => settle({ error }),
    );
    return () => asking.abort();
  }, [profile, sql, attempt]);
  return run;
}

/** It runs the query again, to get the rows that the page leaves out too. */
export const downloadCsv = (profile: string, sql: string) =>
  download(profilePath(profile, "sql"), "query.csv", {
    method: "POST",
    body: sql,
    params: { format: "csv" },
  });
