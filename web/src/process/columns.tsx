// Columns and phrases that several tabs have.

import type { ComponentChildren } from "preact";
import type { Frame, PythonLine } from "../api";
import {
  type Column,
  describeCode,
  describePlace,
  Empty,
  formatBytes,
  formatCount,
  formatDuration,
  formatPercent,
  type Known,
  link,
  Meter,
  Name,
  Prose,
  shortOperatorName,
  Table,
  type TableProps,
  UNKNOWN,
} from "../ui";
import type { Activity, List } from "./replies";
import type { Report } from "./report";

type KeyOf<Row, Value> = { [Key in keyof Row]: Row[Key] extends Value ? Key : never }[keyof Row] & string;
type More<Row> = Partial<Column<Row>>;

/** Makers of columns for one type of row. Each takes the row's key and the title. */
export function columnsOf<Row>() {
  const number =
    (format: (value: Known) => string) =>
    (key: KeyOf<Row, Known>, title: string, more?: More<Row>): Column<Row> => ({
      key,
      title,
      format,
      value: (row) => row[key] as Known,
      ...more,
    });
  const text = (key: KeyOf<Row, string | null>, title: string, more?: More<Row>): Column<Row> => ({
    key,
    title,
    value: (row) => row[key] as string | null,
    ...more,
  });
  /** It shows the short form, and the whole one in a tooltip. Both are searched. */
  const name = (
    key: string,
    title: string,
    whole: (row: Row) => string | null,
    short?: (row: Row) => string | null,
    color?: (row: Row) => string,
  ): Column<Row> => ({
    key,
    title,
    value: short ?? whole,
    searched: whole,
    render: (row) => (
      <Name text={whole(row) ?? UNKNOWN} short={short?.(row) ?? undefined} color={color?.(row)} />
    ),
  });
  return {
    text,
    name,
    number,
    time: number(formatDuration),
    count: number(formatCount),
    bytes: number(formatBytes),
    percent: number(formatPercent),
    code: (key: string, title: string, frame: (row: Row) => Frame | null) =>
      name(
        key,
        title,
        (row) => maybe(frame(row), wholeCode),
        (row) => maybe(frame(row), describeCode),
      ),
    place: (title: string, place: (row: Row) => { file: string | null; line: number | null }) =>
      name(
        "place",
        title,
        (row) => wholePlace(place(row)),
        (row) => describePlace(place(row)),
      ),
    share: (
      key: KeyOf<Row, Known>,
      whole: Known,
      color: string | ((row: Row) => string),
      more?: More<Row>,
    ): Column<Row> => ({
      ...number(formatPercent)(key, "Share"),
      key: "share",
      width: 140,
      render: (row) => (
        <Meter
          value={row[key] as Known}
          whole={whole}
          color={typeof color === "string" ? color : color(row)}
        />
      ),
      ...more,
    }),
    ratio: (
      key: string,
      title: string,
      part: (row: Row) => Known,
      whole: (row: Row) => Known,
    ): Column<Row> => ({
      key,
      title,
      format: formatPercent,
      value: (row) => (part(row) != null && whole(row) ? Number(part(row)) / Number(whole(row)) : null),
    }),
  };
}

const maybe = <Value,>(value: Value | null, describe: (value: Value) => string) => value && describe(value);
const wholePlace = ({ file, line }: { file: string | null; line: number | null }) =>
  `${file ?? ""}${line ? `:${line}` : ""}`;
const wholeCode = (frame: Frame) => `${frame.function} (${wholePlace(frame)})`;

/** For a column in which most rows have nothing to tell. */
export const blankIfZero = (format: (value: Known) => string) => ({
  format: (value: Known) => (value ? format(value) : ""),
});

export const sum = <Row,>(rows: Row[], value: (row: Row) => Known) =>
  rows.reduce((total, row) => total + (value(row) ?? 0), 0);

/** The user's own frame where there is one, else the innermost. */
export const ownFrame = (line: PythonLine): Frame => line.user_frame ?? line;
export const innerFrame = (line: PythonLine) => (ownFrame(line).file === line.file ? null : line);

/** Of a C++ function. */
export const withoutParameters = (name: string) => name.replace(/(?<=[\w>])\(.*\)( const)?$/, "");

export function describeActivity({ annotation, python, operator, call }: Activity): string {
  const parts = [annotation, python && describeCode(python), operator && shortOperatorName(operator), call];
  return parts.filter(Boolean).join(" → ") || "code that was not traced";
}

export const Why = ({ text }: { text: string }) => (
  <Empty>
    <Prose text={text} />
  </Empty>
);

export const Footnote = ({ children }: { children: ComponentChildren }) => <p class="footnote">{children}</p>;

/** How many rows a list lacks. */
export const leftOut = (list: List<unknown>) =>
  list.count > list.rows.length &&
  `These are the first ${formatCount(list.rows.length)} of ${formatCount(list.count)}.`;

interface ListingProps<Row> extends TableProps<Row> {
  empty: string;
  /** How many rows the report gives at most, and the table of SQL that has all. */
  cap?: readonly [rows: number, table: string];
}

/** A table, or the reason why it has no rows. */
export function Listing<Row>({ empty, cap, ...table }: ListingProps<Row>) {
  if (!table.rows.length) return <Why text={empty} />;
  return (
    <>
      <Table {...table} />
      {cap && table.rows.length >= cap[0] && (
        <Footnote>
          These are the top {table.rows.length}. SQL has all of{" "}
          <a href={link("sql", { sql: `FROM ${cap[1]}` })}>
            <code>{cap[1]}</code>
          </a>
          .
        </Footnote>
      )}
    </>
  );
}

/** A sum over several GPUs may be longer than the capture. */
export function overDevices({ devices }: Report): string {
  const count = Object.keys(devices).length;
  return count > 1 ? `, summed over ${count} GPUs` : "";
}
