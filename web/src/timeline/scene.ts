// What one timeline shows: the reader's spot, the lanes, and the data that has come.

import { fetchJson, type ProcessEntry, type ProfileInfo, profilePath } from "../api";
import { Store } from "../ui";
import type { EventDetails, Timeline, Tracks } from "./api";
import { type Lane, Layout, lineOfDepth, PAD_PX, RULER_PX } from "./lanes";
import { type Branch, inDisplayOrder, processBranch } from "./outline";
import { clamp, rounded, Scale, type Span, spanOf, within, withMargin, zoomed } from "./span";
import { processOf, readSpot, type Spot } from "./spot";
import { Tiles } from "./tiles";

const FIXED_SHARE = 0.5;
const MAX_LISTINGS_DUE = 2;

export interface Placed extends Span {
  track: string;
  depth: number | null;
}

export class Scene {
  /** It is set whenever anything here changes. */
  readonly changes = new Store<Scene>(this);
  readonly tiles: Tiles;
  readonly whole: Span;
  readonly roots = new Map<number, Branch>();
  spot: Spot;
  layout: Layout;
  /** Of the canvas, in CSS pixels. */
  width = 0;
  height = 0;
  /** Whether the last change of the view is to be animated. */
  glides = false;
  pointer: { x: number; y: number } | null = null;
  isDragging = false;
  details: EventDetails | null = null;
  /** Where the chosen event lies, which a click knows before the details have come. */
  selected: Placed | null = null;
  /** How many moves to a link's target or to a match are under way. */
  errands = 0;
  private failure: Error | null = null;
  private readonly listings = new Map<number, Promise<void>>();
  private listingsDue = 0;

  /** With `gpuOnly`, each process that has a GPU is one lane that does not open. */
  constructor(
    readonly profile: string,
    readonly info: ProfileInfo,
    readonly timeline: Timeline,
    readonly gpuOnly = false,
  ) {
    this.tiles = new Tiles(profile, timeline, () => this.changed());
    this.whole = withMargin({ from: 0, to: Math.max(timeline.end_ns, 1) });
    const entries = inDisplayOrder(info.processes).filter(({ has_gpu }) => has_gpu || !gpuOnly);
    for (const [at, entry] of entries.entries())
      this.roots.set(entry.index, processBranch(entry, gpuOnly ? null : at === 0));
    this.spot = readSpot(new URLSearchParams(), timeline.end_ns);
    this.spot.view = this.whole;
    this.layout = new Layout(this.roots, this.spot, 0);
  }

  changed() {
    this.changes.set(this);
  }

  update(changes: Partial<Spot>) {
    if (changes.chosen !== undefined) this.details = this.selected = null;
    this.spot = { ...this.spot, ...changes };
    if (changes.view) this.spot.view = rounded(within(changes.view, this.whole));
    if (changes.pins || changes.opened) this.layOut();
    this.changed();
  }

  setDetails(details: EventDetails) {
    this.details = details;
    this.selected = { ...spanOf(details), track: details.track, depth: details.depth };
    this.changed();
  }

  private layOut() {
    this.layout = new Layout(this.roots, this.spot, this.height * FIXED_SHARE);
  }

  resize(width: number, height: number) {
    [this.width, this.height] = [width, height];
    this.layOut();
    this.changed();
  }

  get scale() {
    return new Scale(this.spot.view, this.width);
  }

  look(view: Span, glides = true) {
    this.glides = glides;
    this.update({ view });
  }

  zoom(factor: number, pivot: number) {
    this.look(zoomed(this.spot.view, factor, pivot, this.whole));
  }

  /** Where the scrolled lanes begin on the canvas. */
  get scrolledY() {
    return RULER_PX + this.layout.fixedPx;
  }

  private fitScroll(px: number) {
    return Math.round(clamp(px, 0, Math.max(0, this.layout.scrolledPx - (this.height - this.scrolledY))));
  }

  get scrollPx() {
    const lane = this.layout.nearest(this.spot.top.lane);
    return lane && !lane.isFixed ? this.fitScroll(lane.top + this.spot.top.px) : 0;
  }

  scrollTo(wantedPx: number) {
    const px = this.fitScroll(wantedPx);
    const lane = this.layout.scrolled[this.layout.indexAt(px)];
    this.update({ top: px ? { lane: lane.id, px: px - lane.top } : { lane: "", px: 0 } });
  }

  get lanesInView(): Lane[] {
    const { layout, scrollPx } = this;
    return [...layout.fixed, ...layout.scrolledBetween(scrollPx, scrollPx + this.height - this.scrolledY)];
  }

  yOf(lane: Lane) {
    return lane.top + (lane.isFixed ? RULER_PX : this.scrolledY - this.scrollPx);
  }

  /** The lane at this height of the canvas, or the nearest. */
  laneAt(y: number): Lane | undefined {
    const { fixed, scrolled } = this.layout;
    if (y < this.scrolledY && fixed.length)
      return fixed.findLast(({ top }) => top <= y - RULER_PX) ?? fixed[0];
    return scrolled[this.layout.indexAt(y - this.scrolledY + this.scrollPx)];
  }

  /** Where a row of a track is drawn, which is in the lane of its group while that is shut. */
  placeOf(track: string, depth: number | null) {
    const lane = this.layout.nearest(track);
    if (!lane) return null;
    const isOwn = lane.track?.id === track;
    const below = isOwn ? lineOfDepth(lane, depth ?? Infinity) * lane.linePx : 0;
    return {
      lane,
      y: this.yOf(lane) + PAD_PX + below,
      height: isOwn ? lane.linePx : lane.height - 2 * PAD_PX,
    };
  }

  get error() {
    return this.failure ?? this.tiles.error;
  }

  fail(error: Error) {
    this.failure = error;
    this.changed();
  }

  retry() {
    this.failure = this.tiles.error = null;
    this.changed();
  }

  private async fetchListing(entry: ProcessEntry, isOpen: boolean | null) {
    this.listingsDue++;
    try {
      const params = { process: entry.index };
      const listing = await fetchJson<Tracks>(profilePath(this.profile, "timeline/tracks"), { params });
      this.roots.set(entry.index, processBranch(entry, isOpen, listing));
      this.layOut();
    } catch (error) {
      this.listings.delete(entry.index);
      this.failure = error as Error;
    }
    this.listingsDue--;
    this.changed();
  }

  /** Loads a process's tracks, once. */
  list(process: number) {
    const root = this.roots.get(process);
    if (root && !this.listings.has(process) && !this.failure)
      this.listings.set(process, this.fetchListing(this.info.processes[process], root.isOpen));
    return this.listings.get(process);
  }

  /** Asks for all that the view lacks, and says whether it lacks nothing. */
  want(): boolean {
    const { pins, top, opened } = this.spot;
    for (const id of [...pins, top.lane, ...opened.keys()]) this.list(processOf(id));
    const tracks = new Set<string>();
    for (const { id, branch, track, isOpen } of this.lanesInView) {
      const needsListing = branch.role === "process" && (isOpen || !track);
      // A few at a time, so that scrolling past a thousand processes does not queue them all.
      if (needsListing && this.listingsDue < MAX_LISTINGS_DUE) this.list(processOf(id));
      if (track) tracks.add(track.id);
      if (branch.role !== "process") tracks.add(`${processOf(id)}.steps`);
    }
    // The lanes are about to move, so their tiles would be asked for in two turns.
    if (this.listingsDue && !this.tiles.bytes) return false;
    return this.tiles.want(this.scale, [...tracks]) && !this.listingsDue && !this.errands;
  }
}
