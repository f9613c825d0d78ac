// The process that the page shows, as each of its tabs sees it.

import { type Loaded, type Params, type ProcessEntry, profilePath, useApi } from "../api";
import { capitalized, formatCount, timelineLink } from "../ui";
import type { Report } from "./report";

export class Subject {
  /** Replies never change, and some take a pass over all events. */
  readonly kept = new Map<string, unknown>();

  constructor(
    readonly profile: string,
    readonly entry: ProcessEntry,
    readonly report: Report,
  ) {}

  path(route: string) {
    return profilePath(this.profile, `processes/${this.entry.index}/${route}`);
  }

  /** To the first event of that name, or with `exact` false the first whose name holds it. */
  linkToName(search: string | null | undefined, exact = true) {
    return timelineLink({ process: this.entry.index, search, exact: exact && Boolean(search) });
  }

  /** With a name, the event of that name that begins there is selected. */
  linkToTime(from: number, duration_ns: number, search?: string) {
    return timelineLink({
      process: this.entry.index,
      from,
      to: from + duration_ns,
      search,
      exact: Boolean(search),
    });
  }

  linkToTrack(track: string) {
    return timelineLink({ process: this.entry.index, track: `${this.entry.index}.${track}` });
  }

  isOn(source: string) {
    return this.report.sources[source]?.state === "on";
  }

  /** Why a source has no rows. `quiet` is the reason if it was on, lost nothing and tells nothing. */
  whyEmpty(name: string, quiet: string): string {
    const source = this.report.sources[name];
    const reason = source?.reason ? `: ${source.reason}` : "";
    if (this.report.origin && source?.state !== "on")
      return `${capitalized(source?.reason || "an imported trace does not have this; `gputap record` does")}.`;
    if (!source || source.state === "off")
      return `The source \`${name}\` was off${reason || `; \`gputap record --with ${name}\` records it`}.`;
    if (source.state !== "on") return `The source \`${name}\` was unavailable${reason}.`;
    if (source.dropped)
      return `${formatCount(source.dropped)} events of the source \`${name}\` were dropped${reason}.`;
    if (this.report.detach.state === null)
      return `The source \`${name}\` had written none when the capture was cut short.`;
    return reason ? `The source \`${name}\` was on and recorded none${reason}.` : quiet;
  }
}

export interface TabProps {
  subject: Subject;
}

/** One of the process's routes, asked only once. */
export function useReply<Reply>(subject: Subject, route: string, params?: Params): Loaded<Reply> {
  const key = JSON.stringify([route, params]);
  const loaded = useApi<Reply>(subject.kept.has(key) ? null : subject.path(route), params);
  if (loaded.data) subject.kept.set(key, loaded.data);
  return subject.kept.has(key) ? { data: subject.kept.get(key) as Reply } : loaded;
}
