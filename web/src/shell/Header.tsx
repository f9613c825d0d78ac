import { useState } from "preact/hooks";
import { isExported, type ProfileInfo, type ProfileList, useApi } from "../api";
import { OpenTrace } from "../open/OpenTrace";
import { counted, Icon, link, navigate, switchTheme, useKeys, usePalette, type View } from "../ui";
import { Dialog } from "./Dialog";
import { Help } from "./Help";
import { ProcessPicker } from "./ProcessPicker";

export const VIEWS: Record<View, string> = {
  cluster: "All processes",
  process: "Process",
  steps: "Steps",
  timeline: "Timeline",
  sql: "SQL",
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

export function Header({ info, view, process }: { info?: ProfileInfo; view: View; process: number }) {
  const [isHelping, setHelping] = useState(false);
  const isDark = usePalette().theme === "dark";
  const hasMany = (info?.processes.length ?? 0) > 1;
  const views = (Object.keys(VIEWS) as View[]).filter((one) => info && (hasMany || one !== "cluster"));
  const linkTo = (to: View) => link(to, { process: hasMany && to !== "sql" ? process : null });
  const search = () => document.querySelector<HTMLInputElement>("main input[type=search]")?.focus();
  useKeys("Everywhere", [
    ...views.map((one, at) => ({ keys: [`${at + 1}`], label: VIEWS[one], run: () => navigate(linkTo(one)) })),
    { keys: ["/"], label: "Search", run: search },
    { keys: ["t"], label: "Light or dark", run: switchTheme },
    { keys: ["?"], label: "These keys", run: () => setHelping(true) },
  ]);
  return (
    <header class="top">
      <span class="brand">
        <Icon name="timeline" />
        gputap
      </span>
      {info && <ProfileName key={info.id} info={info} />}
      <nav class="tabs" aria-label="Views">
        {views.map((one) => (
          <a key={one} href={linkTo(one)} aria-current={one === view ? "page" : undefined}>
            {VIEWS[one]}
          </a>
        ))}
      </nav>
      <div class="top-end">
        {info && info.warnings.length > 0 && <Warnings warnings={info.warnings} />}
        {info && hasMany && <ProcessPicker processes={info.processes} current={process} view={view} />}
        {!isExported && <OpenTrace onOpened={openProfile} />}
        <button
          type="button"
          class="quiet"
          title={isDark ? "Light theme" : "Dark theme"}
          onClick={switchTheme}
        >
          <Icon name={isDark ? "sun" : "moon"} />
        </button>
        <button type="button" class="quiet" title="Keys" onClick={() => setHelping(true)}>
          <Icon name="keys" />
        </button>
      </div>
      {isHelping && <Help onClose={() => setHelping(false)} />}
    </header>
  );
}
