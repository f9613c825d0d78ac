// The panel beside the chart: the chosen block, or a failed request, or else the lines and their colours.

import { labelOfFrame } from "../process/flameTree";
import { framing } from "../timeline/span";
import {
  Await,
  counted,
  Facts,
  formatBytes,
  formatCount,
  formatDuration,
  Icon,
  Name,
  Swatch,
  setParams,
  tip,
} from "../ui";
import type { Block, Instant, Oom, StackFrame } from "./api";
import { clearChoice, describeSite, type Scope, type Scoped, useChoices } from "./scope";
import { useLatest } from "./useLatest";

export const wholeFrame = ({ function: name, file, line }: StackFrame) =>
  [name, file && (line ? `${file}:${line}` : file)].filter(Boolean).join("\n");

export function describeLifetime({ heap }: Scope, { born, freed }: Block): string {
  const [from, to] = [born ?? heap.start, freed ?? heap.end];
  const length =
    to.time_ns === null
      ? counted(to.moment - from.moment, "event")
      : formatDuration(to.time_ns - Number(from.time_ns));
  return born && freed ? length : `≥ ${length}`;
}

function Stack({ frames, empty }: { frames: StackFrame[]; empty: string }) {
  if (!frames.length) return <p class="muted">{empty}</p>;
  return (
    <ol class="memory-stack" aria-label="Call stack, innermost first">
      {frames.map((frame, depth) => (
        <li key={depth} class={frame.user_code ? "clip own" : "clip"}>
          <Name text={wholeFrame(frame)} short={labelOfFrame(frame)} />
        </li>
      ))}
    </ol>
  );
}

function When({ scope, instant }: Scoped & { instant: Instant }) {
  const href = scope.linkTo(instant);
  const text = scope.describeTime(instant);
  return href ? (
    <a href={href} {...tip("Show in the timeline")}>
      {text} <Icon name="timeline" />
    </a>
  ) : (
    text
  );
}

function BlockDetails({ scope, block }: Scoped & { block: Block & { stack: StackFrame[] } }) {
  const { born, freed, bytes, size_bytes, is_remainder } = block;
  const life = { from: scope.placeOf(born ?? scope.heap.start), to: scope.placeOf(freed ?? scope.heap.end) };
  const why = is_remainder
    ? "This stands for all older blocks, of which the recording has only the total."
    : born
      ? "No stack was recorded."
      : "It is older than the recording, which has no stack for it.";
  return (
    <>
      <header>
        <h2>
          <Swatch name={scope.colorOf(block.site)} />
          {formatBytes(bytes)}
        </h2>
        <button type="button" class="quiet" onClick={() => scope.look(framing(life, 3))}>
          Zoom to it
        </button>
        <button type="button" class="quiet" aria-label="Close" onClick={clearChoice}>
          <Icon name="close" />
        </button>
      </header>
      <Facts
        facts={{
          Size: `${formatCount(bytes)} B${size_bytes > bytes ? `, rounded up by ${formatBytes(size_bytes - bytes)}` : ""}`,
          Allocated: born ? <When scope={scope} instant={born} /> : "before the recording",
          Freed: freed ? <When scope={scope} instant={freed} /> : "not within the recording",
          Lifetime: describeLifetime(scope, block),
          Address: block.address && <code>{block.address}</code>,
          Stream: block.stream && <code>{block.stream}</code>,
        }}
      />
      <Stack frames={block.stack} empty={why} />
    </>
  );
}

function OomDetails({ scope, oom }: Scoped & { oom: Oom }) {
  const known = (bytes: number | null) => bytes !== null && formatBytes(bytes);
  return (
    <>
      <h2 class="alert">Out of memory</h2>
      <Facts
        facts={{
          Asked: formatBytes(oom.bytes),
          At: <When scope={scope} instant={oom} />,
          Live: formatBytes(oom.live_bytes),
          Reserved: known(oom.reserved_bytes),
          "Free on the device": known(oom.device_free_bytes),
        }}
      />
      <Stack frames={oom.stack} empty="No stack was recorded." />
    </>
  );
}

function Sites({ scope, chosen }: Scoped & { chosen: number | null }) {
  const { heap } = scope;
  const others = heap.site_count - heap.sites.length;
  return (
    <>
      <header>
        <h3>Allocated by</h3>
        {chosen !== null && (
          <button type="button" class="quiet" onClick={clearChoice}>
            Show all lines
          </button>
        )}
      </header>
      <div class="memory-sites">
        {heap.sites.map((one) => (
          <button
            type="button"
            key={one.site}
            class="quiet"
            aria-pressed={one.site === chosen}
            onClick={() => setParams({ site: one.site === chosen ? null : one.site })}
          >
            <Name
              text={one.code ? wholeFrame(one.code) : describeSite(one)}
              short={describeSite(one)}
              color={scope.colorOf(one.site)}
            />
          </button>
        ))}
        {others > 0 && (
          <span class="muted">
            <Swatch name={scope.colorOf(null)} />
            {counted(others, "other line")}
          </span>
        )}
      </div>
    </>
  );
}

export function Details({ scope }: Scoped) {
  const { at, block, site } = useChoices(scope);
  const loaded = useLatest<Block & { stack: StackFrame[] }>(block === null ? null : scope.path("block"), {
    block,
  });
  const oom = scope.heap.ooms.rows.find(({ moment }) => moment === at);
  return (
    <aside class="memory-details" aria-label="Details" aria-live="polite">
      {block !== null ? (
        <Await loaded={loaded}>{(found) => <BlockDetails scope={scope} block={found} />}</Await>
      ) : oom ? (
        <OomDetails scope={scope} oom={oom} />
      ) : (
        <Sites scope={scope} chosen={site} />
      )}
    </aside>
  );
}
