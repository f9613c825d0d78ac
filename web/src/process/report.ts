// The keys of a process's report that only this page reads. The pages on each source give their meanings.

import type { Frame, Gap, ProcessReport, PythonLine } from "../api";
import type { Activity, Metric, Occupancy, Range } from "./replies";

export type Causes = Record<string, { count: number; total_ns: number; max_ns: number }>;

export interface Family extends Occupancy {
  family: string;
  count: number;
  total_ns: number;
  tensor_core_share: number | null;
  tensor_core_unknown_ns: number;
}

export interface Product {
  name: string;
  data_type: string;
  sizes: { batch: number; m: number; n: number; k: number } | null;
  timed_on: string;
  count: number;
  flops: number;
  time_ns: number | null;
  flops_per_second: number | null;
  peak_share: number | null;
}

export interface Wait {
  call: string | null;
  caller: string | null;
  user_line: Frame | null;
  blocked_ns: number;
  estimated_ns: number;
  waits: number;
  threads: number;
}

export interface Syscall {
  name: string;
  count: number;
  total_ns: number;
  max_ns: number;
  bytes: number;
  failed: number;
  unfinished: number;
}

interface Target {
  file: string | null;
  peer: string | null;
}

interface Pauses {
  count: number;
  total_ns: number;
  max_ns: number;
  collected: number;
}

interface Traffic {
  sent_bytes: number;
  received_bytes: number;
  sent_segments: number;
  retransmits: number;
}

export interface Report extends ProcessReport {
  detach: { state: string | null; note: string | null } & Record<
    "load_pause_ns" | "start_pause_ns" | "stop_pause_ns" | "drain_ns",
    number
  >;
  gpu_events_linked: number;
  gpu_gaps: (Gap & { host: Activity | null })[];
  gpu_trailing_gap: {
    start_ns: number;
    end_ns: number;
    duration_ns: number;
    stalled: boolean;
    python: PythonLine | null;
  } | null;
  idle_by_cause: Causes;
  idle_by_stream: { device: number; stream: number; causes: Causes }[];
  idle_by_host_activity: (Activity & { idle_ns: number })[];
  kernel_totals: Omit<Family, "family">;
  kernel_families: Family[];
  kernel_durations: { from_ns: number; below_ns: number | null; count: number; total_ns: number }[];
  top_operators: Omit<Range, "event_name" | "file" | "line">[];
  top_annotations: Report["top_operators"];
  top_other_ranges: unknown[];
  arithmetic:
    | (Pick<Product, "flops" | "timed_on" | "time_ns" | "flops_per_second" | "peak_share"> & {
        calls: number;
        uncounted_calls: number;
        operators: Product[];
      })
    | null;
  python_threads: {
    tid: number;
    name: string | null;
    total_ns: number;
    on_cpu_ns: number;
    gil_ns: number;
    idle: boolean;
    counted: boolean;
    usual_frame: Frame | null;
  }[];
  gc: (Pauses & { generations: (Pauses & { generation: number })[] }) | null;
  top_nvtx: {
    name: string;
    kind: string;
    domain: string | null;
    library: string | null;
    count: number;
    unfinished: number;
    total_ns: number;
    max_ns: number;
  }[];
  cpu_time: Record<
    | "threads"
    | "span_ns"
    | "on_cpu_ns"
    | "queued_ns"
    | "probe_ns"
    | "samples"
    | "sampled_ns"
    | "kernel_ns"
    | "cut_ns"
    | "not_unwound_ns",
    number
  > | null;
  top_native: {
    function: string;
    library: string | null;
    self_ns: number;
    total_ns: number;
    caller: string | null;
    user_line: Frame | null;
  }[];
  top_libraries: { library: string | null; self_ns: number }[];
  cpu_threads: {
    tid: number;
    name: string | null;
    watched_ns: number;
    on_cpu_ns: number;
    queued_ns: number;
    blocked_ns: number;
    switches: number;
    idle: boolean;
    top_wait: Wait | null;
  }[];
  top_waits: Wait[];
  top_syscalls: Syscall[];
  syscall_targets: (Syscall & Target & { error: string | null })[];
  unfinished_syscalls: (Target & {
    name: string;
    threads: number;
    tid: number;
    duration_ns: number;
    began_before: boolean;
  })[];
  tcp: (Traffic & { connections: number }) | null;
  connections: (Traffic & {
    local: string;
    peer: string;
    state: string;
    rtt_ns: number | null;
    unacked_bytes: number;
    unread_bytes: number;
  })[];
  top_verbs: { name: string; count: number; total_ns: number }[];
  metrics: Metric[];
}
