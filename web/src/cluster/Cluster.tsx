import type { PageProps } from "../ui";

// A placeholder.
export function Cluster(_props: PageProps) {
  return null;
}
