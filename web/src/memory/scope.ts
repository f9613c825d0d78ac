// The heap that the page shows, its axis, and the page's state in the URL.

import { hasOnlySnapshots, isExported, type Params, profilePath } from "../api";
import { labelOfFrame } from "../process/flameTree";
import { around, between, clamp, lengthOf, type Span, within } from "../timeline/span";
import { formatInstant } from "../timeline/words";
import { formatCount, type PageProps, route, setParams, timelineLink, useParam } from "../ui";
import { shortOperatorName } from "../ui/wording";
import type { Heap, Instant, Site } from "./api";
import { useLatest } from "./useLatest";

// As src/serve/memory/bands.c has it.
const MARGIN_PART = 50;

export const NO_STACK = "[no stack]";

export const describeSite = ({ code }: Site) => (code ? shortOperatorName(labelOfFrame(code)) : NO_STACK);

const numberIn = (text: string | null) => (text && Number.isFinite(Number(text)) ? Number(text) : null);

/** A whole number of the URL, from 0 to `most`; or null. */
export function useIndex(name: string, most: number): number | null {
  const number = numberIn(useParam(name)[0]);
  return number !== null && Number.isInteger(number) && number >= 0 && number <= most ? number : null;
}

/** Frames and segments are numbered anew at each. */
export const chooseMoment = (at: number, more?: Params) =>
  setParams({ at, zoom: null, segment: null, ...more });

export const clearChoice = () => setParams({ block: null, site: null });

export class Scope {
  readonly hasTimes: boolean;
  readonly axis: "time" | "order";
  /** Its margins show the first moment and the last. */
  readonly whole: Span;
  /** The first failed request, or else the peak. */
  readonly opening: Instant;

  constructor(
    private readonly page: PageProps & { process: number },
    readonly heap: Heap,
    wantsOrder: boolean,
  ) {
    this.hasTimes = heap.end.time_ns !== null;
    this.axis = this.hasTimes && !wantsOrder ? "time" : "order";
    this.opening = heap.ooms.rows[0] ?? heap.peak;
    const [from, to] = [this.placeOf(heap.start), this.placeOf(heap.end)];
    const margin = Math.floor((to - from) / MARGIN_PART) + 1;
    this.whole = { from: from - margin, to: to + margin };
  }

  path(route: string) {
    return profilePath(
      this.page.profile,
      `processes/${this.page.process}/memory/${route}?heap=${this.heap.heap}`,
    );
  }

  /** The parameters of a route of one moment, or of a difference. An exported file has only the defaults. */
  ask(at: number, since: number | null = null): Params {
    return { since, at: at === (since === null ? this.opening : this.heap.end).moment ? null : at };
  }

  colorOf(site: number | null): string {
    const coloured = site === null ? undefined : this.heap.sites[site];
    return !coloured ? "site-other" : coloured.code ? `site-${site}` : "site-unknown";
  }

  placeOf({ moment, time_ns }: Instant): number {
    return this.axis === "order" ? moment : Number(time_ns);
  }

  /** As the URL has it now. */
  get view(): Span {
    const [from, to] = ["from", "to"].map((name) => numberIn(route.value.params.get(name)));
    return within(between(from ?? this.whole.from, to ?? this.whole.to), this.whole);
  }

  look(wanted: Span) {
    const view = within(wanted, this.whole);
    const isWhole = lengthOf(view) >= lengthOf(this.whole) - 0.01;
    const [from, to] = [view.from, view.to].map((place) => (isWhole ? null : Number(place.toFixed(2))));
    setParams({ from, to });
  }

  /** Chooses the instant, and brings it into view. */
  goTo(instant: Instant) {
    const [place, { view }] = [this.placeOf(instant), this];
    if (place < view.from || place > view.to) this.look(around(place, lengthOf(view)));
    chooseMoment(instant.moment);
  }

  describePlace(place: number, step: number, size = place) {
    if (this.axis === "time") return formatInstant(Math.max(place, 0), step, size);
    return formatCount(clamp(Math.floor(place), 0, this.heap.end.moment));
  }

  /** "1.204 s, step 3". */
  describeTime({ moment, time_ns, step }: Instant): string {
    const when = time_ns === null ? `event ${formatCount(moment)}` : formatInstant(time_ns, 1000);
    return step === null ? when : `${when}, step ${step}`;
  }

  /** "the peak (1.204 s, step 3)". */
  describe(instant: Instant): string {
    const { peak, end, ooms } = this.heap;
    const names = { [end.moment]: "the end", [peak.moment]: "the peak" };
    const isOom = ooms.rows.some(({ moment }) => moment === instant.moment);
    const name = isOom ? "the failed request" : names[instant.moment];
    if (!instant.moment) return "the start";
    return name ? `${name} (${this.describeTime(instant)})` : this.describeTime(instant);
  }

  /** Null if the data has no times, or the timeline has nothing to show. */
  linkTo({ time_ns }: Instant): string | null {
    const { info, process } = this.page;
    if (time_ns === null || isExported || hasOnlySnapshots(info)) return null;
    return timelineLink({
      process: info.processes[process].is_snapshot ? null : process,
      from: time_ns,
      to: time_ns,
    });
  }
}

export interface Scoped {
  scope: Scope;
}

/** What the reader has chosen. */
export function useChoices({ heap, opening }: Scope) {
  const last = heap.end.moment;
  return {
    at: useIndex("at", last) ?? opening.moment,
    since: useIndex("since", last) ?? 0,
    until: useIndex("until", last) ?? last,
    block: useIndex("block", heap.blocks - 1),
    site: useIndex("site", heap.site_count - 1),
  };
}

/** Until it is read, an earlier one stands in. */
export function useInstant(scope: Scope, at: number): Instant {
  const { start, peak, end, ooms } = scope.heap;
  const known = [start, peak, end, ...ooms.rows].find(({ moment }) => moment === at);
  const { data } = useLatest<Instant>(known ? null : scope.path("instant"), { at });
  return known ?? data ?? scope.opening;
}
