import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { Icon } from "./Icon";
import { useKeys } from "./keys";
import { navigate, useParam } from "./route";
import { Empty } from "./states";
import { tip } from "./Tooltip";
import { type Column, filterRows, type Placed, sortRows } from "./tableRows";
import { counted, formatCount, type Known, UNKNOWN } from "./units";

export interface TableProps<Row> {
  /** Unique in the view. The URL keeps ID.sort, ID.q and ID.row. */
  id: string;
  label: string;
  rows: Row[];
  columns: Column<Row>[];
  /** Into the timeline. */
  link?: (row: Row) => string | null;
  /** What a click or Enter does. Without it, that is to show the details, or else to follow the link. */
  onOpen?: (row: Row) => void;
  /** Shown below the table for the chosen row, which is at first the top one. */
  details?: (row: Row) => ComponentChildren;
  /** Whether there is a search box; by default, if the table scrolls. A function gives more text to search. */
  search?: boolean | ((row: Row) => string);
  /** A column's key, after "-" for largest first. */
  sort?: string;
  /** How many rows show at once. */
  height?: number;
}

const ROW_PX = 28;
const NUMBER_PX = 88;
const LEAST_TEXT_PX = 180;
const LINK_PX = 32;
const SPARE_ROWS = 10;
const KEYS = [
  { keys: ["ArrowUp", "ArrowDown"], label: "Previous and next row" },
  { keys: ["PageUp", "PageDown", "Home", "End"], label: "Move further" },
  { keys: ["Enter"], label: "Open the row" },
];

/** A column of numbers has room for its title and the arrow. */
const widthOf = <Row,>({ width, format, title }: Column<Row>) =>
  width ?? (format && Math.max(NUMBER_PX, 7 * title.length + 34));

function Head<Row>({
  column,
  order,
  onSort,
}: {
  column: Column<Row>;
  order: string;
  onSort: (order: string) => void;
}) {
  const { key, title, format, hint } = column;
  const sorted = order === key ? "ascending" : order === `-${key}` ? "descending" : undefined;
  const descends = sorted ? sorted === "ascending" : format;
  return (
    <th
      scope="col"
      class={format && "num"}
      style={{ width: widthOf(column) && `${widthOf(column)}px` }}
      aria-sort={sorted}
    >
      <button type="button" onClick={() => onSort(descends ? `-${key}` : key)} {...tip(hint)}>
        {title}
        {sorted && <span aria-hidden="true">{sorted === "ascending" ? " ↑" : " ↓"}</span>}
      </button>
    </th>
  );
}

function Cell<Row>({ column, row }: { column: Column<Row>; row: Row }) {
  const value = column.value(row);
  const text = column.render ? null : (column.format?.(value as Known) ?? value ?? UNKNOWN);
  const isClipped = (event: Event) => {
    const cell = event.currentTarget as HTMLElement;
    return cell.scrollWidth > cell.clientWidth;
  };
  const { onPointerMove, onPointerLeave } = tip(text);
  return (
    <td
      class={column.format && "num"}
      data-column={column.key}
      onPointerMove={(event) => text && isClipped(event) && onPointerMove(event)}
      onPointerLeave={onPointerLeave}
    >
      {column.render ? column.render(row) : text}
    </td>
  );
}

