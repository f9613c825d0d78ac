import { useState } from "preact/hooks";
import { Await, type Column, counted, Empty, formatBytes, navigate, Table, useParam } from "../ui";
import { ConfirmDelete, Download } from "./actions";
import { type CaptureEntry, hasEnded, type Storage } from "./api";
import { captureLink, followLink, pageLink, reportLink } from "./links";
import { useIsOperator } from "./me";
import { Outcome, PageHead, SearchBar, usePaging } from "./parts";
import { useLive } from "./useLive";
import { describeLength, formatTime, someOf } from "./words";

const PAGE_ROWS = 20;

const linkTo = ({ id, profile }: CaptureEntry) => (profile ? reportLink(profile) : followLink(id));

const COLUMNS: Column<CaptureEntry>[] = [
  {
    key: "name",
    title: "Name",
    value: (row) => row.name,
    render: (row) => (
      <a class="row-name" href={linkTo(row)} tabIndex={-1} title={row.reason ?? row.name}>
        {row.name}
        {row.reason && !row.precedes && <span class="muted">: {row.reason}</span>}
      </a>
    ),
  },
  {
    key: "state",
    title: "State",
    width: 150,
    value: (row) => row.state,
    render: (row) => <Outcome capture={row} />,
  },
  {
    key: "nodes",
    title: "Nodes",
    width: 150,
    value: (row) => (row.kind === "upload" ? "Uploaded trace" : someOf(row.instances, row.node_count)),
  },
  {
    key: "length",
    title: "Length",
    width: 100,
    value: (row) => (row.kind === "capture" && row.settings ? describeLength(row.settings) : null),
  },

  { key: "bytes", title: "Size", value: (row) => (row.profile ? row.bytes : null), format: formatBytes },
  {
    key: "created",
    title: "Started",
    width: 160,
    value: (row) => row.created,
    render: (row) => formatTime(row.created),
  },
  { key: "by", title: "By", width: 110, value: (row) => row.created_by },
];

function describeRetention({ keep_days, keep_bytes, bytes, profile_count }: Storage): string {
  const limits = [
    keep_days && `after ${counted(keep_days, "day")}`,
    keep_bytes && `when all take over ${formatBytes(keep_bytes)}, oldest first`,
  ].filter(Boolean);
  const rule = limits.length
    ? `They are deleted ${limits.join(", or ")}.`
    : "They are kept until somebody deletes them.";
  return `${counted(profile_count, "profile")} in ${formatBytes(bytes)}. ${rule}`;
}

function NoCaptures() {
  return (
    <div class="blank">
      <h2>Nothing has been recorded yet</h2>
      {useIsOperator() ? (
        <>
          <p class="muted">Record a running job, or drop existing traces anywhere on this page.</p>
          <a class="button primary" href={pageLink("record")}>
            New capture
          </a>
        </>
      ) : (
        <p class="muted">Captures show here once an operator starts one.</p>
      )}
    </div>
  );
}

export function History() {
  const [q] = useParam("q");
  const { before, buttons } = usePaging();
  const params = { q, before, limit: PAGE_ROWS };
  const loaded = useLive<{ captures: CaptureEntry[]; next: string | null }>("/captures", {
    params,
    everyMs: 2000,
  });
  const storage = useLive<Storage>("/storage", { everyMs: 10_000 }).data;
  const [doomed, setDoomed] = useState<CaptureEntry | null>(null);
  const isOperator = useIsOperator();
  const actions: Column<CaptureEntry> = {
    key: "actions",
    title: "Actions",
    width: isOperator ? 216 : 146,
    value: () => null,
    render: (row) => (
      <div class="row-actions">
        <a href={captureLink(row.id)}>Details</a>
        <Download key={row.id} capture={row} look="quiet" />
        {isOperator && hasEnded(row) && (
          <button type="button" class="quiet last" onClick={() => setDoomed(row)}>
            Delete…
          </button>
        )}
      </div>
    ),
  };
  return (
    <>
      <PageHead title="History" note={storage ? describeRetention(storage) : "\u00a0"} />
      <section class="card" aria-label="History">
        <SearchBar label="Search by name, instance, pod or command">
          {loaded.data && buttons(loaded.data.next)}
        </SearchBar>
        <Await loaded={loaded}>
          {({ captures }) =>
            captures.length ? (
              <Table
                id="history"
                label="Captures"
                rows={captures}
                columns={[...COLUMNS, actions]}
                height={PAGE_ROWS}
                onOpen={(row) => navigate(linkTo(row))}
              />
            ) : q || before ? (
              <Empty>{before ? "There is no older capture." : `No capture matches “${q}”.`}</Empty>
            ) : (
              <NoCaptures />
            )
          }
        </Await>
      </section>
      {doomed && (
        <ConfirmDelete capture={doomed} onClose={() => setDoomed(null)} onDeleted={() => setDoomed(null)} />
      )}
    </>
  );
}
