import { useMemo } from "preact/hooks";
import type { Loaded, ProfileInfo } from "../api";
import {
  Await,
  Card,
  type Column,
  counted,
  Empty,
  formatBytes,
  formatCount,
  formatDuration,
  formatRate,
  Segmented,
  Table,
  timelineLink,
  useParam,
} from "../ui";
import { type Collectives, type LongWait, type Replies, shortName, type Traffic } from "./api";

const LISTS = [
  { value: "operations", label: "By operation" },
  { value: "waits", label: "Longest waits" },
];

const TRAFFIC: Column<Traffic>[] = [
  { key: "operation", title: "Operation", value: (row) => row.operation },
  { key: "bytes", title: "Size", value: (row) => row.bytes, format: formatBytes },
  {
    key: "ranks",
    title: "Ranks",
    hint: "Those seen in it, of those in its group",
    width: 120,
    value: (row) => row.ranks_seen,
    format: formatCount,
    render: ({ ranks_seen, group_size, complete }) =>
      formatCount(ranks_seen) + (complete || !group_size ? "" : ` of ${formatCount(group_size)}`),
  },
  {
    key: "transfer",
    title: "Transfer",
    hint: "The shortest duration over the ranks",
    value: (row) => row.transfer_ns,
    format: formatDuration,
  },
  {
    key: "wait",
    title: "Waiting",
    hint: "The rest, summed over the ranks",
    value: (row) => row.wait_ns,
    format: formatDuration,
  },
  {
    key: "bandwidth",
    title: "Bus bandwidth",
    hint: "As in nccl-tests. It is a lower bound where a rank is missing.",
    width: 124,
    value: (row) => row.bus_bytes_per_second,
    format: formatRate,
    render: ({ complete, bus_bytes_per_second: rate }) =>
      (complete || rate === null ? "" : "≥ ") + formatRate(rate),
  },
];

const OPERATIONS: Column<Collectives["operations"][0]>[] = [
  ...TRAFFIC,
  { key: "count", title: "Count", value: (row) => row.count, format: formatCount },
];

const waitColumns = ({ processes }: ProfileInfo): Column<LongWait>[] => [
  ...TRAFFIC,
  {
    key: "longest",
    title: "Longest wait",
    width: 108,
    value: (row) => row.max_wait_ns,
    format: formatDuration,
  },
  { key: "start", title: "At", value: (row) => row.last_start_ns, format: formatDuration },
  { key: "last", title: "Came last", width: 110, value: (row) => shortName(processes[row.last_process]) },
];

const waitLink = ({ last_process, last_start_ns, max_wait_ns, transfer_ns }: LongWait) =>
  timelineLink({ process: last_process, from: last_start_ns - max_wait_ns, to: last_start_ns + transfer_ns });

/** To its longest wait where that is listed, or else to a rank that ran collectives. */
function operationLink({ longest_waits, ranks }: Collectives, { operation, bytes }: Traffic) {
  const wait = longest_waits.find((one) => one.operation === operation && one.bytes === bytes);
  return wait ? waitLink(wait) : timelineLink({ process: ranks[0].process });
}

function describe({ matched, unmatched }: Collectives): string {
  const reasons = Object.entries(unmatched).filter(([, count]) => count);
  const told = reasons.map(([reason, count]) => `${formatCount(count)} ${reason.replaceAll("_", " ")}`);
  return `${counted(matched, "collective")} matched across ranks${told.length ? `; unmatched: ${told.join(", ")}` : ""}`;
}

export function CollectiveTables({
  info,
  loaded,
}: {
  info: ProfileInfo;
  loaded: Loaded<Replies["collectives"]>;
}) {
  const [chosen, setList] = useParam("collectives");
  const columns = useMemo(() => waitColumns(info), [info]);
  const all = loaded.data?.collectives;
  const hasWaits = Boolean(all?.longest_waits.length);
  const list = hasWaits && chosen === "waits" ? "waits" : "operations";
  return (
    <Card
      title="Collectives"
      note={all && describe(all)}
      actions={hasWaits && <Segmented label="List" options={LISTS} value={list} onChange={setList} />}
    >
      <Await loaded={loaded}>
        {() => {
          if (!all) return <Empty>No process ran a collective while it was recorded.</Empty>;
          if (list === "waits")
            return (
              <Table
                key="waits"
                id="waits"
                label="longest waits"
                rows={all.longest_waits}
                columns={columns}
                height={10}
                link={waitLink}
              />
            );
          return (
            <Table
              id="operations"
              label="collectives"
              rows={all.operations}
              columns={OPERATIONS}
              height={10}
              link={(row) => operationLink(all, row)}
            />
          );
        }}
      </Await>
    </Card>
  );
}
