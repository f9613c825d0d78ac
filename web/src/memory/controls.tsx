// What the pointer, the wheel and the keys do to the chart.

import { useRef } from "preact/hooks";
import { fetchJson, isExported } from "../api";
import type { List } from "../process/replies";
import { between, clamp, lengthOf, middleOf, moved, type Span, zoomed } from "../timeline/span";
import {
  counted,
  drag,
  formatBytes,
  hideTooltip,
  navigate,
  type Point,
  pointOf,
  readWheel,
  route,
  Swatch,
  setParams,
  showTooltip,
  useKeys,
  useMotionKeys,
} from "../ui";
import type { Band, Block, Instant } from "./api";
import { type Plot, rowAt } from "./paint";
import { heightAt, type Picture } from "./picture";
import { chooseMoment, clearChoice, describeSite, type Scope, type Scoped, useChoices } from "./scope";

interface Shown {
  scope: Scope;
  plot: Plot;
  picture: Picture;
}

const nearestColumn = (picture: Picture, place: number) =>
  clamp(picture.columnAt(place), 0, picture.columns - 1);

function BandTip({
  scope,
  band,
  column,
  picture,
}: Scoped & { band: Band; column: number; picture: Picture }) {
  const site = picture.reply.sites.find((one) => one.site === band.site);
  return (
    <>
      <div class="mono">
        <Swatch name={scope.colorOf(band.site)} />
        {site ? describeSite(site) : "Other lines"}
      </div>
      <div>
        <b>{formatBytes(heightAt(band, column))}</b>{" "}
        {band.block === null ? `here; this band merges ${counted(band.count, "block")}` : "in one block"}
        {band.base_bytes !== undefined && ", which lives for less than a pixel"}
      </div>
    </>
  );
}

function hover({ scope, plot, picture }: Shown, event: PointerEvent) {
  const { x, y } = pointOf(event);
  const column = picture.columnAt(plot.place(x));
  const { live, reserved, device } = picture.reply;
  const band = picture.bandAt(column, rowAt(y));
  const totals = { live: live[column], reserved: reserved[column], "on the device": device[column] };
  const facts = Object.entries(totals).flatMap(([label, bytes]) =>
    bytes == null ? [] : `${formatBytes(bytes)} ${label}`,
  );
  const when = scope.describePlace(plot.place(x), 1 / plot.scale.pxPerNs);
  (event.currentTarget as HTMLElement).style.cursor = band && !isExported ? "pointer" : "";
  showTooltip(
    event,
    facts.length > 0 && (
      <>
        {band && <BandTip scope={scope} band={band} column={column} picture={picture} />}
        <div class="muted">{[scope.axis === "time" ? when : `Event ${when}`, ...facts].join(" · ")}</div>
      </>
    ),
  );
}

function click({ scope, plot, picture }: Shown, { x, y }: Point) {
  const column = nearestColumn(picture, plot.place(x));
  const band = picture.bandAt(column, rowAt(y));
  const { ooms, peak } = scope.heap;
  const flagged = [...ooms.rows, peak].find((mark) => !band && Math.abs(plot.x(scope.placeOf(mark)) - x) < 6);
  const at = flagged?.moment ?? picture.reply.moments[column];
  const isMerged = band?.block === null;
  chooseMoment(at, { block: band?.block, site: isMerged ? band.site : null });
  if (isMerged) chooseWithin(scope, picture, band, at);
}

/** The largest block of a merged band stands for it. If that cannot be read, its line is still chosen. */
async function chooseWithin(scope: Scope, { reply }: Picture, { site }: Band, at: number) {
  const before = route.value;
  const params = { at, site, least_site: site === null ? scope.heap.sites.length : null };
  const list = await fetchJson<List<Block>>(scope.path("blocks"), { params }).catch(() => null);
  const own = new Set(reply.bands.map(({ block }) => block));
  if (route.value === before) setParams({ block: list?.rows.find(({ block }) => !own.has(block))?.block });
}

function press(shown: Shown, event: PointerEvent, setDragged: (span: Span | null) => void) {
  const { scope, plot, picture } = shown;
  const [start, { view }] = [pointOf(event), scope];
  let range: Span | null = null;
  function move(by: Point) {
    hideTooltip();
    if (!event.shiftKey) return scope.look(moved(view, -by.x / plot.scale.pxPerNs));
    range = between(plot.place(start.x), plot.place(start.x + by.x));
    setDragged(range);
  }
  drag(event, move, (isClick) => {
    if (isClick) click(shown, start);
    if (!range) return;
    const [since, until] = [range.from, range.to].map(
      (end) => picture.reply.moments[nearestColumn(picture, end)],
    );
    setParams({ since, until, tab: "difference", zoom: null });
    setDragged(null);
  });
}

