// Commands to paste into a POSIX shell. None holds a token.

import type { CaptureRequest } from "./api";
import { keyOf } from "./plan";

/** A terminal acts on control characters even within quotes, so they become spaces. */
const quoted = (word: string) =>
  /^\w[\w.,:/@-]*$/.test(word) ? word : `'${word.replace(/\p{Cc}/gu, " ").replaceAll("'", "'\\''")}'`;

export const isOnLoopback = /^(localhost|127\.[\d.]+|\[::1\])$/.test(location.hostname);

function toServer(subcommand: string): string {
  const isExposed = location.protocol === "http:" && !isOnLoopback;
  return `gputap ${subcommand} --server ${quoted(location.origin)}${isExposed ? " --allow-plain-http" : ""}`;
}

export const TOKEN_COMMAND = "gputap token create --role agent --name NODE > agent.token";
export const agentCommand = () => `${toServer("agent")} --instance-id NODE --token-file agent.token`;

export function recordCommand({ name, targets, settings }: CaptureRequest): string {
  const duration = (ms?: number) => ms && (ms % 1000 ? `${ms}ms` : `${ms / 1000}s`);
  const targetOptions = targets.flatMap((target): unknown[][] =>
    target.selector
      ? Object.entries({ namespace: target.namespace, selector: target.selector })
      : [[target.instance ? "instance" : "pod", keyOf(target)]],
  );
  const otherOptions = Object.entries({
    preset: settings.preset,
    only: settings.sources?.join(","),
    duration: duration(settings.duration_ms),
    steps: settings.steps,
    skip: settings.skip,
    "step-at": settings.step_at,
    "step-timeout": duration(settings.step_timeout_ms),
    name,
  });
  const options = [...targetOptions, ...otherOptions].filter(([, value]) => value);
  return [toServer("record"), ...options.map(([key, value]) => `--${key} ${quoted(`${value}`)}`)].join(" ");
}
