import type { ComponentChildren } from "preact";
import { Card, formatCount, useParam } from "../ui";
import type { FleetNode, Target } from "./api";
import { NodeTable, useOpenNode } from "./NodeTable";
import { PickProcesses } from "./PickProcesses";
import { boxColumn, Choosable } from "./parts";
import { choose } from "./plan";

export interface PickProps {
  nodes: FleetNode[];
  targets: Target[];
  switcher: ComponentChildren;
}

export function PickNodes({ nodes, targets, switcher }: PickProps) {
  const [query] = useParam("q");
  const [, setOpen] = useParam("node");
  const chosen = new Map(targets.map((target) => [target.instance, target]));
  const box = boxColumn<FleetNode>(({ instance, is_connected, cards }) => ({
    label: `Record ${instance}`,
    isChosen: chosen.has(instance),
    isPart: Boolean(chosen.get(instance)?.pids),
    isFixed: !is_connected && !chosen.has(instance),
    set(isChosen) {
      choose(targets, [{ instance }], isChosen);
      if (isChosen && !cards.length) setOpen(instance);
    },
  }));

  function chooseAll(found: FleetNode[]) {
    const connected = found.filter((node) => node.is_connected);
    const rest = connected
      .filter(({ instance }) => !chosen.has(instance))
      .map(({ instance }) => ({ instance }));
    return (
      <button type="button" disabled={!rest.length} onClick={() => choose(targets, rest, true)}>
        Select all {formatCount(connected.length)} {query ? "that match" : "connected"}
      </button>
    );
  }

  return (
    <>
      <Card title="Instances" note="Tick whole nodes, or open one to pick its processes." actions={switcher}>
        <Choosable label="Instances to record">
          <NodeTable nodes={nodes} before={[box]} actions={nodes.length > 1 ? chooseAll : undefined} />
        </Choosable>
      </Card>
      <PickProcesses instance={useOpenNode(nodes)} targets={targets} />
    </>
  );
}
