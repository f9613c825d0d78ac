import { Card, counted, formatFlop, formatFlopRate, formatPercent } from "../ui";
import { columnsOf, Footnote, Listing, Why } from "./columns";
import type { Product } from "./report";
import type { TabProps } from "./subject";

function describeSizes({ sizes }: Product): string {
  if (!sizes?.batch) return "others";
  return `${sizes.batch > 1 ? `${sizes.batch} of ` : ""}${sizes.m}×${sizes.n}×${sizes.k}`;
}

export function Arithmetic({ subject }: TabProps) {
  const { arithmetic, origin } = subject.report;
  if (!arithmetic) {
    const none = "No matrix product, convolution or attention has its shapes";
    return (
      <Card title="Arithmetic">
        <Why
          text={
            origin
              ? `${none}; PyTorch's profiler gives them with \`record_shapes=True\`.`
              : subject.whyEmpty("shapes", `${none}.`)
          }
        />
      </Card>
    );
  }
  const { flops, flops_per_second, peak_share, timed_on, operators, uncounted_calls } = arithmetic;
  const { name, text, time, count, number, share } = columnsOf<Product>();
  const note = [
    `${formatFlop(flops)} in matrix products, convolutions and attention`,
    flops_per_second && `${formatFlopRate(flops_per_second)} on the ${timed_on === "gpu" ? "GPU" : "host"}`,
    peak_share && `${formatPercent(peak_share)} of the card's peak`,
  ];
  const columns = [
    name("name", "Operator", (row) => row.name),
    text("data_type", "Type", { width: 90 }),
    { key: "sizes", title: "m×n×k", width: 200, value: describeSizes },
    text("timed_on", "Timed on", { width: 84 }),
    count("count", "Count"),
    time("time_ns", "Time"),
    number(formatFlopRate)("flops_per_second", "Rate", { width: 116 }),
    ...(peak_share ? [share("peak_share", 1, "compute", { title: "Of peak" })] : []),
  ];
  return (
    <Card title="Arithmetic" note={note.filter(Boolean).join(" · ")}>
      <Listing
        id="flops"
        label="Arithmetic"
        rows={operators}
        columns={columns}
        height={10}
        sort="-time_ns"
        cap={[100, "flops_by_operator"]}
        empty="No call could be counted."
        link={(row) => subject.linkToName(row.name)}
      />
      {uncounted_calls > 0 && (
        <Footnote>The FLOPs of {counted(uncounted_calls, "call")} could not be counted.</Footnote>
      )}
    </Card>
  );
}
