// The outline as it lies on the screen: a lane for each branch that is not inside a shut one.

import { type Branch, type Drawn, pathTo } from "./outline";
import { processOf, type Spot } from "./spot";

export const RULER_PX = 26;
export const ROW_PX = 18;
export const PAD_PX = 3;
const COUNTER_PX = 34;
const FOLDED_LINES = 9;

export interface Lane {
  id: string;
  branch: Branch;
  /** The labels of the branches that hold it. */
  context: string[];
  indent: number;
  isOpen: boolean | null;
  isPinned: boolean;
  /** It stays below the ruler while the others scroll. */
  isFixed: boolean;
  track?: Drawn;
  /** One for each row of the track. Shut, it is a miniature with fewer. */
  lines: number;
  linePx: number;
  /** Among the fixed lanes, or among the others. */
  top: number;
  height: number;
}

export const depthOfLine = ({ track, lines }: Lane, line: number) =>
  Math.floor((line * (track?.rows ?? 1)) / lines);

export const lineOfDepth = ({ track, lines }: Lane, depth: number) =>
  Math.min(lines - 1, Math.floor((depth * lines) / (track?.rows || 1)));

function laneOf(branch: Branch, isOpen: boolean | null, context: string[], isPinned: boolean): Lane {
  const track = branch.role === "track" || !isOpen ? branch.track : undefined;
  const rows = Math.max(track?.rows ?? 1, 1);
  const lines = isOpen ? rows : Math.min(rows, FOLDED_LINES);
  const linePx = track?.kind === "counter" ? COUNTER_PX : isOpen ? ROW_PX : ROW_PX / lines;
  const height = Math.round(lines * linePx) + 2 * PAD_PX;
  const indent = isPinned ? 0 : context.length;
  return {
    id: branch.id,
    branch,
    context,
    indent,
    isOpen,
    isPinned,
    isFixed: false,
    track,
    lines,
    linePx,
    top: 0,
    height,
  };
}

export class Layout {
  readonly fixed: Lane[] = [];
  readonly scrolled: Lane[] = [];
  fixedPx = 0;
  scrolledPx = 0;
  private readonly byId = new Map<string, Lane>();

  /** Pinned lanes that would pass `fixedRoomPx` scroll with the others, as their first. */
  constructor(
    private readonly roots: Map<number, Branch>,
    { pins, opened }: Pick<Spot, "pins" | "opened">,
    fixedRoomPx: number,
  ) {
    const isOpen = (branch: Branch) =>
      branch.isOpen === null ? null : (opened.get(branch.id) ?? branch.isOpen);
    for (const id of pins) {
      const path = this.pathTo(id);
      const branch = path.pop();
      if (branch?.role !== "track") continue;
      const lane = laneOf(
        branch,
        isOpen(branch),
        path.map(({ label }) => label),
        true,
      );
      lane.isFixed = this.fixedPx + lane.height <= fixedRoomPx;
      this.add(lane);
    }
    const walk = (branch: Branch, context: string[]) => {
      if (this.byId.has(branch.id)) return;
      this.add(laneOf(branch, isOpen(branch), context, false));
      if (isOpen(branch)) for (const child of branch.children) walk(child, [...context, branch.label]);
    };
    for (const root of roots.values()) walk(root, []);
  }

  private add(lane: Lane) {
    lane.top = lane.isFixed ? this.fixedPx : this.scrolledPx;
    this[lane.isFixed ? "fixedPx" : "scrolledPx"] += lane.height;
    (lane.isFixed ? this.fixed : this.scrolled).push(lane);
    this.byId.set(lane.id, lane);
  }

  get all() {
    return [...this.fixed, ...this.scrolled];
  }

  pathTo(id: string) {
    return pathTo(this.roots.get(processOf(id)), id);
  }

  /** The lane itself, or else the shut one that holds it. */
  nearest(id: string): Lane | undefined {
    const holder = () => this.pathTo(id).findLast((branch) => this.byId.has(branch.id))?.id;
    return this.byId.get(id) ?? this.byId.get(holder() ?? String(processOf(id)));
  }

  /** The index of the scrolled lane at this height, or of the nearest. */
  indexAt(px: number): number {
    let [low, high] = [0, this.scrolled.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.scrolled[middle].top <= px) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  scrolledBetween(fromPx: number, toPx: number): Lane[] {
    return this.scrolled.slice(this.indexAt(fromPx), this.indexAt(toPx) + 1);
  }

  /** From the first that is named to the last, or all. */
  across(ids: string[]): Lane[] {
    const all = this.all;
    const places = ids.flatMap((id) => this.nearest(id) ?? []).map((lane) => all.indexOf(lane));
    return places.length ? all.slice(Math.min(...places), Math.max(...places) + 1) : all;
  }
}
