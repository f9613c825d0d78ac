import { useApi } from "../api";
import { Await, capitalized, Segmented, setParams, tip } from "../ui";
import type { Settings, Sources } from "./api";

const CUSTOM = "custom";
const PRESET_HINTS: Record<string, string> = {
  light: "Costs the job least: where the GPU's time goes.",
  default: "Links each kernel to the operator that launched it.",
  full: "Every layer. The job runs slower while it is recorded.",
  [CUSTOM]: "Only the sources that are ticked.",
};
const SOURCE_HINTS: Record<string, string> = {
  kernels: "GPU kernels, copies and memsets",
  cuda: "CUDA calls, each linked to its GPU work",
  python: "Sampled Python stacks, with the GIL's holder",
  steps: "Iterations, their phases and their loss",
  metrics: "Counters of the GPUs, the CPU and the network",
  torch: "PyTorch operators",
  nvtx: "NVTX ranges and marks",
  shapes: "Operators' shapes, FLOPs, and what each collective moves",
  pycalls: "Every Python call, and garbage collections",
  memory: "GPU memory blocks, with the code that allocated them",
  cpu: "Native stacks, and waits off the CPU",
  syscalls: "System calls, with file or peer",
  net: "TCP connections and RDMA verbs",
  code: "The lines of your source around each frame, for findings",
};

/** Ticking a source turns the preset into a list. */
export function PickSources({ settings }: { settings: Settings }) {
  return (
    <Await loaded={useApi<Sources>("/sources")}>
      {({ sources, presets }) => {
        const preset = settings.preset ?? CUSTOM;
        const chosen = settings.sources ?? (Object.hasOwn(presets, preset) ? presets[preset] : []);
        // The comma keeps an empty list in the URL.
        const setOnly = (names: string[]) => setParams({ preset: null, only: names.join(",") || "," });
        const toggle = (name: string) =>
          setOnly(sources.filter((one) => chosen.includes(one) !== (one === name)));
        return (
          <>
            <Segmented
              label="Preset"
              options={[...Object.keys(presets), CUSTOM].map((value) => ({
                value,
                label: capitalized(value),
              }))}
              value={preset}
              onChange={(value) =>
                value === CUSTOM ? setOnly(chosen) : setParams({ preset: value, only: null })
              }
            />
            <p class="hint">{chosen.length ? PRESET_HINTS[preset] : "Tick at least one source."}</p>
            <div class="source-boxes">
              {sources.map((name) => (
                <label key={name} {...tip(SOURCE_HINTS[name])}>
                  <input
                    type="checkbox"
                    aria-description={SOURCE_HINTS[name]}
                    checked={chosen.includes(name)}
                    onChange={() => toggle(name)}
                  />
                  {name}
                </label>
              ))}
            </div>
          </>
        );
      }}
    </Await>
  );
}
