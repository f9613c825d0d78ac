import { type Evidence, type Finding, isExported } from "../api";
import { Icon } from "./Icon";
import { timelineLink } from "./route";
import { Prose } from "./states";
import { formatDuration, formatPercent } from "./units";
import { describeCode } from "./wording";
import "./finding.css";

const MAX_LISTED = 8;

function listed(noun: string, numbers: number[]) {
  const more = numbers.length > MAX_LISTED ? ` and ${numbers.length - MAX_LISTED} more` : "";
  return (
    numbers.length > 0 &&
    `${noun}${numbers.length > 1 ? "s" : ""} ${numbers.slice(0, MAX_LISTED).join(", ")}${more}`
  );
}

function Gain({ finding: { cost_ns, span_ns, cost_per_step_ns } }: { finding: Finding }) {
  return (
    <p class="gain">
      A fix could win up to <b>{formatPercent(cost_ns, span_ns)}</b>
      <span class="muted">
        {cost_per_step_ns !== null && `${formatDuration(cost_per_step_ns)} a step · `}
        {formatDuration(cost_ns)} in {formatDuration(span_ns)}
      </span>
    </p>
  );
}

function EvidenceItem({ evidence: { text, source, link } }: { evidence: Evidence }) {
  return (
    <li>
      <Prose text={source ? `${text} at ${describeCode(source)}` : text} />.{" "}
      {link &&
        (isExported ? (
          <span class="muted">({formatDuration(link.start_ns)} into the recording)</span>
        ) : (
          <a href={timelineLink({ process: link.process, from: link.start_ns, to: link.end_ns })}>
            <Icon name="timeline" /> Show
          </a>
        ))}
    </li>
  );
}

function Excerpt({ finding: { source, excerpt } }: { finding: Finding }) {
  if (!source || !excerpt) return null;
  const indent = Math.min(...excerpt.lines.map((line) => line.search(/\S/)).filter((at) => at >= 0));
  return (
    <figure class="excerpt">
      <figcaption title={source.file ?? ""}>{describeCode(source)}</figcaption>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <pre tabIndex={0}>
        {excerpt.lines.map((line, at) => {
          const number = excerpt.first_line + at;
          const Line = number === source.line ? "mark" : "span";
          return (
            <Line key={number} data-line={number}>
              {line.slice(indent)}
            </Line>
          );
        })}
      </pre>
      {excerpt.is_newer && (
        <p class="muted">The file was written after the job began, so this may not be what ran.</p>
      )}
    </figure>
  );
}

export function FindingItem({ finding }: { finding: Finding }) {
  const { title, cost_ns, ranks, steps, source, excerpt, evidence, advice } = finding;
  const where = [
    listed("rank", ranks),
    listed("step", steps),
    source && !excerpt && describeCode(source),
  ].filter(Boolean);
  return (
    <article class="finding">
      <header>
        <div>
          <h2>
            <Prose text={title} />
          </h2>
          {where.length > 0 && <p class="muted">{where.join(" · ")}</p>}
        </div>
        {cost_ns > 0 && <Gain finding={finding} />}
      </header>
      <div class="finding-body">
        <div>
          <ul>
            {evidence.map((each) => (
              <EvidenceItem key={each} evidence={each} />
            ))}
          </ul>
          <p class="advice">
            <b>Fix</b> <Prose text={advice} />
          </p>
        </div>
        <Excerpt finding={finding} />
      </div>
    </article>
  );
}
