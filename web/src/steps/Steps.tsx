import type { PageProps } from "../ui";

// A placeholder.
export function Steps(_props: PageProps & { process: number }) {
  return null;
}
