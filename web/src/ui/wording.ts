// Phrases as the text report has them (src/report/wording.c).

interface Code {
  function: string;
  file: string | null;
  line: number | null;
}

export function describeProcess({ pid, rank }: { pid: number | null; rank: number | null }): string {
  if (rank === null) return pid === null ? "a process of unknown pid" : `pid ${pid}`;
  return pid === null ? `rank ${rank}` : `rank ${rank} (pid ${pid})`;
}

/** A library's path from its package on, and the last two parts of any other. */
export function shortPath(file: string): string {
  const library =
    /\/(?:site|dist)-packages\/(.*)/.exec(file) ??
    /\/(?:lib(?:64)?\/python3|torchinductor_)[^/]*\/(.*)/.exec(file) ??
    /^((?:torch|triton|multiprocessing|concurrent|asyncio)\/.*|<.*)/.exec(file);
  return library?.[1] ?? /.\/([^/]*\/[^/]*)$/.exec(file)?.[1] ?? file;
}

export const describePlace = ({ file, line }: Omit<Code, "function">) =>
  shortPath(file ?? "") + (line && line > 0 ? `:${line}` : "");

/** "forward (model.py:31)". */
export const describeCode = (code: Code) =>
  describePlace(code) ? `${code.function} (${describePlace(code)})` : code.function;

export const shortOperatorName = (name: string) => name.replace(/^autograd::engine::evaluate_function: /, "");

export const capitalized = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

/** "data_loading" as "Data loading". */
export const labelOf = (key: string) => capitalized(key.replaceAll("_", " "));
