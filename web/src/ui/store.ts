import { useLayoutEffect, useReducer, useRef } from "preact/hooks";

/** A value that lives outside the components. */
export class Store<Value> {
  private readonly listeners = new Set<() => void>();

  constructor(public value: Value) {}

  set(value: Value) {
    this.value = value;
    for (const listener of [...this.listeners]) listener();
  }

  listen(listener: () => void) {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }
}

/** Renders again when the chosen part of the store changes. */
export function useStore<Value, Part>(store: Store<Value>, choose: (value: Value) => Part): Part {
  const [, render] = useReducer<number, void>((count) => count + 1, 0);
  const part = choose(store.value);
  const hasChanged = useRef<() => boolean>(() => false);
  hasChanged.current = () => choose(store.value) !== part;
  useLayoutEffect(() => {
    const check = () => hasChanged.current() && render();
    check();
    return store.listen(check);
  }, [store]);
  return part;
}

/** A browser may deny storage, as in a sandboxed preview of an exported file. Nothing is then kept. */
export function withStorage<Result>(
  kind: "localStorage" | "sessionStorage",
  use: (storage: Storage) => Result,
): Result | undefined {
  try {
    return use(window[kind]);
  } catch {}
}
