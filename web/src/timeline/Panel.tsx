// Below the lanes: the chosen event, or the totals of the range.

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { drag, Icon } from "../ui";
import { choose } from "./actions";
import type { Scene } from "./scene";
import { clamp } from "./span";
import "./panel.css";

const FIRST_PX = 280;
const LEAST_PX = 90;

export function Panel({ children }: { children: (heightPx: number) => ComponentChildren }) {
  const [height, setHeight] = useState(Math.min(FIRST_PX, Math.round(innerHeight * 0.4)));
  const resize = (event: PointerEvent) =>
    drag(event, (by) => setHeight(clamp(height - by.y, LEAST_PX, innerHeight * 0.7)));
  return (
    <section class="panel" aria-label="Selection" style={{ height: `${height}px` }}>
      <div class="panel-grip" onPointerDown={resize} />
      {children(height)}
    </section>
  );
}

export function PanelHead({ scene, children }: { scene: Scene; children?: ComponentChildren }) {
  return (
    <header>
      {children}
      <button type="button" class="quiet" aria-label="Close" onClick={() => choose(scene, null)}>
        <Icon name="close" />
      </button>
    </header>
  );
}
