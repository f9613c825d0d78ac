import {
  Card,
  type Column,
  capitalized,
  counted,
  formatCount,
  formatDuration,
  formatPercent,
  type Known,
  Legend,
  Meter,
  Prose,
  ShareBar,
  Table,
  UNKNOWN,
} from "../ui";
import { type Capture, type CaptureNode, hasEnded } from "./api";
import { nodeLink } from "./links";
import { colorOfState, State } from "./parts";
import { groupBy, someOf } from "./words";

/** What needs attention comes first: failures, and then the nodes that lag. */
const STATES = "failed waiting attaching armed recording analysing uploading done cancelled".split(" ");
const MAX_CAUSES = 5;

export const missingNodes = ({ nodes }: Capture) => nodes.filter(({ state }) => state === "failed");

const formatUncertainty = (ns: Known) => (ns == null ? UNKNOWN : `±${formatDuration(ns)}`);

/** Of the least certain node that is in the report. */
export function describeClocks({ nodes }: Capture): string | null {
  const known = nodes.flatMap((node) => (node.state === "failed" ? [] : (node.clock_uncertainty_ns ?? [])));
  return known.length ? formatUncertainty(Math.max(...known)) : null;
}

const shareOf = ({ state, done, all }: CaptureNode) =>
  state === "done" ? 1 : all && !hasEnded({ state }) ? Math.min(done / all, 1) : null;

const COLUMNS: Column<CaptureNode>[] = [
  {
    key: "instance",
    title: "Instance",
    width: 240,
    value: (node) => node.instance,
    render: ({ instance }) => (
      <a href={nodeLink(instance)} tabIndex={-1}>
        {instance}
      </a>
    ),
  },
  {
    key: "state",
    title: "State",
    width: 120,
    value: (node) => STATES.indexOf(node.state),
    searched: (node) => node.state,
    render: (node) => <State state={node.state} />,
  },
  {
    key: "progress",
    title: "Progress",
    width: 200,
    value: shareOf,
    format: formatPercent,
    render: (node) =>
      shareOf(node) !== null && <Meter value={shareOf(node)} color={colorOfState(node.state)} />,
  },
  {
    key: "clock",
    title: "Clock",
    width: 110,
    hint: "How far the node's clock may be from the server's, after it was corrected",
    value: (node) => node.clock_uncertainty_ns,
    format: formatUncertainty,
  },
  { key: "error", title: "Problem", value: (node) => node.error ?? "" },
];

/** Nodes that failed alike are told of once. */
function Causes({ capture }: { capture: Capture }) {
  const failed = missingNodes(capture);
  if (!failed.length || capture.nodes.length === 1) return null;
  const causes = [...groupBy(failed, (node) => node.error ?? "")].sort(([, a], [, b]) => b.length - a.length);
  const count = `${formatCount(failed.length)} of ${counted(capture.nodes.length, "node")}`;
  return (
    <div class="state failed causes">
      <b>{capture.profile ? `The report lacks ${count}.` : `${count} failed.`}</b>
      {causes.slice(0, MAX_CAUSES).map(([cause, nodes]) => (
        <p key={cause}>
          <b>{someOf(nodes.map((node) => node.instance))}:</b> <Prose text={cause} />
        </p>
      ))}
      {causes.length > MAX_CAUSES && <p>The table has the other causes.</p>}
    </div>
  );
}

export function CaptureNodes({ capture }: { capture: Capture }) {
  const byState = groupBy(capture.nodes, (node) => node.state);
  const parts = STATES.filter((state) => byState.has(state)).map((state) => ({
    name: colorOfState(state),
    label: capitalized(state),
    value: byState.get(state)?.length ?? 0,
  }));
  const legend = (
    <Legend items={parts.map((part) => ({ ...part, text: <b>{formatCount(part.value)}</b> }))} />
  );
  return (
    <Card title={counted(capture.nodes.length, "node")} actions={legend}>
      {parts.length > 1 && <ShareBar parts={parts} format={(count) => counted(count, "node")} />}
      <Causes capture={capture} />
      <Table
        id="progress"
        label="Progress of each node"
        rows={capture.nodes}
        columns={COLUMNS}
        sort="state"
        height={10}
      />
    </Card>
  );
}
