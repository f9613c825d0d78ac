// Which rows a table shows, and in what order.

import type { ComponentChildren } from "preact";
import type { Known } from "./units";

export interface Column<Row> {
  key: string;
  title: string;
  /** What it is sorted by. Text is also searched. */
  value: (row: Row) => string | Known;
  /** More text to search, such as a name in full. */
  searched?: (row: Row) => string | null;
  /** Makes it a column of numbers, which are set right and sort largest first. */
  format?: (value: Known) => string;
  render?: (row: Row) => ComponentChildren;
  /** In pixels. Columns of text without one share what is left. */
  width?: number;
  hint?: string;
}

/** A row with its place among all rows, which is its name in the URL. */
export interface Placed<Row> {
  row: Row;
  index: number;
}

const collator = new Intl.Collator("en", { numeric: true });

/** `order` is a column's key, after "-" for largest first. What is unknown goes last either way. */
export function sortRows<Row>(rows: Row[], columns: Column<Row>[], order: string): Placed<Row>[] {
  const column = columns.find(({ key }) => key === order.replace(/^-/, ""));
  const sign = order.startsWith("-") ? -1 : 1;
  const placed = rows.map((row, index) => ({ row, index, value: column?.value(row) }));
  return placed.sort(({ value: a }, { value: b }) => {
    if (a == null || b == null) return Number(a == null) - Number(b == null);
    return sign * (typeof a === "number" ? a - (b as number) : collator.compare(a, b as string));
  });
}

/** Those whose text holds every word, in any case. */
export function filterRows<Row>(rows: Placed<Row>[], query: string, textOf: (row: Row) => string) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length) return rows;
  return rows.filter(({ row }) => {
    const text = textOf(row).toLowerCase();
    return words.every((word) => text.includes(word));
  });
}
