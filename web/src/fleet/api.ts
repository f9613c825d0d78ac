// The replies of `gputap server`. Times are RFC 3339.

export interface Me {
  role: "viewer" | "operator";
  name: string;
  version: string;
  has_kubernetes: boolean;
}

export interface NodeCard {
  name: string;
  uuid: string;
  memory_total_bytes: number | null;
  memory_used_bytes: number | null;
}

export interface FleetNode {
  instance: string;
  host: string | null;
  version: string | null;
  is_connected: boolean;
  last_seen: string | null;
  cards: NodeCard[];
  watched_jobs: number | null; // null unless its agent watches
  capture: string | null;
  conflict: string | null; // if two agents claim the instance
}

export interface NodeProcess {
  pid: number;
  parent: number | null;
  user: string | null;
  rank: number | null;
  framework: string | null;

  gpu_memory_bytes: number | null;
  container: string | null;
  pod_uid: string | null;
  pod: string | null;
  command: string;
}

export interface NodeDetail extends FleetNode {
  processes: NodeProcess[] | null;
}

export interface Pod {
  namespace: string;
  name: string;
  uid: string;
  instance: string | null;
  phase: string;
}

export interface Sources {
  sources: string[];
  presets: Record<string, string[]>;
}

export interface Target {
  instance?: string;
  pids?: number[];
  all_gpu?: boolean;
  namespace?: string;
  pod?: string;
  selector?: string;
}

export interface Settings {
  preset?: string;
  sources?: string[];
  duration_ms?: number;
  steps?: number;
  skip?: number;
  step_at?: string;
  step_timeout_ms?: number;
}

export interface CaptureRequest {
  name?: string;
  targets: Target[];
  settings: Settings;
}

export interface CaptureNode {
  instance: string;
  state: string;
  done: number;
  all: number;
  error: string | null;
  clock_uncertainty_ns: number | null;
}

/** A row of the history. */
export interface CaptureEntry {
  id: string;
  name: string;
  kind: "capture" | "upload";
  state: "starting" | "recording" | "uploading" | "merging" | "done" | "failed" | "cancelled";
  created: string;
  created_by: string | null;
  settings: Settings | null;
  error: string | null;
  bytes: number | null;
  process_count: number | null;
  profile: string | null;
  node_count: number;
  failed_count: number;
  instances: string[];
  reason: string | null; // why a watch asked for it
  precedes: string | null; // the capture whose minute before it is
}

export interface Capture extends CaptureEntry {
  targets: Target[];
  minute_before: string | null;
  warnings: string[];
  nodes: CaptureNode[];
}

export interface Storage {
  keep_days: number | null;
  keep_bytes: number | null;
  bytes: number;
  profile_count: number;
}

export interface AuditEntry {
  id: number;
  time: string;
  name: string;
  role: string | null;
  address: string | null;
  action: string;
  details: Record<string, unknown>;
}

export const capturePath = (id: string) => `/captures/${encodeURIComponent(id)}`;
export const hasEnded = ({ state }: { state: string }) => ["done", "failed", "cancelled"].includes(state);
