import { Await, type Column, Empty, Table, useParam } from "../ui";
import type { AuditEntry } from "./api";
import { captureLink } from "./links";
import { PageHead, SearchBar, usePaging } from "./parts";
import { useLive } from "./useLive";
import { formatTime } from "./words";

const PAGE_ROWS = 15;

const summaryOf = ({ details }: AuditEntry) =>
  Object.entries(details)
    .filter(([key, value]) => key !== "capture" && value !== null)
    .map(([key, value]) => `${key}: ${typeof value === "string" ? value : JSON.stringify(value)}`)
    .join(" · ");

const captureOf = ({ details }: AuditEntry) => (typeof details.capture === "string" ? details.capture : null);

function CaptureCell({ id }: { id: string | null }) {
  return (
    id && (
      <a class="mono" href={captureLink(id)}>
        {id.slice(0, 8)}
      </a>
    )
  );
}

const COLUMNS: Column<AuditEntry>[] = [
  { key: "time", title: "Time", width: 170, value: (row) => row.time, render: (row) => formatTime(row.time) },
  { key: "name", title: "Who", width: 150, value: (row) => row.name },
  { key: "role", title: "Role", width: 90, value: (row) => row.role },
  { key: "address", title: "From", width: 140, value: (row) => row.address },
  { key: "action", title: "Action", width: 150, value: (row) => row.action },
  {
    key: "capture",
    title: "Capture",
    width: 90,
    value: captureOf,
    render: (row) => <CaptureCell id={captureOf(row)} />,
  },
  { key: "details", title: "Details", value: summaryOf },
];

const Entry = ({ details }: AuditEntry) => (
  <pre class="audit-details">{JSON.stringify(details, null, 2)}</pre>
);

export function Audit() {
  const { before, buttons } = usePaging();
  const [q] = useParam("q");
  const params = { q, before, limit: PAGE_ROWS };
  const loaded = useLive<{ entries: AuditEntry[]; next: number | null }>("/audit", {
    params,
    everyMs: 10_000,
  });
  return (
    <>
      <PageHead title="Audit log" note="Who did what, newest first." />
      <section class="card" aria-label="Audit log">
        <SearchBar label="Search by name, address, action or details">
          {loaded.data && buttons(loaded.data.next)}
        </SearchBar>
        <Await loaded={loaded}>
          {({ entries }) =>
            entries.length ? (
              <Table
                id="audit"
                label="Audit log"
                rows={entries}
                columns={COLUMNS}
                height={PAGE_ROWS}
                details={Entry}
              />
            ) : (
              <Empty>{q ? `No entry holds “${q}”.` : "Nothing has been logged."}</Empty>
            )
          }
        </Await>
      </section>
    </>
  );
}
