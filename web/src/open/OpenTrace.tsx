export interface OpenTraceProps {
  onOpened: (profile: string) => void;
}

// A placeholder. It is a button that also takes files dropped anywhere on the page.
export function OpenTrace(_props: OpenTraceProps) {
  return null;
}
