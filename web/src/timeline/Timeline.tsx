import type { PageProps } from "../ui";

// A placeholder.
export function Timeline(_props: PageProps) {
  return null;
}
