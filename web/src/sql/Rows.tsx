import { useMemo } from "preact/hooks";
import type { ProcessEntry } from "../api";
import { type Column, formatBytes, formatDuration, Table, tip } from "../ui";
import type { Cell, Result } from "./query";

export type SpotLink = (spot: { process: number; start_ns: number; end_ns: number }) => string;

interface RowsProps {
  result: Result;
  processes: ProcessEntry[];
  spotLink: SpotLink;
  isExact: boolean;
}

const CHARACTER_PX = 7.5;
const PADDING_PX = 32; // with room for the mark of the order
const WIDEST_PX = 280;
const MEASURED_ROWS = 200;

const isInstant = (name: string) => /^(time|clock_offset)_ns$|(^|_)(start|end)_ns$/.test(name);
const isInteger = (cell: Cell | undefined): cell is string => /^-?\d+$/.test(cell ?? "");

function readable(name: string, cell: string): string {
  if (!Number.isFinite(Number(cell)) || isInstant(name)) return cell;
  if (name.endsWith("_ns")) return formatDuration(Number(cell));
  return /(^|_)bytes$/.test(name) ? formatBytes(Number(cell)) : cell;
}

/** As distances from one of them, instants past 2^53 keep their order. */
function sortingNumber(base: Cell) {
  return (cell: string) =>
    isInteger(base) && isInteger(cell)
      ? Number(BigInt(cell) - BigInt(base))
      : Number(cell.replace("inf", "Infinity"));
}

function columnsOf({ columns, rows }: Result, isExact: boolean): Column<Cell[]>[] {
  return columns.map(({ name, is_number }, at): Column<Cell[]> => {
    const textOf = (cell: string) => (is_number && !isExact ? readable(name, cell) : cell);
    const lengths = rows.slice(0, MEASURED_ROWS).map((row) => textOf(row[at] ?? "NULL").length);
    const width = Math.ceil(Math.max(name.length, ...lengths) * CHARACTER_PX) + PADDING_PX;
    const numberOf = sortingNumber(is_number && isInstant(name) ? rows[0][at] : null);
    return {
      key: name,
      title: name,
      width: width > WIDEST_PX ? undefined : width,
      format: is_number ? String : undefined,
      value: ({ [at]: cell }) => (is_number && cell !== null ? numberOf(cell) : cell),
      render: ({ [at]: cell }) =>
        cell === null ? (
          <span class="mono sql-null">NULL</span>
        ) : (
          <span class="mono" {...tip((width > WIDEST_PX || textOf(cell) !== cell) && cell.slice(0, 2000))}>
            {textOf(cell).slice(0, 500)}
          </span>
        ),
    };
  });
}

/** Undefined unless the rows say when, and in which process. */
function linkOf({ result: { columns }, processes, spotLink }: RowsProps) {
  const [processAt, startAt, timeAt, endAt, durationAt] = [
    "process",
    "start_ns",
    "time_ns",
    "end_ns",
    "duration_ns",
  ].map((wanted) => columns.findIndex(({ name }) => name === wanted));
  if ((startAt < 0 && timeAt < 0) || (processAt < 0 && processes.length > 1)) return undefined;
  return (row: Cell[]) => {
    const process = processes[processAt < 0 ? 0 : Number(row[processAt] ?? -1)];
    const [start, end, duration] = [row[startAt] ?? row[timeAt], row[endAt], row[durationAt]];
    if (!process || !isInteger(start)) return null;
    const place = (stored: string) => Number(BigInt(stored) + BigInt(process.shift_ns));
    const from = place(start);
    // In some tables time_ns is a length.
    if (from < process.start_ns || from > process.end_ns) return null;
    const to = isInteger(end) ? place(end) : from + (isInteger(duration) ? Number(duration) : 0);
    return spotLink({ process: process.index, start_ns: from, end_ns: to });
  };
}

export function Rows(props: RowsProps) {
  const { result, isExact } = props;
  const columns = useMemo(() => columnsOf(result, isExact), [result, isExact]);
  return (
    <Table
      id="rows"
      label="the result"
      rows={result.rows}
      columns={columns}
      link={linkOf(props)}
      search={false}
      height={16}
    />
  );
}