/** Only the rows in view are in the document, so their number costs next to nothing. */
export function Table<Row>(props: TableProps<Row>) {
  const {
    id,
    label,
    rows,
    columns,
    link,
    onOpen,
    details,
    height = 14,
    search = rows.length > height,
  } = props;
  const [chosenOrder, setOrder] = useParam(`${id}.sort`);
  const [query, setQuery] = useParam(`${id}.q`);
  const [linkedRow, setLinkedRow] = useParam(`${id}.row`);
  const [focusedRow, setFocusedRow] = useState<number | null>(null);
  const [firstInView, setFirstInView] = useState(0);
  const scroller = useRef<HTMLDivElement>(null);
  const wantsFocus = useRef(false);
  useKeys("Tables", KEYS);

  const order = chosenOrder ?? props.sort ?? "";
  const textOf = (row: Row) =>
    [
      ...columns.flatMap(({ value, searched }) => [value(row), searched?.(row)]),
      typeof search === "function" && search(row),
    ]
      .filter((value) => typeof value === "string")
      .join("\n");
  const sorted = useMemo(() => sortRows(rows, columns, order), [rows, columns, order]);
  const shown = useMemo(() => filterRows(sorted, query ?? "", textOf), [sorted, query]);
  const chosen = details ? linkedRow && Number(linkedRow) : focusedRow;
  const current = useMemo(
    () =>
      Math.max(
        0,
        shown.findIndex(({ index }) => index === chosen),
      ),
    [shown, chosen],
  );

  function reveal(position: number) {
    const box = scroller.current as HTMLElement;
    box.scrollTop = Math.min(Math.max(box.scrollTop, (position + 1 - height) * ROW_PX), position * ROW_PX);
    setFirstInView(Math.floor(box.scrollTop / ROW_PX));
  }

  function choose(position: number) {
    const { index } = shown[position];
    wantsFocus.current = true;
    reveal(position);
    (details ? setLinkedRow : setFocusedRow)(index);
    if (position === current) focusCurrent();
  }

  function focusCurrent() {
    const row = scroller.current?.querySelector<HTMLElement>(`[data-row="${current}"]`);
    row?.focus();
    wantsFocus.current = !row;
  }

  useLayoutEffect(() => void (wantsFocus.current && focusCurrent()));
  useLayoutEffect(() => reveal(details ? current : 0), [order, query]);

  function open(row: Row) {
    const href = link?.(row);
    if (onOpen) onOpen(row);
    else if (href) navigate(href);
  }

  function onKeyDown(event: KeyboardEvent) {
    const moves = {
      ArrowUp: -1,
      ArrowDown: 1,
      PageUp: -height,
      PageDown: height,
      Home: -Infinity,
      End: Infinity,
    };
    const move = moves[event.key as keyof typeof moves];
    if (move) choose(Math.min(Math.max(current + move, 0), shown.length - 1));
    else if (event.key === "Enter" && event.target === event.currentTarget) open(shown[current].row);
    else return;
    event.preventDefault();
  }

  function onClick(event: MouseEvent, position: number) {
    if ((event.target as Element).closest("a, button, input") || getSelection()?.toString()) return;
    choose(position);
    if (!details) open(shown[position].row);
  }

  function leaveSearch(event: KeyboardEvent) {
    if (!shown.length || (event.key !== "ArrowDown" && event.key !== "Enter")) return;
    event.preventDefault();
    choose(0);
  }

  const first = Math.max(0, Math.min(firstInView, shown.length - height) - SPARE_ROWS);
  const drawn = shown.slice(first, first + height + 2 * SPARE_ROWS);
  const tabStop = current >= first && current < first + drawn.length ? current : firstInView;
  const spacer = (count: number) => count > 0 && <tr style={{ height: `${count * ROW_PX}px` }} />;
  const leastWidth = columns.reduce((sum, column) => sum + (widthOf(column) ?? LEAST_TEXT_PX), LINK_PX);

  function drawRow({ row, index }: Placed<Row>, position: number) {
    const href = link?.(row);
    return (
      <tr
        key={index}
        data-row={position}
        class={href || onOpen || details ? "acts" : undefined}
        aria-rowindex={position + 2}
        aria-current={details && position === current}
        tabIndex={position === tabStop ? 0 : -1}
        onFocus={(event) => event.target === event.currentTarget && position !== current && choose(position)}
        onKeyDown={onKeyDown}
        onClick={(event) => onClick(event, position)}
      >
        {columns.map((column) => (
          <Cell key={column.key} column={column} row={row} />
        ))}
        {link && (
          <td class="row-link">
            {href && (
              <a href={href} tabIndex={-1} aria-label="Show in the timeline" {...tip("Show in the timeline")}>
                <Icon name="timeline" />
              </a>
            )}
          </td>
        )}
      </tr>
    );
  }

  return (
    <div class="table" data-table={id}>
      {(search || query) && (
        <div class="table-bar">
          <input
            type="search"
            placeholder="Search"
            aria-label={`Search ${label}`}
            value={query ?? ""}
            onInput={(event) => setQuery(event.currentTarget.value)}
            onKeyDown={leaveSearch}
          />
          <span class="muted" role="status">
            {query && `${formatCount(shown.length)} of `}
            {counted(rows.length, "row")}
          </span>
        </div>
      )}
      <div
        class={shown.length > height ? "table-scroll scrolls" : "table-scroll"}
        ref={scroller}
        style={{ maxHeight: shown.length > height ? `${(height + 1.5) * ROW_PX}px` : undefined }}
        onScroll={(event) => setFirstInView(Math.floor(event.currentTarget.scrollTop / ROW_PX))}
      >
        <table aria-label={label} aria-rowcount={shown.length + 1} style={{ minWidth: `${leastWidth}px` }}>
          <thead>
            <tr>
              {columns.map((column) => (
                <Head key={column.key} column={column} order={order} onSort={setOrder} />
              ))}
              {link && <th style={{ width: `${LINK_PX}px` }} aria-label="Timeline" />}
            </tr>
          </thead>
          <tbody>
            {spacer(first)}
            {drawn.map((placed, at) => drawRow(placed, first + at))}
            {spacer(shown.length - first - drawn.length)}
          </tbody>
        </table>
      </div>
      {query && !shown.length && <Empty>No row holds “{query}”.</Empty>}
      {details && shown[current] && <div class="table-details">{details(shown[current].row)}</div>}
    </div>
  );
}
