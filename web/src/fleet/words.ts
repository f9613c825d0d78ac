import { counted, formatDuration, UNKNOWN } from "../ui";
import type { NodeCard, Settings, Target } from "./api";

const MAX_NAMED = 3;
const dates = new Intl.DateTimeFormat(undefined, {
  dateStyle: "medium",
  timeStyle: "medium",
  hourCycle: "h23",
});

export const formatTime = (time: string | null) => (time ? dates.format(new Date(time)) : UNKNOWN);

/** "a, b, c and 4 more". */
export function someOf(names: string[], count = names.length): string {
  const named = names.slice(0, MAX_NAMED);
  return (
    named.join(", ") + (count > named.length ? ` and ${counted(count - named.length, "more", "more")}` : "")
  );
}

/** "8 × NVIDIA H100". */
export const describeCards = (cards: NodeCard[]) =>
  [...groupBy(cards, ({ name }) => name)].map(([name, same]) => `${same.length} × ${name}`).join(", ");

export function groupBy<Item>(items: Item[], keyOf: (item: Item) => string): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) groups.get(keyOf(item))?.push(item) ?? groups.set(keyOf(item), [item]);
  return groups;
}

export function describeLength({ steps, skip, duration_ms }: Settings): string {
  if (!steps) return formatDuration(duration_ms && duration_ms * 1e6);
  return counted(steps, "iteration") + (skip ? `, after ${skip}` : "");
}

export const describeSources = ({ preset, sources }: Settings) => preset ?? sources?.join(", ");

/** What it names, and which of its processes. */
export function describeTarget({ instance, pids, namespace, pod, selector }: Target): [string, string] {
  if (instance) return [instance, pids?.length ? `pid ${someOf(pids.map(String))}` : "all GPU processes"];
  return pod ? [`${namespace}/${pod}`, "pod"] : [`${selector}`, `pods in ${namespace}`];
}
