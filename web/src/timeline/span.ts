// Stretches of the axis, in nanoseconds.

export interface Span {
  from: number;
  to: number;
}

const MARGIN = 0.02;
const SHORTEST_NS = 100;
const INSTANT_VIEW_NS = 100_000;

export const clamp = (value: number, low: number, high: number) => Math.min(Math.max(value, low), high);
export const lengthOf = ({ from, to }: Span) => to - from;
export const middleOf = ({ from, to }: Span) => (from + to) / 2;
export const between = (a: number, b: number): Span => ({ from: Math.min(a, b), to: Math.max(a, b) });
export const around = (middle: number, length: number) => between(middle - length / 2, middle + length / 2);
export const moved = ({ from, to }: Span, ns: number): Span => ({ from: from + ns, to: to + ns });
export const spanOf = (event: { start_ns: number; end_ns: number }) => between(event.start_ns, event.end_ns);

export const withMargin = (span: Span) => around(middleOf(span), lengthOf(span) * (1 + 2 * MARGIN));
export const withoutMargin = (span: Span) => around(middleOf(span), lengthOf(span) / (1 + 2 * MARGIN));

/** As a URL gives it back, which holds whole nanoseconds; unless those are too coarse to pan by. */
export function rounded(view: Span): Span {
  const { from, to } = withoutMargin(view);
  return lengthOf(view) < INSTANT_VIEW_NS ? view : withMargin({ from: Math.round(from), to: Math.round(to) });
}

const fitLength = (length: number, whole: Span) => Math.min(Math.max(length, SHORTEST_NS), lengthOf(whole));

export function within(span: Span, whole: Span): Span {
  const length = fitLength(lengthOf(span), whole);
  const from = clamp(middleOf(span) - length / 2, whole.from, whole.to - length);
  return { from, to: from + length };
}

/** The instant `pivot` keeps its place on the screen. */
export function zoomed(span: Span, factor: number, pivot: number, whole: Span): Span {
  const scale = fitLength(lengthOf(span) * factor, whole) / lengthOf(span);
  return { from: pivot + (span.from - pivot) * scale, to: pivot + (span.to - pivot) * scale };
}

/** An event with its surroundings. */
export const framing = (event: Span, times: number) =>
  around(middleOf(event), lengthOf(event) * times || INSTANT_VIEW_NS);

/** The view nearest to `view` in which the event can be made out. */
export function showing(view: Span, event: Span): Span {
  const part = lengthOf(event) / lengthOf(view);
  const isLegible = part > 0.01 || (part === 0 && lengthOf(view) <= INSTANT_VIEW_NS);
  if (!isLegible) return framing(event, 12);
  const seen = Math.min(event.to, view.to) - Math.max(event.from, view.from);
  if (seen >= Math.min(lengthOf(event), lengthOf(view) / 10)) return view;
  return part < 0.8 ? around(middleOf(event), lengthOf(view)) : framing(event, 1.5);
}

/** Between time and the pixels of a canvas. */
export class Scale {
  readonly pxPerNs: number;

  constructor(
    readonly view: Span,
    readonly width: number,
  ) {
    this.pxPerNs = width / lengthOf(view);
  }

  x(ns: number) {
    return (ns - this.view.from) * this.pxPerNs;
  }

  time(x: number) {
    return this.view.from + x / this.pxPerNs;
  }
}
