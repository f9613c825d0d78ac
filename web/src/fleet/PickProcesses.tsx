import { Await, Card } from "../ui";
import type { Pod, Target } from "./api";
import { type Listed, ProcessTable, useNode } from "./ProcessTable";
import { type Box, Choosable } from "./parts";
import { keyOf, setTargets, without } from "./plan";

interface PickProps {
  instance: string;
  pod?: Pod;
  targets: Target[];
}

/** Ticking a process narrows a whole node or pod down to it. */
export function PickProcesses({ instance, pod, targets }: PickProps) {
  const own = targets.find((target) => target.instance === instance);
  const pids = own?.pids ?? [];
  const whole: Target = pod ? { namespace: pod.namespace, pod: pod.name } : { instance };
  const isWhole = targets.some((target) => keyOf(target) === keyOf(whole));

  function boxOf({ pid, ancestors }: Listed): Box {
    const isOwn = pids.includes(pid);
    const comesAlong = !isOwn && ancestors.some((ancestor) => pids.includes(ancestor.pid));
    function set(isChosen: boolean) {
      const kept = isChosen ? [...pids, pid] : pids.filter((other) => other !== pid);
      setTargets([
        ...without(targets, [whole, { instance }]),
        ...(kept.length ? [{ instance, pids: kept }] : []),
      ]);
    }
    return { label: `Record pid ${pid}`, isChosen: isOwn || comesAlong, isFixed: comesAlong, set };
  }

  const note = isWhole
    ? `${pod ? "The whole pod" : "Every process that uses a GPU"} is recorded, unless you tick some.`
    : "A launcher, such as torchrun, takes in its workers.";
  return (
    <Card title={pod ? `Processes in ${pod.name}` : `Processes on ${instance}`} note={note}>
      <Choosable label="Processes to record">
        <Await loaded={useNode(instance)}>
          {(node) => <ProcessTable node={node} podUid={pod?.uid} boxOf={boxOf} />}
        </Await>
      </Choosable>
    </Card>
  );
}
