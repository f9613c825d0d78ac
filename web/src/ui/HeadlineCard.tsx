import { type Finding, type Headline, useApi } from "../api";
import { Await, Prose } from "./states";
import { formatDuration } from "./units";
import { describeCode } from "./wording";

export function FindingItem({ finding }: { finding: Finding }) {
  const { title, cost_ns, ranks, steps, source, evidence, advice } = finding;
  const where = [
    cost_ns > 0 && `Costs up to ${formatDuration(cost_ns)}`,
    ranks.length > 0 && `${ranks.length > 1 ? "ranks" : "rank"} ${ranks.join(", ")}`,
    steps.length > 0 && `${steps.length > 1 ? "steps" : "step"} ${steps.join(", ")}`,
    source && describeCode(source),
  ];
  return (
    <article class="finding">
      <h2>{title}</h2>
      <p class="muted">{where.filter(Boolean).join(" · ")}</p>
      <ul>
        {evidence.map(({ text, source }, at) => (
          <li key={at}>{source ? `${text} at ${describeCode(source)}` : text}.</li>
        ))}
      </ul>
      <p>
        <Prose text={advice} />
      </p>
    </article>
  );
}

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
