// Asks for the tiles of a view, and keeps the latest.

import { fetchJson, profilePath } from "../api";
import type { Tile, TileRow, TileTrack, Timeline } from "./api";
import type { Scale, Span } from "./span";

const BUDGET_BYTES = 64 << 20;
const ITEM_BYTES = 56;
const PIECE_BYTES = 400;
// A browser opens six connections to a server, and details and search need some.
const MAX_REQUESTS = 4;
const COARSER_LEVELS = 6;
const FINER_LEVELS = 3;

export type Legend = Pick<Tile, "names" | "classes">;

/** One track of one tile. */
export interface Piece extends Span, Pick<TileTrack, "rare" | "values"> {
  legend: Legend;
  rows: (TileRow | undefined)[]; // by depth
  bytes: number;
  /** The last call of `want` that needed it. */
  turn: number;
}

/** The stretch for which a piece is the best at hand. */
export interface Part extends Span {
  piece: Piece;
}

interface Request {
  level: number;
  index: number;
  tracks: Set<string>;
  asking: AbortController;
}

const keyOf = (track: string, level: number, index: number) => `${track} ${level} ${index}`;

export class Tiles {
  error: Error | null = null;
  bytes = 0;
  private turn = 0;
  private wantedBytes = 0;
  private readonly pieces = new Map<string, Piece>(); // the least recently wanted first
  private readonly requests = new Set<Request>();

  constructor(
    private readonly profile: string,
    private readonly timeline: Timeline,
    private readonly onChange: () => void,
  ) {}

  private tileNs(level: number) {
    return this.timeline.tile_buckets * 2 ** level;
  }

  private tilesOf({ view, pxPerNs }: Scale) {
    const level = Math.min(Math.max(Math.ceil(-Math.log2(pxPerNs)), 0), this.timeline.max_level);
    const indexAt = (ns: number) =>
      Math.floor(Math.min(Math.max(ns, 0), this.timeline.end_ns) / this.tileNs(level));
    return { level, first: indexAt(view.from), last: indexAt(view.to), end: indexAt(Infinity) };
  }

  /** Asks for what is missing, and then for the tiles on both sides. It says whether the view has all. */
  want(scale: Scale, tracks: string[]): boolean {
    const { level, first, last, end } = this.tilesOf(scale);
    for (const request of this.requests) {
      const isNear = request.level === level && request.index >= first - 1 && request.index <= last + 1;
      if (!isNear || !tracks.some((track) => request.tracks.has(track))) this.cancel(request);
    }
    this.turn++;
    this.wantedBytes = 0;
    let hasAll = true;
    for (let index = first; index <= last; index++) hasAll = this.wantTile(level, index, tracks) && hasAll;
    const looksAhead = hasAll && this.wantedBytes < BUDGET_BYTES / 4;
    for (const index of [last + 1, first - 1])
      if (looksAhead && !this.requests.size && index >= 0 && index <= end)
        this.wantTile(level, index, tracks);
    return hasAll;
  }

  private wantTile(level: number, index: number, tracks: string[]): boolean {
    const missing = tracks.filter((track) => !this.touch(keyOf(track, level, index)));
    const asked = [...this.requests].filter((request) => request.index === index);
    const unasked = missing.filter((track) => !asked.some((request) => request.tracks.has(track)));
    if (unasked.length && !this.error && this.requests.size < MAX_REQUESTS)
      this.ask(level, index, unasked.slice(0, this.timeline.max_tracks));
    return !missing.length;
  }

  private touch(key: string): boolean {
    const piece = this.pieces.get(key);
    if (!piece) return false;
    this.pieces.delete(key);
    this.pieces.set(key, piece);
    piece.turn = this.turn;
    this.wantedBytes += piece.bytes;
    return true;
  }

  private async ask(level: number, index: number, tracks: string[]) {
    const request = { level, index, tracks: new Set(tracks), asking: new AbortController() };
    const { signal } = request.asking;
    this.requests.add(request);
    try {
      const params = { level, index, tracks: tracks.join() };
      const tile = await fetchJson<Tile>(profilePath(this.profile, "timeline/tile"), { params, signal });
      if (!signal.aborted) this.keep(tile);
    } catch (error) {
      if (!signal.aborted) this.error = error as Error;
    }
    if (this.requests.delete(request)) this.onChange();
  }

  private keep({ level, index, start_ns, end_ns, names, classes, tracks }: Tile) {
    const legend = { names, classes };
    const legendBytes = names.reduce((sum, name) => sum + ITEM_BYTES + 2 * name.length, 0) / tracks.length;
    // What the view needs stays even beyond the budget, or it would be asked for without end.
    for (const [key, piece] of this.pieces) {
      if (this.bytes <= BUDGET_BYTES || piece.turn === this.turn) break;
      this.pieces.delete(key);
      this.bytes -= piece.bytes;
    }
    for (const { id, rows, rare, values } of tracks) {
      const items = rows.reduce(
        (sum, row) => sum + row.count.length,
        rare.length + (values?.last.length ?? 0),
      );
      const bytes = Math.ceil(PIECE_BYTES * (1 + rows.length) + ITEM_BYTES * items + legendBytes);
      const piece: Piece = {
        from: start_ns,
        to: end_ns,
        legend,
        rows: [],
        rare,
        values,
        bytes,
        turn: this.turn,
      };
      for (const row of rows) piece.rows[row.depth] = row;
      this.pieces.set(keyOf(id, level, index), piece);
      this.bytes += bytes;
    }
  }

  private cancel(request: Request) {
    request.asking.abort();
    this.requests.delete(request);
  }

  cancelAll() {
    for (const request of this.requests) this.cancel(request);
  }

  /** What there is to draw, in order of time. A missing tile is made up from those of other levels. */
  parts(scale: Scale, track: string): Part[] {
    const { level, first, last } = this.tilesOf(scale);
    const parts: Part[] = [];
    for (let index = first; index <= last; index++) this.addParts(parts, track, level, index);
    return parts;
  }

  private addParts(parts: Part[], track: string, level: number, index: number) {
    const from = index * this.tileNs(level);
    for (let up = 0; up <= COARSER_LEVELS; up++) {
      const piece = this.pieces.get(keyOf(track, level + up, Math.floor(index / 2 ** up)));
      if (piece) return void parts.push({ piece, from, to: from + this.tileNs(level) });
      if (up === 1 && this.addFiner(parts, track, level, index, FINER_LEVELS)) return;
    }
  }

  private addFiner(parts: Part[], track: string, level: number, index: number, levels: number): boolean {
    const before = parts.length;
    for (const half of [2 * index, 2 * index + 1]) {
      const piece = this.pieces.get(keyOf(track, level - 1, half));
      if (piece) parts.push({ piece, from: piece.from, to: piece.to });
      else if (levels > 1) this.addFiner(parts, track, level - 1, half, levels - 1);
    }
    return parts.length > before;
  }
}