function turn({ scope, plot }: Shown, event: WheelEvent) {
  const { across, down, pans, factor } = readWheel(event);
  const { view, whole } = scope;
  // With nothing left to zoom out to, the page scrolls.
  if (!pans && factor >= 1 && lengthOf(view) >= lengthOf(whole)) return;
  event.preventDefault();
  const shift = (across || down) / plot.scale.pxPerNs;
  scope.look(pans ? moved(view, shift) : zoomed(view, factor, plot.place(pointOf(event).x), whole));
}

interface ControlsProps extends Partial<Shown> {
  scope: Scope;
  instant: Instant;
  setDragged: (span: Span | null) => void;
}

/** Binds the keys, and gives the handlers to spread on the canvas. */
export function useControls({ scope, plot, picture, instant, setDragged }: ControlsProps) {
  const { at, block } = useChoices(scope);
  const { peak, ooms, end } = scope.heap;
  const pointer = useRef<number | null>(null);

  function zoom(factor: number) {
    const { view, whole } = scope;
    const chosen = scope.placeOf(instant);
    const isInView = chosen >= view.from && chosen <= view.to;
    const part = pointer.current;
    const pivot = part !== null ? view.from + part * lengthOf(view) : isInView ? chosen : middleOf(view);
    scope.look(zoomed(view, factor, pivot, whole));
  }

  /** To the next moment that the picture shows, or with Shift to the very next. */
  function stepAlong(later: boolean, isFine: boolean) {
    const moments = isFine ? [] : (picture?.reply.moments ?? []);
    const next = later ? moments.find((one) => one > at) : moments.findLast((one) => one < at);
    chooseMoment(next ?? clamp(at + (later ? 1 : -1), 0, end.moment));
  }

  function stepAcross(by: number) {
    if (!picture) return;
    const exact = picture.reply.moments.indexOf(at);
    const column = exact >= 0 ? exact : nearestColumn(picture, scope.placeOf(instant));
    const blocks = picture.stackAt(column).flatMap(({ band }) => band.block ?? []);
    const place = blocks.indexOf(block ?? -1);
    setParams({ block: blocks[place < 0 ? blocks.length - 1 : clamp(place + by, 0, blocks.length - 1)] });
  }

  function onKeyDown(event: KeyboardEvent) {
    const href = scope.linkTo(instant);
    const run = {
      ArrowLeft: () => stepAlong(false, event.shiftKey),
      ArrowRight: () => stepAlong(true, event.shiftKey),
      ArrowUp: () => stepAcross(1),
      ArrowDown: () => stepAcross(-1),
      Home: () => scope.goTo(scope.heap.start),
      End: () => scope.goTo(end),
      Enter: () => href && navigate(href),
    }[event.key];
    if (!run || isExported) return;
    event.preventDefault();
    run();
  }

  const motions = useMotionKeys(zoom, (views) => scope.look(moved(scope.view, views * lengthOf(scope.view))));
  const compare = (name: string) => () => setParams({ [name]: at, tab: "difference", zoom: null });
  const nextOom = () => ooms.count && scope.goTo(ooms.rows.find(({ moment }) => moment > at) ?? ooms.rows[0]);
  const keys = [
    ...motions,
    { keys: ["0"], label: "Show all", run: () => scope.look(scope.whole) },
    { keys: ["m"], label: "Go to the peak", run: () => scope.goTo(peak) },
    { keys: ["o"], label: "Go to the next failed request", run: nextOom },
    { keys: ["["], label: "Compare from this instant", run: compare("since") },
    { keys: ["]"], label: "Compare up to this instant", run: compare("until") },
    { keys: ["ArrowLeft", "ArrowRight"], label: "In the chart: earlier and later; with Shift by one event" },
    { keys: ["ArrowUp", "ArrowDown"], label: "In the chart: block above and below" },
    { keys: ["Enter"], label: "In the chart: show the instant in the timeline" },
    {
      keys: ["Escape"],
      label: "Clear the block and the line",
      run: clearChoice,
    },
  ];
  useKeys("Memory", isExported ? [] : keys);

  if (!plot || !picture) return {};
  const shown = { scope, plot, picture };
  return {
    onKeyDown,
    onPointerDown: (event: PointerEvent) =>
      event.button === 0 && !isExported && press(shown, event, setDragged),
    onWheel: (event: WheelEvent) => isExported || turn(shown, event),
    onPointerMove(event: PointerEvent) {
      pointer.current = clamp((plot.place(pointOf(event).x) - scope.view.from) / lengthOf(scope.view), 0, 1);
      if (!event.buttons) hover(shown, event);
    },
    onPointerLeave() {
      pointer.current = null;
      hideTooltip();
    },
  };
}
