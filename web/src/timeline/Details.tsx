// The chosen event: its facts, and where it came from.

import { useLayoutEffect, useRef } from "preact/hooks";
import { profilePath, useApi } from "../api";
import {
  counted,
  describePlace,
  Facts,
  Failed,
  formatDuration,
  Loading,
  labelOf,
  Name,
  navigate,
  route,
  Swatch,
  timelineLink,
} from "../ui";
import { goTo, toggleMarker } from "./actions";
import type { EventDetails, EventRef } from "./api";
import { selectRange, zoomToChosen } from "./keyboard";
import { PanelHead } from "./Panel";
import type { Scene } from "./scene";
import { lengthOf, spanOf } from "./span";
import { type Choice, choiceOf, isSampled } from "./spot";
import { CLASS_LABELS, formatInstant, shortName, unitFormat } from "./words";

const STACK_TITLES = {
  recorded: "Python stack",
  traced: "Python stack",
  sample: "Python stack, from a sample",
  nearby_sample: "Python stack of a nearby sample: a hint only",
};

interface Props {
  scene: Scene;
  event: EventDetails;
}

const durationOf = (event: EventRef) => formatDuration(lengthOf(spanOf(event)));

function fieldFacts({ fields }: EventDetails): Record<string, string> {
  const facts: Record<string, string> = {};
  for (const [key, value] of Object.entries(fields)) {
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

function EventLink({ scene, to, text, note }: { scene: Scene; to: EventRef; text?: string; note?: string }) {
  function follow(click: MouseEvent) {
    if (click.ctrlKey || click.metaKey) return;
    click.preventDefault();
    navigate(`#/timeline?${route.value.params}`); // a step for Back
    goTo(scene, to);
  }
  return (
    <li>
      <a class="clip" href={timelineLink({ ...choiceOf(to) })} onClick={follow}>
        <Name text={to.name} short={text ?? shortName(to.name, to.class)} color={to.class} />
      </a>
      <span class="num muted">{note ?? durationOf(to)}</span>
    </li>
  );
}

function Links({ scene, title, events }: { scene: Scene; title: string; events: EventRef[] }) {
  if (!events.length) return null;
  return (
    <section aria-label={title}>
      <h3>{title}</h3>
      <ol class="links">
        {events.map((to) => (
          <EventLink key={`${to.track} ${to.event}`} scene={scene} to={to} />
        ))}
      </ol>
    </section>
  );
}

function Stack({ event: { stack, stack_source, track } }: Props) {
  if (!stack.length) return null;
  const title = isSampled(track) ? "Stack" : STACK_TITLES[stack_source ?? "recorded"];
  return (
    <section aria-label={title}>
      <h3>{title}</h3>
      <ol class="links">
        {stack.map((frame, at) => (
          <li key={at}>
            <span class="clip">
              <Name text={frame.function} />
            </span>
            <span class="clip muted" title={frame.file ?? undefined}>
              {describePlace(frame)}
            </span>
          </li>
        ))}
      </ol>
    </section>
  );
}

function Body({ scene, event }: Props) {
  const { chain, arrows, launched, name } = event;
  const known = new Set([event, ...chain].map(({ track, event }) => `${track} ${event}`));
  const others = (ends: EventRef[]) =>
    ends.filter(({ track, event }) => !known.has(`${track} ${event}`) && known.add(`${track} ${event}`));
  const effects = others(arrows.map(({ to }) => to));
  const causes = [...chain, ...others(arrows.map(({ from }) => from))];
  const isTraced = event.stack_source === "traced";
  const isPython = (link: EventRef) => isTraced && /\.python\./.test(link.track);
  const facts = {
    Start: formatInstant(event.start_ns),
    Duration: durationOf(event),
    Track:
      scene.layout
        .pathTo(event.track)
        .map(({ label }) => label)
        .join(" › ") || scene.roots.get(event.process)?.label,
    Launched: launched?.count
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
      <div>
        <Links scene={scene} title="Comes from" events={causes.filter((link) => !isPython(link))} />
        <Links scene={scene} title="Leads to" events={effects} />
      </div>
      <div>
        {isTraced && causes.some(isPython) ? (
          <Links scene={scene} title="Python stack" events={causes.filter(isPython)} />
        ) : (
          <Stack scene={scene} event={event} />
        )}
      </div>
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
          <Swatch name={event.class} />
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
        <button type="button" onClick={findAll}>
          Find all
        </button>
      </PanelHead>
      <div class="panel-body" aria-busy={!data} key={`${event.track} ${event.event}`}>
        <Body scene={scene} event={event} />
      </div>
    </>
  );
}
