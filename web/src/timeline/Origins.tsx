// Where an event came from and what it led to, as links.

import { describePlace, formatDuration, Name, navigate, route, timelineLink } from "../ui";
import { errand, fetchEvent, fetchMatch, goTo } from "./actions";
import type { EventDetails, EventRef } from "./api";
import type { Scene } from "./scene";
import { choiceOf, isSampled } from "./spot";
import { colorName, shortName } from "./words";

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

export const durationOf = ({ start_ns, end_ns }: EventRef) => formatDuration(end_ns - start_ns);
const keyOf = ({ track, event }: EventRef) => `${track} ${event}`;
const addStepForBack = () => navigate(`#/timeline?${route.value.params}`);

function Links({ scene, title, events }: { scene: Scene; title: string; events: EventRef[] }) {
  const follow = (to: EventRef) => (click: MouseEvent) => {
    if (click.ctrlKey || click.metaKey) return;
    click.preventDefault();
    addStepForBack();
    goTo(scene, to);
  };
  if (!events.length) return null;
  return (
    <section aria-label={title}>
      <h3>{title}</h3>
      <ol class="links">
        {events.map((to) => (
          <li key={keyOf(to)}>
            <a class="clip" href={timelineLink({ ...choiceOf(to) })} onClick={follow(to)}>
              <Name text={to.name} short={shortName(to.name, to.class)} color={colorName(to)} />
            </a>
            <span class="num muted">{durationOf(to)}</span>
          </li>
        ))}
      </ol>
    </section>
  );
}

/** The sample that gave the stack: the event itself, or the one of its launching thread at that time. */
async function findSample({ scene, event }: Props): Promise<EventRef | null> {
  if (isSampled(event.track)) return event;
  const host = event.track.includes(".stream.") ? event.chain[0] : event;
  const tracks = host.track.replace(/\.\w+\./, ".python_samples.");
  return (await fetchMatch(scene, { text: "" }, { tracks, direction: "previous", from_ns: host.start_ns }))
    .match;
}

function Stack({ scene, event }: Props) {
  const { stack, stack_source, track } = event;
  if (!stack_source || !stack.length) return null;
  const isNative =
    /\.(native_samples|waits)\./.test(track) && stack_source === (isSampled(track) ? "sample" : "recorded");
  const title = isNative ? "Native stack" : STACK_TITLES[stack_source];
  const open = (at: number) =>
    errand(scene, async () => {
      const sample = await findSample({ scene, event });
      if (!sample) return;
      const frame = await fetchEvent(scene, { ...choiceOf(sample), depth: stack.length - 1 - at });
      addStepForBack();
      await goTo(scene, frame);
    });
  return (
    <section aria-label={title}>
      <h3>{title}</h3>
      <ol class="links">
        {stack.map((frame, at) => {
          const name = (
            <Name text={frame.function} short={shortName(frame.function, isNative ? "native" : "python")} />
          );
          return (
            <li key={at}>
              {stack_source.endsWith("sample") ? (
                <button type="button" class="clip" onClick={() => open(at)}>
                  {name}
                </button>
              ) : (
                <span class="clip">{name}</span>
              )}
              <span class="clip muted" title={frame.file ?? undefined}>
                {describePlace(frame)}
              </span>
            </li>
          );
        })}
      </ol>
    </section>
  );
}

/** Two columns of the panel. */
export function Origins({ scene, event }: Props) {
  const { chain, arrows } = event;
  const known = new Set([event, ...chain].map(keyOf));
  const unseen = (ends: EventRef[]) => ends.filter((end) => !known.has(keyOf(end)) && known.add(keyOf(end)));
  const effects = unseen(arrows.map(({ to }) => to));
  const causes = [...chain, ...unseen(arrows.map(({ from }) => from))];
  const callers = causes.filter(({ track }) => track.includes(".python."));
  return (
    <>
      <div>
        <Links scene={scene} title="Comes from" events={causes.filter((cause) => !callers.includes(cause))} />
        <Links scene={scene} title="Leads to" events={effects} />
      </div>
      <div>
        <Links scene={scene} title="Python stack" events={callers} />
        {(event.stack_source !== "traced" || !callers.length) && <Stack scene={scene} event={event} />}
      </div>
    </>
  );
}
