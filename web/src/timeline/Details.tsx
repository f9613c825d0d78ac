// The chosen event: its facts, and where it came from.

import { useLayoutEffect, useRef } from "preact/hooks";
import { profilePath, useApi } from "../api";
import { counted, Facts, Failed, formatDuration, Loading, labelOf, Swatch } from "../ui";
import { selectRange, toggleMarker, zoomToChosen } from "./actions";
import type { EventDetails } from "./api";
import { durationOf, Origins } from "./Origins";
import { PanelHead } from "./Panel";
import type { Scene } from "./scene";
import { type Choice, isSampled } from "./spot";
import { CLASS_LABELS, colorName, formatInstant, shortName, unitFormat } from "./words";

const SAID_BY_TRACK = ["device", "stream", "tid", "kind"];

interface Props {
  scene: Scene;
  event: EventDetails;
}

function fieldFacts({ fields }: EventDetails): Record<string, string> {
  const facts: Record<string, string> = {};
  for (const [key, value] of Object.entries(fields)) {
    if (SAID_BY_TRACK.includes(key)) continue;
    const [, shape] = /^(grid|block|cluster)_[xyz]$/.exec(key) ?? [];
    const format = typeof value === "number" && unitFormat(key);
    if (shape) facts[labelOf(shape)] = [..."xyz"].map((axis) => fields[`${shape}_${axis}`] ?? 1).join(" × ");
    else
      facts[labelOf(key.replace(/_ns$/, ""))] = format
        ? format(value)
        : value === true
          ? "yes"
          : String(value);
  }
  return facts;
}

/** An integer keeps its digits, which a number of JavaScript would round beyond 2^53. */
function argumentFacts(args: string): Record<string, string> {
  const exact = args.replace(/"(?:[^"\\]|\\.)*"|(?<![\d.eE+-])(-?\d{16,})(?![\d.eE])/g, (all, digits) =>
    digits ? `"${digits}"` : all,
  );
  try {
    const entries = Object.entries(JSON.parse(exact));
    return Object.fromEntries(
      entries.map(([key, value]) => [key, typeof value === "string" ? value : JSON.stringify(value)]),
    );
  } catch {
    return { Text: args };
  }
}

function Body({ scene, event }: Props) {
  const { launched, name } = event;
  const facts = {
    Start: formatInstant(event.start_ns),
    Duration: durationOf(event),
    Track:
      scene.layout
        .pathTo(event.track)
        .map(({ label }) => label)
        .join(" › ") || scene.roots.get(event.process)?.label,
    [event.track.includes(".phases.") ? "Launched" : "Launched by its thread"]: launched?.count
      ? `${counted(launched.count, "GPU event")}, ${formatDuration(launched.total_ns)}`
      : null,
    ...fieldFacts(event),
    "Full name": name !== shortName(name, event.class) && <span class="mono">{name}</span>,
  };
  return (
    <div class="panel-columns">
      <div>
        <Facts facts={facts} />
        {event.args && (
          <section aria-label="Arguments">
            <h3>Arguments</h3>
            <Facts facts={argumentFacts(event.args)} />
          </section>
        )}
      </div>
      <Origins scene={scene} event={event} />
    </div>
  );
}

export function Details({ scene, chosen }: { scene: Scene; chosen: Choice }) {
  const { data, error } = useApi<EventDetails>(profilePath(scene.profile, "timeline/event"), { ...chosen });
  // The last event stays until the next has come, so that walking through events does not flicker.
  const last = useRef<EventDetails | undefined>(undefined);
  if (data || error) last.current = data;
  const event = last.current;
  useLayoutEffect(() => {
    if (data && scene.spot.chosen === chosen) scene.setDetails(data);
  }, [scene, chosen, data]);

  if (!event)
    return (
      <>
        <PanelHead scene={scene}>
          <h2>Event</h2>
        </PanelHead>
        <div class="panel-body">{error ? <Failed error={error} /> : <Loading />}</div>
      </>
    );
  const findAll = () => scene.update({ query: { text: event.name, exact: true, process: null } });
  return (
    <>
      <PanelHead scene={scene}>
        <h2 class="clip" aria-live="polite">
          <Swatch name={colorName(event)} />
          {shortName(event.name, event.class)}
        </h2>
        <span class="muted panel-note">
          {isSampled(event.track) ? "One sample" : CLASS_LABELS[event.class]} · {durationOf(event)}
        </span>
        <button type="button" onClick={() => zoomToChosen(scene)}>
          Zoom to it
        </button>
        <button type="button" onClick={() => toggleMarker(scene, event.start_ns)}>
          Marker
        </button>
        <button type="button" onClick={() => selectRange(scene)}>
          Totals meanwhile
        </button>
        {!event.track.endsWith(".steps") && (
          <button type="button" onClick={findAll}>
            Find all
          </button>
        )}
      </PanelHead>
      <div class="panel-body" aria-busy={!data} key={`${event.track} ${event.event}`}>
        <Body scene={scene} event={event} />
      </div>
    </>
  );
}
