import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { route } from "./route";
import { Store, useStore } from "./store";

interface Point {
  clientX: number;
  clientY: number;
}

const OFFSET = 14;
const shown = new Store<(Point & { content: ComponentChildren }) | null>(null);

export const showTooltip = ({ clientX, clientY }: Point, content: ComponentChildren) =>
  shown.set(content ? { clientX, clientY, content } : null);
export const hideTooltip = () => shown.set(null);

/** Spread it on an element. */
export const tip = (content: ComponentChildren) => ({
  onPointerMove: (event: PointerEvent) => showTooltip(event, content),
  onPointerLeave: hideTooltip,
});

// What it described may be gone, with no pointer event to say so.
route.listen(hideTooltip);
addEventListener("scroll", hideTooltip, true);

/** The one tooltip of the page. */
export function Tooltip() {
  const now = useStore(shown, (value) => value);
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!now || !box.current) return;
    const { offsetWidth, offsetHeight, style } = box.current;
    const below = now.clientY + OFFSET;
    style.left = `${Math.max(4, Math.min(now.clientX + OFFSET, innerWidth - offsetWidth - OFFSET))}px`;
    style.top = `${below + offsetHeight < innerHeight ? below : Math.max(4, now.clientY - OFFSET - offsetHeight)}px`;
  });
  return (
    now && (
      <div class="tooltip" role="tooltip" ref={box}>
        {now.content}
      </div>
    )
  );
}
