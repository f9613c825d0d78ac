import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { Card, Icon } from "../ui";

/** It closes on Escape, and on a click beside it. */
export function Dialog(props: { title: string; onClose: () => void; children: ComponentChildren }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const close = () => dialog.current?.close();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const closer = (
    <button type="button" class="quiet" aria-label="Close" onClick={close}>
      <Icon name="close" />
    </button>
  );
  return (
    <dialog
      ref={dialog}
      aria-label={props.title}
      onClose={props.onClose}
      onPointerUp={(event) => event.target === dialog.current && close()}
    >
      <Card title={props.title} actions={closer}>
        {props.children}
      </Card>
    </dialog>
  );
}
