import { useMemo, useState } from "preact/hooks";
import { Card, Empty, Failed, Loading, tip } from "../ui";
import { type Result, useQuery } from "./query";

const LIST_COLUMNS = `SELECT view_name, v.comment, column_name, data_type
FROM duckdb_views() v JOIN duckdb_columns() c ON c.table_oid = v.view_oid
WHERE NOT v.internal ORDER BY view_name, column_index`;

const FIRST =
  "kernels copies calls operators annotations python_calls samples steps gaps gpu_chain collectives gpu_time processes".split(
    " ",
  );

/** Those that mean the same wherever they are. */
const COLUMN_MEANINGS = new Map([
  ["process", "The process, counted from 0. Ids hold within one process, so join on this too."],
  ["start_ns", "When it began, on its process's own clock."],
  ["end_ns", "When it ended, on its process's own clock."],
  ["tid", "The thread."],
  ["device", "The GPU, as its process numbers it."],
  ["stream", "The GPU's queue that ran it."],
  ["correlation_id", "Shared by a call and the GPU work that it launched."],
  ["external_id", "Shared by an operator, its calls and its GPU work."],
  ["weight_ns", "The time that this sample stands for."],
  ["exposed_comm_ns", "Communication with no compute beside it."],
  ["exposed_memory_ns", "Copies and memsets with no kernel beside them."],
  ["overlap_ns", "Communication and compute at once."],
]);

interface TableInfo {
  name: string;
  meaning: string;
  columns: { name: string; type: string }[];
}

function tablesOf({ rows }: Result): TableInfo[] {
  const tables = new Map<string, TableInfo>();
  for (const [name, meaning, column, type] of rows as string[][]) {
    if (!tables.has(name)) tables.set(name, { name, meaning, columns: [] });
    tables.get(name)?.columns.push({ name: column, type: type.toLowerCase() });
  }
  const place = ({ name }: TableInfo) => (FIRST.includes(name) ? FIRST.indexOf(name) : FIRST.length);
  return [...tables.values()].sort((a, b) => place(a) - place(b));
}

interface TablesProps {
  profile: string;
  onRun: (sql: string) => void;
  onInsert: (text: string) => void;
}

function Entry({ table, onRun, onInsert }: TablesProps & { table: TableInfo }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <code>{table.name}</code>
        <span class="muted">{table.meaning}</span>
      </summary>
      {isOpen && (
        <div class="sql-columns">
          {table.columns.map(({ name, type }) => (
            <button
              type="button"
              class="quiet"
              key={name}
              onClick={() => onInsert(name)}
              {...tip(COLUMN_MEANINGS.get(name))}
            >
              <code class="clip">{name}</code>
              {type}
            </button>
          ))}
          <button type="button" onClick={() => onRun(`FROM ${table.name} LIMIT 100`)}>
            Show 100 rows
          </button>
        </div>
      )}
    </details>
  );
}

export function Tables(props: TablesProps) {
  const { data, error } = useQuery(props.profile, LIST_COLUMNS);
  const [search, setSearch] = useState("");
  const tables = useMemo(() => (data ? tablesOf(data) : []), [data]);
  const shown = tables.filter(({ name, meaning, columns }) =>
    [name, meaning, ...columns.map((column) => column.name)]
      .join("\n")
      .toLowerCase()
      .includes(search.toLowerCase()),
  );
  return (
    <Card title="Tables">
      <input
        type="search"
        placeholder="Search tables and columns"
        aria-label="Search tables and columns"
        value={search}
        onInput={(event) => setSearch(event.currentTarget.value)}
      />
      {error ? (
        <Failed error={error} />
      ) : !data ? (
        <Loading />
      ) : (
        !shown.length && <Empty>No table holds “{search}”.</Empty>
      )}
      <div class="sql-tables">
        {shown.map((table) => (
          <Entry key={table.name} table={table} {...props} />
        ))}
      </div>
    </Card>
  );
}
