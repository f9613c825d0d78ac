import { type Column, Empty, formatBytes, Loading, Name, Table, UNKNOWN } from "../ui";
import type { NodeDetail, NodeProcess } from "./api";
import { type Box, boxColumn } from "./parts";
import { useLive } from "./useLive";
import { formatTime, groupBy } from "./words";

export interface Listed extends NodeProcess {
  ancestors: Listed[];
}

/** Asking is also what keeps the node's agent sending its processes. */
export const useNode = (instance: string) =>
  useLive<NodeDetail>(`/nodes/${encodeURIComponent(instance)}`, { everyMs: 1000 });

/** Each process after its parent. */
function asTree(processes: NodeProcess[]): Listed[] {
  const pids = new Set(processes.map(({ pid }) => pid));
  const children = groupBy(processes, ({ parent }) => (parent && pids.has(parent) ? `${parent}` : ""));
  const below = (key: string, ancestors: Listed[]): Listed[] => {
    const own = children.get(key) ?? [];
    children.delete(key);
    return own.flatMap((process) => {
      const listed = { ...process, ancestors };
      return [listed, ...below(`${process.pid}`, [...ancestors, listed])];
    });
  };
  return below("", []);
}

/** The folder of a program says least, and would push the rest out of sight. */
const shortCommand = (command: string) => command.replace(/(^| )\/\S*\/(?=[^\s/])/g, "$1");
const plain = (number?: number | null) => `${number ?? UNKNOWN}`;

const COLUMNS: Column<Listed>[] = [
  { key: "pid", title: "Pid", width: 76, value: (row) => row.pid, format: plain },
  { key: "rank", title: "Rank", width: 62, value: (row) => row.rank, format: plain },
  {
    key: "command",
    title: "Command",
    value: (row) => row.command,
    render: ({ command, ancestors }) => (
      <>
        {ancestors.length > 0 && (
          <span class="branch" style={{ marginLeft: `${14 * ancestors.length - 10}px` }} />
        )}
        <Name text={command} short={shortCommand(command)} />
      </>
    ),
  },
  { key: "framework", title: "Framework", width: 96, value: (row) => row.framework },
  { key: "user", title: "User", width: 80, value: (row) => row.user },
  {
    key: "pod",
    title: "Pod or container",
    width: 150,
    value: (row) => row.pod ?? row.container?.slice(0, 12),
  },

  { key: "gpu", title: "GPU memory", value: (row) => row.gpu_memory_bytes, format: formatBytes },
];
const OPTIONAL = ["pod", "gpu"];

interface ProcessTableProps {
  node: NodeDetail;
  podUid?: string;
  boxOf?: (process: Listed) => Box;
}

export function ProcessTable({ node, podUid, boxOf }: ProcessTableProps) {
  if (!node.is_connected)
    return (
      <Empty>
        {node.instance} was last seen {formatTime(node.last_seen)}. Check that its agent runs and can reach
        this server.
      </Empty>
    );
  if (!node.processes) return <Loading>Asking {node.instance} for its processes…</Loading>;
  const rows = asTree(node.processes.filter((process) => !podUid || process.pod_uid === podUid));
  if (!rows.length) return <Empty>No process here runs Python or uses a GPU.</Empty>;
  const columns = COLUMNS.filter(
    ({ key, value }) => !OPTIONAL.includes(key) || rows.some((row) => value(row)),
  );
  const toggle = (process: Listed) => {
    const box = boxOf?.(process);
    if (box && !box.isFixed) box.set(!box.isChosen);
  };
  return (
    <Table
      id="processes"
      label="Processes"
      rows={rows}
      columns={boxOf ? [boxColumn(boxOf), ...columns] : columns}
      search={rows.length > 10 && (({ pid, rank }: Listed) => `${pid} rank ${rank}`)}
      height={10}
      onOpen={boxOf && toggle}
    />
  );
}
