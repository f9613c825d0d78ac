import { useLayoutEffect, useRef } from "preact/hooks";
import { session } from "../api";
import { Brand } from "../shell/TopBar";
import { Problem } from "./parts";

export function SignIn({ refusal }: { refusal?: string }) {
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    document.title = "Sign in · gputap";
    input.current?.focus();
  }, []);
  function submit(event: Event) {
    event.preventDefault();
    session.set({ token: input.current?.value.trim() ?? "" });
  }
  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <Brand />
        <h1>Sign in</h1>
        <label class="field">
          Token
          <input
            ref={input}
            type="password"
            required
            pattern="\s*[!-~]+\s*"
            title="A token has no spaces or accents"
            autocomplete="current-password"
          />
        </label>
        <Problem text={refusal} />
        <button type="submit" class="primary large">
          Sign in
        </button>
        <p class="hint">
          This tab keeps the token until you sign out or close it. Whoever runs the server makes one with{" "}
          <code>gputap token create</code>.
        </p>
      </form>
    </main>
  );
}
