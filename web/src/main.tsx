// A placeholder.
import { render } from "preact";
import { type Headline, profilePath, useApi } from "./api";

function App() {
  const { data, error } = useApi<Headline>(profilePath("0", "headline"));
  return <main>{error?.message ?? data?.sentences.map(({ text }) => <p key={text}>{text}</p>)}</main>;
}

render(<App />, document.getElementById("app") as HTMLElement);
