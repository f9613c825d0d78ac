import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { isExported, type ProfileInfo, type ProfileList, useApi } from "../api";
import { OpenTrace } from "../open/OpenTrace";
import { counted, link, navigate, type View } from "../ui";
import { Dialog } from "./Dialog";
import { ProcessPicker } from "./ProcessPicker";
import { TopBar } from "./TopBar";

export const VIEWS: Record<View, string> = {
  cluster: "All processes",
  process: "Process",
  steps: "Steps",
  timeline: "Timeline",
  memory: "Memory",
  sql: "SQL",
  compare: "Compare",
};

const openProfile = (profile: string) => navigate(`#/?${new URLSearchParams({ profile })}`);

function ProfileName({ info }: { info: ProfileInfo }) {
  const profiles = useApi<ProfileList>(isExported ? null : "/profiles").data?.profiles ?? [];
  if (profiles.length < 2)
    return (
      <span class="profile-name clip muted" title={info.name}>
        {info.name}
      </span>
    );
  return (
    <select
      class="profile-name"
      aria-label="Profile"
      value={info.id}
      onChange={(event) => openProfile(event.currentTarget.value)}
    >
      {profiles.map(({ id, name }) => (
        <option key={id} value={id}>
          {name}
        </option>
      ))}
    </select>
  );
}

function Warnings({ warnings }: { warnings: string[] }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button type="button" class="quiet" onClick={() => setOpen(true)}>
        <span class="badge warn">{counted(warnings.length, "warning")}</span>
      </button>
      {isOpen && (
        <Dialog title="Warnings" onClose={() => setOpen(false)}>
          <ul class="warnings">
            {warnings.map((warning) => (
              <li key={warning}>{warning}</li>
            ))}
          </ul>
        </Dialog>
      )}
    </>
  );
}

/** What the console of `gputap server` puts around a report. */
export interface Frame {
  subject: ComponentChildren; // in place of the profile's name
  actions: ComponentChildren; // in place of "Open trace"
  notices: ComponentChildren;
}

interface HeaderProps {
  info?: ProfileInfo;
  view: View;
  process: number;
  frame?: Frame;
}

export function Header({ info, view, process, frame }: HeaderProps) {
  const hasMany = (info?.processes.length ?? 0) > 1;
  const views = (Object.keys(VIEWS) as View[]).filter((one) => info && (hasMany || one !== "cluster"));
  const linkTo = (to: View) =>
    link(to, { process: hasMany && to !== "sql" && to !== "compare" ? process : null });
  const tabs = views.map((one) => ({ title: VIEWS[one], href: linkTo(one), isCurrent: one === view }));
  return (
    <TopBar subject={frame ? frame.subject : info && <ProfileName key={info.id} info={info} />} tabs={tabs}>
      {info && info.warnings.length > 0 && <Warnings warnings={info.warnings} />}
      {info && hasMany && <ProcessPicker processes={info.processes} current={process} view={view} />}
      {frame ? frame.actions : !isExported && <OpenTrace onOpened={openProfile} />}
    </TopBar>
  );
}
