// All that a link to the timeline holds, and its keys in the URL.

import type { Params } from "../api";
import { between, type Span, withMargin, withoutMargin } from "./span";

export interface Choice {
  track: string;
  event: number;
  depth: number | null; // the frame, on a sampled track
}

export interface Range extends Span {
  lanes: string[]; // the first and the last; none for all
}

export interface Query {
  text: string;
  exact: boolean;
  process: number | null;
}

export interface Spot {
  view: Span;
  /** By lane, since the lanes above it may not have loaded. */
  top: { lane: string; px: number };
  chosen: Choice | null;
  range: Range | null;
  markers: number[];
  pins: string[];
  /** Whether a lane is open, where the reader has said so. */
  opened: Map<string, boolean>;
  query: Query;
}

export const processOf = (laneOrTrack: string) => Number.parseInt(laneOrTrack, 10);
export const isSampled = (track: string) => track.includes("_samples.");

export const choiceOf = ({ track, event, depth }: Choice): Choice => ({
  track,
  event,
  depth: isSampled(track) ? depth : null,
});

const toNumber = (word?: string) => (word && Math.abs(Number(word)) <= 2 ** 53 ? Number(word) : null);
export const readNumber = (params: URLSearchParams, key: string) => toNumber(params.get(key) ?? undefined);

export function readSpot(params: URLSearchParams, endNs: number): Spot {
  const words = (key: string) => params.get(key)?.split(" ").filter(Boolean) ?? [];
  const instants = (key: string) => words(key).flatMap((word) => toNumber(word) ?? []);
  const [track, event] = [params.get("track"), readNumber(params, "event")];
  const [from, to] = instants("range").map(Math.round);
  const [lane = "", px] = words("at");
  return {
    view: withMargin(between(readNumber(params, "from") ?? 0, readNumber(params, "to") ?? endNs)),
    top: { lane, px: toNumber(px) ?? 0 },
    chosen: track && event !== null ? { track, event, depth: readNumber(params, "depth") } : null,
    range: from < to ? { from, to, lanes: words("over") } : null,
    markers: [...new Set(instants("marks"))].sort((a, b) => a - b),
    pins: [...new Set(words("pin"))],
    opened: new Map([
      ...words("open").map((id) => [id, true] as const),
      ...words("shut").map((id) => [id, false] as const),
    ]),
    query: {
      text: params.get("search") ?? "",
      exact: params.get("exact") === "1",
      process: readNumber(params, "in"),
    },
  };
}

export function spotParams({ view, top, chosen, range, markers, pins, opened, query }: Spot): Params {
  const inner = withoutMargin(view);
  const lanesThat = (are: boolean) => [...opened.keys()].filter((id) => opened.get(id) === are).join(" ");
  return {
    from: Math.round(inner.from),
    to: Math.round(inner.to),
    at: `${top.lane || "top"} ${Math.round(top.px)}`,
    track: chosen?.track,
    event: chosen?.event,
    depth: chosen?.depth,
    range: range && `${range.from} ${range.to}`,
    over: range?.lanes.join(" "),
    marks: markers.join(" "),
    pin: pins.join(" "),
    open: lanesThat(true),
    shut: lanesThat(false),
    search: query.text,
    exact: query.exact,
    in: query.process,
  };
}
