import { useEffect, useState } from "preact/hooks";
import { Card, type Column, Empty, formatCount, Loading, setParams, Table, useParam } from "../ui";
import type { Pod } from "./api";
import { Field } from "./Field";
import { Opener } from "./NodeTable";
import type { PickProps } from "./PickNodes";
import { PickProcesses } from "./PickProcesses";
import { boxColumn, Choosable, Found, matching, Problem, SearchBar, State } from "./parts";
import { choose, keyOf } from "./plan";
import { useLive } from "./useLive";

const TYPING_MS = 400;

/** Half a selector is an error, and each question reaches the cluster's API server. */
function useSettled(text: string): string {
  const [settled, setSettled] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(text), TYPING_MS);
    return () => clearTimeout(timer);
  }, [text]);
  return settled;
}

const targetOf = ({ namespace, name }: Pod) => ({ namespace, pod: name });

export function PickPods({ nodes, targets, switcher }: PickProps) {
  const namespace = useSettled(useParam("namespace")[0]?.trim() || "default");
  const selector = useSettled(useParam("selector")[0]?.trim() ?? "");
  const [query] = useParam("q");
  const [openName] = useParam("pod");
  const { data, error } = useLive<{ pods: Pod[] }>("/pods", {
    params: { namespace, selector },
    everyMs: 10_000,
  });
  const found = matching(data?.pods ?? [], query, (pod) => [pod.name, pod.instance, pod.phase].join("\n"));
  const open = data?.pods.find((pod) => pod.name === openName);

  const keys = new Set(targets.map(keyOf));
  const isBySelector = keys.has(keyOf({ namespace, selector }));
  const connected = new Set(nodes.filter((node) => node.is_connected).map((node) => node.instance));
  const isReachable = (pod: Pod) => pod.phase === "Running" && connected.has(pod.instance ?? "");
  const isNamed = (pod: Pod) => keys.has(keyOf(targetOf(pod)));
  const reachable = found.filter(isReachable);

  const columns: Column<Pod>[] = [
    boxColumn((pod) => ({
      label: `Record ${pod.name}`,
      isChosen: isNamed(pod) || (isBySelector && isReachable(pod)),
      isFixed: !isNamed(pod) && (isBySelector || !isReachable(pod)),
      set: (isChosen) => choose(targets, [targetOf(pod)], isChosen),
    })),
    {
      key: "name",
      title: "Pod",
      value: (pod) => pod.name,
      render: (pod) => <Opener name={pod.name} isOpen={pod === open} />,
    },
    {
      key: "phase",
      title: "Phase",
      width: 110,
      value: (pod) => pod.phase,
      render: (pod) => <State state={pod.phase.toLowerCase()} />,
    },
    {
      key: "instance",
      title: "Instance",
      value: (pod) => pod.instance,
      render: ({ instance }) => (
        <>
          {instance ?? "–"} {instance && !connected.has(instance) && <span class="badge warn">no agent</span>}
        </>
      ),
    },
  ];

  return (
    <>
      <Card
        title="Pods"
        note="Tick pods by name, or record all that a label selector finds."
        actions={switcher}
      >
        <div class="fields">
          <Field label="Namespace" name="namespace" placeholder="default" />
          <Field label="Label selector" name="selector" placeholder="app=trainer,role!=eval" isWide />
          <button
            type="button"
            disabled={!selector || Boolean(error) || isBySelector}
            title="The pods are looked up when the capture starts"
            onClick={() => choose(targets, [{ namespace, selector }], true)}
          >
            Record by this selector
          </button>
        </div>
        <Problem text={error?.message} />
        {!data && !error && <Loading />}
        {data?.pods.length === 0 && (
          <Empty>
            No pod in {namespace} {selector ? `matches ${selector}` : "was found"}.
          </Empty>
        )}
        {data && data.pods.length > 0 && (
          <Choosable label="Pods to record">
            <SearchBar label="Search by name or instance">
              <Found count={found.length} all={data.pods.length} noun="pod">
                <button
                  type="button"
                  disabled={isBySelector || reachable.every(isNamed)}
                  onClick={() => choose(targets, reachable.map(targetOf), true)}
                >
                  Select all {formatCount(reachable.length)} {query ? "that match" : "available"}
                </button>
              </Found>
            </SearchBar>
            <Table
              id="pods"
              label="Pods"
              rows={found}
              columns={columns}
              sort="name"
              search={false}
              height={8}
              onOpen={(pod) => setParams({ pod: pod.name })}
            />
          </Choosable>
        )}
      </Card>
      {open?.instance && <PickProcesses instance={open.instance} pod={open} targets={targets} />}
    </>
  );
}
