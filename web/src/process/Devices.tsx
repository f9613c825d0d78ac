import { useMemo } from "preact/hooks";
import { Card, gpuParts, ShareBar, Table } from "../ui";
import { columnsOf } from "./columns";
import type { Report } from "./report";
import type { TabProps } from "./subject";

/** The cards that the process holds, and any other device on which it ran work. */
function listDevices({ cards, devices, metrics }: Report) {
  const ids = new Set([...cards.map(({ id }) => id), ...Object.keys(devices).map(Number)]);
  return [...ids]
    .map((id) => {
      const card = cards.find((one) => one.id === id);
      const mean = (name: string) => {
        const percent = metrics.find((one) => one.name === name && one.series === card?.uuid)?.mean;
        return percent == null ? null : percent / 100;
      };
      return {
        id,
        name: card?.name ?? null,
        time: devices[id] as Report["gpu_time"] | undefined,
        used: card?.memory_used_bytes,
        total: card?.memory_total_bytes,
        own: card?.process_memory_bytes,
        utilisation: mean("gpu.utilisation_percent"),
        sms: mean("gpu.sm_active_percent"),
      };
    })
    .sort((a, b) => Number(!a.time) - Number(!b.time) || a.id - b.id);
}

export function Devices({ subject }: TabProps) {
  const rows = useMemo(() => listDevices(subject.report), [subject]);
  const { number, text, bytes, percent, ratio } = columnsOf<(typeof rows)[number]>();
  const measured = [
    percent("utilisation", "Utilisation", {
      hint: "The card's own figure: time with a kernel of any process running",
    }),
    percent("sms", "SMs active", { hint: "The mean share of the card's multiprocessors that were busy" }),
    bytes("own", "Its memory", {
      width: 100,
      hint: "What this process held on the card after the capture, without gputap's own buffers",
    }),
    bytes("used", "Card used", { hint: "What all processes held on the card after the capture" }),
    bytes("total", "Card total"),
  ];
  const busy = ratio(
    "busy",
    "Busy",
    ({ time }) => time?.busy_ns,
    ({ time }) => time?.span_ns,
  );
  const columns = [
    number(String)("id", "GPU", { width: 56 }),
    text("name", "Card"),
    {
      key: "shares",
      title: "Compute, communication, memory, idle",
      value: busy.value,
      render: ({ time }: (typeof rows)[number]) =>
        time ? <ShareBar parts={gpuParts(time)} /> : <span class="muted">no work of this process</span>,
    },
    busy,
    ...measured.filter(({ value }) => rows.some((row) => value(row) != null)),
  ];
  return (
    rows.length > 0 && (
      <Card title="Devices">
        <Table
          id="devices"
          label="Devices"
          rows={rows}
          columns={columns}
          height={16}
          link={({ time }) => (time ? subject.linkToTrack("gpu") : null)}
        />
      </Card>
    )
  );
}
