import type { ComponentChildren } from "preact";
import { type Loaded, NEEDS_SERVER } from "../api";

export function Loading({ children }: { children?: ComponentChildren }) {
  return (
    <div class="state loading" role="status">
      {children ?? "Loading…"}
    </div>
  );
}

/** Its text says why. */
export function Empty({ children }: { children: ComponentChildren }) {
  return <div class="state empty">{children}</div>;
}

/** Text in which `commands` stand in backquotes. */
export function Prose({ text }: { text: string }) {
  return <>{text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? <code key={part}>{part}</code> : part))}</>;
}

export function Failed({ error }: { error: Error }) {
  const text = <Prose text={error.message} />;
  if (error.message === NEEDS_SERVER) return <Empty>{text}</Empty>;
  return (
    <div class="state failed" role="alert">
      <b>This could not be shown.</b> {text}
    </div>
  );
}

export function Await<Reply>(props: { loaded: Loaded<Reply>; children: (data: Reply) => ComponentChildren }) {
  const { data, error } = props.loaded;
  if (error) return <Failed error={error} />;
  return data === undefined ? <Loading /> : props.children(data);
}
