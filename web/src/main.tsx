import { render } from "preact";
// First, so that a view's styles win over the common ones.
import "./ui";
import { ApiError, fetchJson, isExported, keepTokenInTab, server, session } from "./api";
import { Fleet } from "./fleet/Fleet";
import { App } from "./shell/App";

/** `gputap view` gives the page only to a token, and has no /me. */
async function isConsole(): Promise<boolean> {
  if (isExported) return false;
  if (!new URLSearchParams(location.search).has("token")) return true;
  return fetchJson<{ routes: { path: string }[] }>("/routes").then(
    ({ routes }) => routes.some(({ path }) => path === "/api/v1/me"),
    (error) => !(error instanceof ApiError && error.status === 0),
  );
}

isConsole().then((isIt) => {
  server.isLasting = isIt;
  if (isIt && session.value.token) keepTokenInTab();
  render(isIt ? <Fleet /> : <App />, document.getElementById("app") as HTMLElement);
});
