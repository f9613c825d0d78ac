export interface ConsoleProps {
  profile: string;
  sql: string; // from the URL
  onRun: (sql: string) => void; // puts it in the URL
  timelineLink: (spot: { process: number; start_ns: number; end_ns: number }) => string;
}

// A placeholder.
export function Console(_props: ConsoleProps) {
  return null;
}
