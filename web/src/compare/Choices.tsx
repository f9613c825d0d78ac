// Which two things are compared. A is of the profile that is open.

import { type Params, type ProfileInfo, type ProfileList, profilePath, server, useApi } from "../api";
import type { CaptureEntry } from "../fleet/api";
import { Card, describeProcess, labelOf, setParams, useRoute } from "../ui";
import { indexIn, MAX_STEPS, StepInput } from "./changes";

const KINDS = ["training", "prefill", "decode", "mixed"];

/** The parameters of the route. */
export function useChoice() {
  const { params, profile } = useRoute();
  const index = (name: string) => indexIn(params.get(name), MAX_STEPS);
  return {
    b: params.get("b") ?? profile,
    a_process: index("a_process"),
    b_process: index("b_process"),
    a_step: index("a_step"),
    b_step: index("b_step"),
    kind: params.get("kind"),
  };
}

type Option = [value: string | number, label: string];

/** A server has more stored than open. */
function useProfiles(): Option[] {
  const open = useApi<ProfileList>("/profiles").data?.profiles ?? [];
  const stored = useApi<{ captures: CaptureEntry[] }>(server.isLasting ? "/captures" : null).data?.captures;
  const names = new Map(open.map(({ id, name }) => [id, name]));
  for (const { profile, name, created } of stored ?? [])
    if (profile) names.set(profile, `${name}, ${new Date(created).toLocaleString()}`);
  return [...names];
}

interface SelectProps {
  label: string;
  options: Option[];
  value: string | number | null;
  changes: (value: string) => Params;
}

function Select({ label, options, value, changes }: SelectProps) {
  return (
    <select
      aria-label={label}
      value={value ?? ""}
      onChange={({ currentTarget }) => setParams(changes(currentTarget.value), { push: true })}
    >
      {options.map(([one, text]) => (
        <option key={one} value={one}>
          {text}
        </option>
      ))}
    </select>
  );
}

function SideChoice({ side, info, profiles }: { side: "a" | "b"; info?: ProfileInfo; profiles: Option[] }) {
  const choice = useChoice();
  const letter = side.toUpperCase();
  const [process, step] = [`${side}_process`, `${side}_step`] as const;
  const isListed = !info || profiles.some(([id]) => id === info.id);
  return (
    <div class="side-choice" data-side={side === "a" ? "against" : "step"}>
      <b>{letter}</b>
      <Select
        label={`Profile of ${letter}`}
        options={isListed ? profiles : [...profiles, [info.id, info.name]]}
        value={info?.id ?? null}
        changes={(id) => ({
          b: choice.b,
          [side === "a" ? "profile" : "b"]: id,
          [process]: null,
          [step]: null,
        })}
      />
      {info && info.processes.length > 1 && (
        <Select
          label={`Process of ${letter}`}
          options={[
            ["", "All processes"],
            ...info.processes.map((one): Option => [one.index, describeProcess(one)]),
          ]}
          value={choice[process]}
          changes={(index) => ({ [process]: index })}
        />
      )}
      <StepInput name={step} label="Step" placeholder="all" value={choice[step]} count={MAX_STEPS} />
    </div>
  );
}

export function Choices({ info }: { info: ProfileInfo }) {
  const { b, a_process, b_process, a_step, b_step, kind } = useChoice();
  const profiles = useProfiles();
  const other = useApi<ProfileInfo>(b === info.id ? null : profilePath(b, "info")).data;
  const swapped = {
    profile: b,
    b: info.id,
    a_process: b_process,
    b_process: a_process,
    a_step: b_step,
    b_step: a_step,
  };
  const actions = (
    <>
      <Select
        label="Kind of step"
        options={[["", "Steps of every kind"], ...KINDS.map((one): Option => [one, `${labelOf(one)} steps`])]}
        value={kind}
        changes={(one) => ({ kind: one })}
      />
      <button type="button" onClick={() => setParams(swapped, { push: true })}>
        Swap A and B
      </button>
    </>
  );
  return (
    <Card title="Compare" note="A is the baseline" actions={actions}>
      <div class="side-choices">
        <SideChoice side="a" info={info} profiles={profiles} />
        <SideChoice side="b" info={b === info.id ? info : other} profiles={profiles} />
      </div>
    </Card>
  );
}
