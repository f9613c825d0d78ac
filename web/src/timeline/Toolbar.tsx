import { useState } from "preact/hooks";
import { formatDuration, Icon, route, tip } from "../ui";
import { toggleMarker } from "./actions";
import { SearchBox } from "./SearchBox";
import { useScene } from "./Stage";
import type { Scene } from "./scene";
import { around, lengthOf, middleOf, withoutMargin } from "./span";
import { formatInstant } from "./words";

interface Props {
  scene: Scene;
}

export function ZoomButtons({ scene }: Props) {
  const shown = useScene(scene, () => formatDuration(lengthOf(withoutMargin(scene.spot.view))));
  const zoom = (factor: number) => () => scene.zoom(factor, middleOf(scene.spot.view));
  return (
    <span class="zoom-buttons">
      <button type="button" aria-label="Zoom out" onClick={zoom(2)}>
        −
      </button>
      <span class="num" {...tip("The time in view")}>
        {shown}
      </span>
      <button type="button" aria-label="Zoom in" onClick={zoom(0.5)}>
        +
      </button>
      <button type="button" onClick={() => scene.look(scene.whole)}>
        Show all
      </button>
    </span>
  );
}

function Markers({ scene }: Props) {
  const markers = useScene(scene, () => scene.spot.markers);
  return (
    <ul class="markers" aria-label="Markers">
      {markers.map((ns, at) => (
        <li class="chip" key={ns}>
          <button
            type="button"
            onClick={() => scene.look(around(ns, lengthOf(scene.spot.view)))}
            {...tip(`Go to ${formatInstant(ns)}`)}
          >
            <b class="alert">{at + 1}</b>{" "}
            {at ? `+${formatDuration(ns - markers[at - 1])}` : formatDuration(ns)}
          </button>
          <button
            type="button"
            aria-label={`Remove marker ${at + 1}`}
            onClick={() => toggleMarker(scene, ns)}
          >
            <Icon name="close" />
          </button>
        </li>
      ))}
    </ul>
  );
}

function CopyLink() {
  const [said, say] = useState<string | null>(null);
  async function copy() {
    // The address bar may lag behind.
    const href = new URL(`#/timeline?${route.value.params}`, location.href).href;
    try {
      await navigator.clipboard.writeText(href);
      say("Copied");
    } catch {
      say("Copy the address bar");
    }
  }
  return (
    <button type="button" onClick={copy} onBlur={() => say(null)} {...tip("A link to this very spot")}>
      {said ?? "Copy link"}
    </button>
  );
}

export function Toolbar({ scene }: Props) {
  return (
    <div class="timeline-bar">
      <SearchBox scene={scene} />
      <Markers scene={scene} />
      <ZoomButtons scene={scene} />
      <CopyLink />
    </div>
  );
}
