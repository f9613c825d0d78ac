import { useEffect, useRef, useState } from "preact/hooks";
import { counted, formatCount, Icon, shortKernelName, tip, useKeys } from "../ui";
import { errand, fetchMatch, goTo, searchStart } from "./actions";
import type { Search } from "./api";
import { useScene } from "./Stage";
import type { Scene } from "./scene";
import type { Query } from "./spot";

const TYPING_MS = 120;
const LISTED_NAMES = 8;

type Outcome = { query: Query; found?: Search; error?: Error };

/** Counts once the typing pauses. */
function useOutcome(scene: Scene, query: Query) {
  const [outcome, setOutcome] = useState<Outcome | null>(null);
  useEffect(() => {
    if (!query.text) return;
    const asking = new AbortController();
    const settle = (rest: Omit<Outcome, "query">) => asking.signal.aborted || setOutcome({ query, ...rest });
    const count = () =>
      fetchMatch(scene, query, {}, asking.signal).then(
        (found) => settle({ found }),
        (error) => settle({ error }),
      );
    const timer = setTimeout(count, TYPING_MS);
    return () => {
      clearTimeout(timer);
      asking.abort();
    };
  }, [scene, query]);
  return outcome?.query === query ? outcome : null;
}

export function SearchBox({ scene }: { scene: Scene }) {
  const query = useScene(scene, () => scene.spot.query);
  const outcome = useOutcome(scene, query);
  const [isListing, setListing] = useState(false);
  const [hasWrapped, setWrapped] = useState(false);
  const input = useRef<HTMLInputElement>(null);
  const lastStep = useRef<Promise<unknown>>(Promise.resolve());

  function change(changes: Partial<Query>) {
    setWrapped(false);
    scene.update({ query: { ...scene.spot.query, ...changes } });
  }

  /** Each step starts from the match of the one before, however fast they come. */
  function step(direction: "next" | "previous") {
    const [before, asked] = [lastStep.current, scene.spot.query];
    if (!asked.text) return;
    setListing(false);
    lastStep.current = errand(scene, async () => {
      await before;
      const { match, wrapped } = await fetchMatch(scene, asked, searchStart(scene, direction));
      if (scene.spot.query !== asked) return;
      setWrapped(wrapped);
      if (match) await goTo(scene, match);
    });
  }

  useKeys("Timeline", [
    { keys: ["n"], label: "Next match", run: () => step("next") },
    { keys: ["N"], label: "Previous match", run: () => step("previous") },
  ]);

  function onKeyDown(event: KeyboardEvent) {
    const box = event.currentTarget as HTMLElement;
    const stops = [...box.querySelectorAll<HTMLElement>("input, .search-names button")];
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (move) stops[stops.indexOf(event.target as HTMLElement) + move]?.focus();
    else if (event.key === "Escape") (event.target as HTMLElement).blur();
    else if (event.key === "Enter" && event.target === input.current)
      step(event.shiftKey ? "previous" : "next");
    else return;
    event.preventDefault();
  }

  function pick(name: string) {
    input.current?.focus();
    change({ text: name, exact: true });
    step("next");
  }

  const { found, error } = outcome ?? {};
  const names = (isListing && found?.names.slice(0, LISTED_NAMES)) || [];
  const count = found?.count ? counted(found.count, "match", "matches") : "No match";
  return (
    <search
      class="search-box"
      onKeyDown={onKeyDown}
      onFocusOut={(event) => event.currentTarget.contains(event.relatedTarget as Node) || setListing(false)}
    >
      <input
        ref={input}
        type="search"
        placeholder="Find a kernel, operator or function"
        aria-label="Search events"
        value={query.text}
        onInput={({ currentTarget: { value } }) => {
          setListing(true);
          change({ text: value, exact: false, process: value ? query.process : null });
        }}
      />
      {names.length > 1 && (
        <div class="search-names">
          {names.map(({ name, count }) => (
            <button
              type="button"
              key={name}
              onMouseDown={(event) => event.preventDefault()}
              onClick={() => pick(name)}
            >
              <span class="mono clip">{name.includes("(") ? shortKernelName(name) : name}</span>
              <span class="num muted">{formatCount(count)}</span>
            </button>
          ))}
        </div>
      )}
      {query.text &&
        (["previous", "next"] as const).map((direction) => (
          <button
            type="button"
            class="quiet"
            key={direction}
            aria-label={direction === "next" ? "Next match" : "Previous match"}
            disabled={found?.count === 0}
            onClick={() => step(direction)}
            {...tip(direction === "next" ? "Next (Enter)" : "Previous (Shift+Enter)")}
          >
            <Icon name={direction === "next" ? "right" : "left"} />
          </button>
        ))}
      <span class={error ? "clip alert" : "clip muted"} role="status">
        {query.text && (error?.message ?? (found ? count : "Counting…"))}
        {hasWrapped && " · wrapped around"}
      </span>
      {query.text && query.process !== null && (
        <span class="chip">
          <span>in {scene.roots.get(query.process)?.label}</span>
          <button type="button" aria-label="Search all processes" onClick={() => change({ process: null })}>
            <Icon name="close" />
          </button>
        </span>
      )}
    </search>
  );
}
