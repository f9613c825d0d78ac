// The tree of processes, groups and tracks, and what is open at first.

import type { ProcessEntry } from "../api";
import { capitalized, counted, describeProcess } from "../ui";
import type { Track, TrackGroup, TrackKind, Tracks } from "./api";

export type Drawn = Pick<Track, "id" | "kind" | "rows" | "min" | "max" | "label">;

export interface Branch {
  id: string;
  role: "process" | "group" | "track";
  label: string;
  note?: string;
  /** Of a process or group, what stands for it while it is shut. */
  track?: Drawn;
  children: Branch[];
  /** At first; null if there is nothing to open. */
  isOpen: boolean | null;
}

const OPEN_THREADS = 4;
const OPEN_STACK_ROWS = 6;
const OPEN_ROWS = 12;
const FEW_COUNTERS = 6;
const MAIN_COUNTERS = /^(gpu\.(utilisation_percent|memory_used_bytes)|process\.(cpu_percent|rss_bytes))\b/;
const STACKS: TrackKind[] = ["python", "python_samples", "native_samples"];
// The first of these that a thread has stands for it. One with none of them has only been watched from outside.
const WORK: TrackKind[] = [
  "operators",
  "calls",
  "annotations",
  "python",
  "ranges",
  "async",
  "python_samples",
];

const workOf = (tracks: Track[]) =>
  WORK.map((kind) => tracks.find((track) => track.kind === kind)).find(Boolean);

const gpuTrack = (process: number): Drawn => ({
  id: `${process}.gpu`,
  kind: "gpu",
  rows: 1,
  label: "All GPU work",
});

function leaf(track: Track): Branch {
  const isOpen = track.rows <= (STACKS.includes(track.kind) ? OPEN_STACK_ROWS : OPEN_ROWS);
  // A card's UUID would fill the label.
  const label = track.label.replace(/\((GPU-\w{4})[\w-]+\)$/, "($1…)");
  return { id: track.id, role: "track", label, track, children: [], isOpen: track.rows > 1 ? isOpen : null };
}

const group = (id: string, label: string, children: Branch[], isOpen: boolean, track?: Drawn): Branch => ({
  id,
  role: "group",
  label,
  children,
  isOpen,
  track,
});

function threadBranches(process: number, threads: TrackGroup[]): Branch[] {
  const branch = ({ id, label, tracks }: TrackGroup, isOpen: boolean) =>
    group(id, label, tracks.map(leaf), isOpen, workOf(tracks) ?? tracks[0]);
  const working = threads.filter((thread, at) => at === 0 || workOf(thread.tracks));
  const others = threads.filter((thread, at) => at > 0 && !workOf(thread.tracks));
  const rest = others.map((thread) => branch(thread, false));
  return [
    ...working.map((thread, at) => branch(thread, at < OPEN_THREADS)),
    ...(rest.length > 2
      ? [group(`${process}.threads`, counted(rest.length, "more thread"), rest, false)]
      : rest),
  ];
}

function counterBranch({ id, label, tracks }: TrackGroup): Branch {
  const main = tracks.filter((track) => track.kind !== "counter" || MAIN_COUNTERS.test(track.label));
  const rest = tracks.filter((track) => !main.includes(track)).map(leaf);
  if (!main.length || rest.length <= 2)
    return group(id, label, tracks.map(leaf), tracks.length <= FEW_COUNTERS);
  const more = group(`${id}.more`, counted(rest.length, "more counter"), rest, false);
  return group(id, label, [...main.map(leaf), more], true);
}

function branchesOf({ process, groups }: Tracks): Branch[] {
  const ofKind = (kind: TrackGroup["kind"]) => groups.filter((one) => one.kind === kind);
  const streams = ofKind("device").flatMap(({ tracks }) => tracks.filter(({ kind }) => kind === "stream"));
  return [
    ...ofKind("process")
      .flatMap(({ tracks }) => tracks.filter(({ kind }) => kind !== "gpu" || streams.length > 1))
      .map(leaf),
    ...ofKind("device").map(({ id, label, tracks }, _, devices) =>
      group(id, label, tracks.map(leaf), true, devices.length === 1 ? gpuTrack(process) : undefined),
    ),
    ...threadBranches(process, ofKind("thread")),
    ...ofKind("counters").map(counterBranch),
  ];
}

/** Those that do the job's work come before its launcher and data loaders. */
export function inDisplayOrder(processes: ProcessEntry[]): ProcessEntry[] {
  const order = ({ rank, has_gpu }: ProcessEntry) => rank ?? (has_gpu ? 2 ** 32 : 2 ** 33);
  return processes.toSorted((a, b) => order(a) - order(b));
}

export function processBranch(entry: ProcessEntry, isOpen: boolean | null, listing?: Tracks): Branch {
  const children = listing ? branchesOf(listing) : [];
  const busiest = children.find(({ role, track }) => role === "group" && track) ?? children[0];
  const hidden = listing?.hidden_events ? `${counted(listing.hidden_events, "event")} not drawn` : null;
  return {
    id: String(entry.index),
    role: "process",
    label: capitalized(describeProcess(entry)),
    note: [entry.host, entry.command ?? entry.file, hidden].filter(Boolean).join(" · "),
    track: entry.has_gpu ? gpuTrack(entry.index) : busiest?.track,
    children,
    isOpen,
  };
}

/** From `branch` down to the one with this id; empty if there is none. */
export function pathTo(branch: Branch | undefined, id: string): Branch[] {
  if (!branch || branch.id === id) return branch ? [branch] : [];
  for (const child of branch.children) {
    const path = pathTo(child, id);
    if (path.length) return [branch, ...path];
  }
  return [];
}
