export type Page = "record" | "nodes" | "history" | "capture" | "audit";

export function pageLink(page: Page, params: Record<string, string> = {}) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value));
  return `#/${page}${query.size ? `?${query}` : ""}`;
}

export const nodeLink = (node: string) => pageLink("nodes", { node });
export const captureLink = (id: string) => pageLink("capture", { id });
/** The capture's progress, and then its report. */
export const followLink = (id: string) => pageLink("capture", { id, follow: "1" });
export const reportLink = (profile: string) => `#/?${new URLSearchParams({ profile })}`;
