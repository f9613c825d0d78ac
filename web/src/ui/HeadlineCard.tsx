import { type Headline, useApi } from "../api";
import { FindingItem } from "./Finding";
import { Await, Prose } from "./states";

/** The findings and the opening sentences that a headline route gives. */
export function HeadlineCard({ path }: { path: string }) {
  return (
    <section class="card headline" aria-label="Headline">
      <Await loaded={useApi<Headline>(path)}>
        {({ findings, sentences }) => [
          findings.map((finding) => <FindingItem key={finding} finding={finding} />),
          sentences.map(({ tone, text }) => (
            <p key={text} class={tone}>
              <Prose text={text} />
            </p>
          )),
        ]}
      </Await>
    </section>
  );
}
