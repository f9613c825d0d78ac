import { useState } from "preact/hooks";
import { Dialog } from "../shell/Dialog";
import { Await, Card, type Column, formatBytes, formatCount, Meter, Stat, Stats } from "../ui";
import type { FleetNode, NodeCard } from "./api";
import { pageLink } from "./links";
import { useIsOperator } from "./me";
import { AddNode, memoryOf, NodeTable, NoNodes, useNodes, useOpenNode } from "./NodeTable";
import { ProcessTable, useNode } from "./ProcessTable";
import { PageHead, Problem } from "./parts";
import { formatTime } from "./words";

const MORE_COLUMNS: Column<FleetNode>[] = [
  { key: "version", title: "Agent", width: 90, value: (node) => node.version },
  {
    key: "seen",
    title: "Last seen",
    width: 170,
    value: (node) => (node.is_connected ? "now" : node.last_seen),
    render: (node) => (node.is_connected ? "Now" : formatTime(node.last_seen)),
  },
];

function Totals({ nodes }: { nodes: FleetNode[] }) {
  const connected = nodes.filter((node) => node.is_connected);
  const cards = connected.flatMap((node) => node.cards);
  return (
    <Stats>
      <Stat label="Connected" color="good" value={formatCount(connected.length)} />
      <Stat label="Offline" color="alert" value={formatCount(nodes.length - connected.length)} />
      <Stat
        label="Recording"
        color="accent"
        value={formatCount(connected.filter((node) => node.capture).length)}
      />
      <Stat label="GPUs" value={formatCount(cards.length)} />
      <Stat label="GPU memory" value={formatBytes(memoryOf(cards))} />
    </Stats>
  );
}

const Gpu = ({ card, index }: { card: NodeCard; index: number }) => (
  <li title={card.uuid}>
    <span class="clip">
      <b>GPU {index}</b> {card.name}
    </span>
    <Meter value={card.memory_used_bytes} whole={card.memory_total_bytes} />
    <span class="muted">
      {formatBytes(card.memory_used_bytes)} of {formatBytes(card.memory_total_bytes)} in use
    </span>
  </li>
);

function OpenNode({ nodes }: { nodes: FleetNode[] }) {
  const instance = useOpenNode(nodes);
  const loaded = useNode(instance);
  const record = useIsOperator() && loaded.data?.is_connected && (
    <a class="button" href={pageLink("record", { node: instance })}>
      Record here…
    </a>
  );
  const host = loaded.data?.host;
  return (
    <Card title={instance} note={host && host !== instance && `on host ${host}`} actions={record}>
      <Await loaded={loaded}>
        {(node) => (
          <>
            {node.is_connected && node.cards.length > 0 && (
              <ul class="gpus">
                {node.cards.map((card, index) => (
                  <Gpu key={card.uuid} card={card} index={index} />
                ))}
              </ul>
            )}
            <Problem text={node.conflict} />
            <ProcessTable node={node} />
          </>
        )}
      </Await>
    </Card>
  );
}

export function Nodes() {
  const [isAdding, setAdding] = useState(false);
  return (
    <>
      <PageHead title="Nodes" note="Every machine whose agent has connected, and what runs on it now.">
        {useIsOperator() && (
          <button type="button" onClick={() => setAdding(true)}>
            Add a node
          </button>
        )}
      </PageHead>
      <Await loaded={useNodes()}>
        {(nodes) =>
          nodes.length ? (
            <>
              <section class="card" aria-label="Nodes">
                <Totals nodes={nodes} />
                <NodeTable nodes={nodes} after={MORE_COLUMNS} />
              </section>
              <OpenNode nodes={nodes} />
            </>
          ) : (
            <NoNodes />
          )
        }
      </Await>
      {isAdding && (
        <Dialog title="Add a node" onClose={() => setAdding(false)}>
          <AddNode />
        </Dialog>
      )}
    </>
  );
}
