// The canvas, and the lanes' labels beside it. Only the labels in view are in the document.

import { useLayoutEffect, useRef } from "preact/hooks";
import { Failed, Icon, navigate, timelineLink, tip, usePalette, useStore } from "../ui";
import { scrollIntoView, toggleOpen, togglePin } from "./actions";
import { gestures } from "./gestures";
import { type Lane, RULER_PX } from "./lanes";
import { Painter } from "./painter";
import type { Scene } from "./scene";
import { withoutMargin } from "./span";
import { processOf } from "./spot";
import "./timeline.css";

const SPARE_PX = 120;
const INDENT_PX = 10;

interface Props {
  scene: Scene;
}

export const useScene = <Part,>(scene: Scene, choose: (scene: Scene) => Part) =>
  useStore(scene.changes, choose);

function Label({ scene, lane }: Props & { lane: Lane }) {
  const { id, branch, isOpen, isPinned, context } = lane;
  const full = [...context, branch.role === "track" ? branch.track?.label : branch.label].join(" › ");
  const hint = tip([full, branch.note].filter(Boolean).join(" · "));
  const visit = () => navigate(timelineLink({ process: processOf(id), ...withoutMargin(scene.spot.view) }));
  const text = (
    <span class="clip">
      {branch.label}
      {isPinned && <span class="muted"> · {scene.roots.size > 1 ? context[0] : context.at(-1)}</span>}
    </span>
  );
  const place = {
    top: `${lane.top}px`,
    height: `${lane.height}px`,
    paddingLeft: `${lane.indent * INDENT_PX}px`,
  };
  return (
    <div class={`lane ${branch.role}`} data-lane={id} style={place}>
      {isOpen === null && !scene.gpuOnly ? (
        <span class="lane-name" {...hint}>
          {text}
        </span>
      ) : (
        <button
          type="button"
          class="lane-name"
          aria-expanded={isOpen ?? undefined}
          onClick={scene.gpuOnly ? visit : () => toggleOpen(scene, lane)}
          {...hint}
        >
          {isOpen !== null && <Icon name={isOpen ? "down" : "right"} />}
          {text}
        </button>
      )}
      {branch.role === "track" && (
        <button
          type="button"
          class="lane-pin"
          aria-label={`Pin ${branch.label}`}
          aria-pressed={isPinned}
          onClick={() => togglePin(scene, lane)}
          {...tip(isPinned ? "Unpin" : "Pin to the top")}
        >
          <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
            <path d="M6 2.5h4v4l2 3H4l2-3ZM5 2.5h6M8 9.5v4" />
          </svg>
        </button>
      )}
    </div>
  );
}

function Labels({ scene }: Props) {
  const layout = useScene(scene, () => scene.layout);
  const scrollPx = useScene(scene, () => scene.scrollPx);
  const scroller = useRef<HTMLDivElement>(null);
  const scrolledPx = useRef(0);

  // Only when the scene has moved by itself, or this would stop the browser's smooth scrolling.
  useLayoutEffect(() => {
    if (scroller.current && scrolledPx.current !== scrollPx) scroller.current.scrollTop = scrollPx;
    scrolledPx.current = scrollPx;
  });

  function onScroll() {
    scrolledPx.current = Math.round(scroller.current?.scrollTop ?? 0);
    if (Math.abs(scrolledPx.current - scene.scrollPx) >= 1) scene.scrollTo(scrolledPx.current);
  }

  const label = (lane: Lane) => <Label key={lane.id} scene={scene} lane={lane} />;
  const holders = layout.scrolled[layout.indexAt(scrollPx)]?.context.join(" › ");
  return (
    <>
      <div class="stage-corner clip muted" style={{ height: `${RULER_PX}px` }}>
        {scrollPx > 0 && holders}
      </div>
      <div class="stage-fixed" style={{ height: `${layout.fixedPx}px` }}>
        {layout.fixed.map(label)}
      </div>
      <div class="stage-scroll" ref={scroller} onScroll={onScroll} tabIndex={-1}>
        <div style={{ height: `${layout.scrolledPx}px` }}>
          {layout.scrolledBetween(scrollPx - SPARE_PX, scrollPx + scene.height + SPARE_PX).map(label)}
        </div>
      </div>
    </>
  );
}

function Trouble({ scene }: Props) {
  const error = useScene(scene, () => scene.error);
  return (
    error && (
      <div class="stage-trouble">
        <Failed error={error} />
        <button type="button" onClick={() => scene.retry()}>
          Try again
        </button>
      </div>
    )
  );
}

/** A panel that opens below must not cover the event that opened it. */
function resize(scene: Scene, width: number, height: number) {
  const { selected } = scene;
  const place = selected && scene.placeOf(selected.track, selected.depth);
  const isCovered = place && place.y < scene.height && place.y + place.height > height;
  scene.resize(width, height);
  if (isCovered) scrollIntoView(scene, selected.track, selected.depth);
}

export function Stage({ scene }: Props) {
  const palette = usePalette();
  const stage = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);

  useLayoutEffect(() => {
    const [box, surface] = [stage.current as HTMLElement, canvas.current as HTMLCanvasElement];
    const painter = new Painter(scene, surface, box, palette);
    const fit = () => {
      const lanesPx = box.querySelector(".stage-scroll")?.clientWidth ?? 0;
      resize(scene, lanesPx - surface.offsetLeft, box.clientHeight);
      painter.paintNow();
    };
    const observer = new ResizeObserver(fit);
    const stopListening = scene.changes.listen(() => painter.request());
    // The density changes when the window moves to another screen.
    const density = matchMedia(`(resolution: ${devicePixelRatio}dppx)`);
    density.addEventListener("change", fit);
    observer.observe(box);
    fit();
    return () => {
      density.removeEventListener("change", fit);
      observer.disconnect();
      stopListening();
      painter.stop();
      scene.tiles.cancelAll();
    };
  }, [scene, palette]);

  return (
    <div class="stage" ref={stage} data-timeline={scene.gpuOnly ? "gpu" : "all"}>
      <Labels scene={scene} />
      <canvas ref={canvas} aria-label="Events over time" {...gestures(scene)} />
      <Trouble scene={scene} />
    </div>
  );
}
