import { Card, counted, formatBytes, formatCount, Table } from "../ui";
import { blankIfZero, columnsOf, Listing } from "./columns";
import type { Report, Syscall } from "./report";
import type { TabProps } from "./subject";

const NO_CALLS = "The process made no system call.";
const targetOf = (row: { file: string | null; peer: string | null }) => row.file ?? row.peer;

function callColumns() {
  const { time, count, bytes } = columnsOf<Syscall>();
  return [
    time("total_ns", "Total"),
    count("count", "Calls"),
    time("max_ns", "Longest"),
    bytes("bytes", "Bytes", blankIfZero(formatBytes)),
    count("failed", "Failed", blankIfZero(formatCount)),
  ];
}

function Syscalls({ subject }: TabProps) {
  const { top_syscalls, syscall_targets, unfinished_syscalls } = subject.report;
  const link = (row: { name: string }) => subject.linkToName(row.name);
  const call = columnsOf<Syscall>();
  const target = columnsOf<Report["syscall_targets"][number]>();
  const open = columnsOf<Report["unfinished_syscalls"][number]>();
  return (
    <>
      {syscall_targets.length > 0 && (
        <Card title="System calls by file or peer">
          <Listing
            id="targets"
            label="Files and peers"
            rows={syscall_targets}
            height={10}
            sort="-total_ns"
            cap={[100, "syscalls"]}
            empty={NO_CALLS}
            link={link}
            columns={[
              target.text("name", "Call", { width: 130 }),
              target.name("target", "File or peer", targetOf),
              ...callColumns(),
              target.text("error", "Error", { width: 120, value: (row) => row.error ?? "" }),
            ]}
          />
        </Card>
      )}
      <Card
        title="System calls"
        note={
          top_syscalls.length > 0 &&
          "over all threads, with those in which a thread only waits for work, such as futex and poll"
        }
      >
        <Listing
          id="syscalls"
          label="System calls"
          rows={top_syscalls}
          height={10}
          sort="-total_ns"
          empty={subject.whyEmpty("syscalls", NO_CALLS)}
          link={link}
          columns={[
            call.text("name", "Call"),
            ...callColumns(),
            call.count("unfinished", "Unfinished", { ...blankIfZero(formatCount), width: 120 }),
          ]}
        />
      </Card>
      {unfinished_syscalls.length > 0 && (
        <Card title="Calls that had not returned at the end" note="idle threads always have one">
          <Table
            id="unfinished"
            label="Unfinished calls"
            rows={unfinished_syscalls}
            height={8}
            sort="-duration_ns"
            link={(row) => subject.linkToTrack(`syscalls.${row.tid}`)}
            columns={[
              open.text("name", "Call", { width: 130 }),
              open.name("target", "File or peer", targetOf),
              open.count("threads", "Threads"),
              open.time("duration_ns", "Longest"),
              open.number(String)("tid", "In thread"),
              {
                key: "began",
                title: "Began",
                width: 152,
                value: (row) => `${row.began_before ? "before" : "during"} the capture`,
              },
            ]}
          />
        </Card>
      )}
    </>
  );
}

function Network({ subject }: TabProps) {
  const { tcp, connections, top_verbs } = subject.report;
  const { name, text, bytes, count, time } = columnsOf<Report["connections"][number]>();
  const verb = columnsOf<Report["top_verbs"][number]>();
  return (
    <>
      <Card
        title="TCP connections"
        note={
          tcp?.connections
            ? `${formatBytes(tcp.sent_bytes)} sent and ${formatBytes(tcp.received_bytes)} received over ${counted(tcp.connections, "connection")}, with ${counted(tcp.retransmits, "retransmit")}`
            : null
        }
      >
        <Listing
          id="tcp"
          label="TCP connections"
          rows={connections}
          height={10}
          cap={[200, "connections"]}
          link={() => subject.linkToTrack("connections")}
          empty={subject.whyEmpty("net", "The process had no TCP connection of its own.")}
          columns={[
            name("local", "Local", (row) => row.local),
            name("peer", "Peer", (row) => row.peer),
            text("state", "State", { width: 110 }),
            bytes("sent_bytes", "Sent"),
            bytes("received_bytes", "Received"),
            count("retransmits", "Retransmits", { width: 104 }),
            time("rtt_ns", "Round trip", { width: 96 }),
            bytes("unacked_bytes", "Unacked", {
              ...blankIfZero(formatBytes),
              hint: "Bytes that waited for the peer at the end",
            }),
            bytes("unread_bytes", "Unread", {
              ...blankIfZero(formatBytes),
              hint: "Bytes that waited for the job at the end",
            }),
          ]}
        />
      </Card>
      <Card title="RDMA verbs calls">
        <Listing
          id="verbs"
          label="Verbs calls"
          rows={top_verbs}
          sort="-total_ns"
          link={(row) => subject.linkToName(row.name)}
          empty={subject.whyEmpty("net", "The process made no verbs call that gputap times.")}
          columns={[verb.text("name", "Call"), verb.time("total_ns", "Total"), verb.count("count", "Calls")]}
        />
      </Card>
    </>
  );
}

export function System({ subject }: TabProps) {
  return (
    <>
      <Syscalls subject={subject} />
      <Network subject={subject} />
    </>
  );
}
