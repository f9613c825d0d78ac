import { render } from "preact";
// First, so that a view's styles win over the common ones.
import "./ui";
import { App } from "./shell/App";

render(<App />, document.getElementById("app") as HTMLElement);
