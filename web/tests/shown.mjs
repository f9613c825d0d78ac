// Reads numbers and tables back from the page.

import assert from "node:assert/strict";

const UNITS = {
  "": 1,
  "%": 0.01,
  ns: 1,
  µs: 1e3,
  ms: 1e6,
  s: 1e9,
  min: 60e9,
  B: 1,
  KiB: 2 ** 10,
  MiB: 2 ** 20,
  GiB: 2 ** 30,
  "MFLOP/s": 1e6,
  "GFLOP/s": 1e9,
  "TFLOP/s": 1e12,
};

/** Fails unless the text is the number, to its last digit. An empty cell is 0, and a dash is null. */
export function assertShows(text, number, what = "") {
  const message = `${what} shows "${text}" for ${number}`;
  if (text === "" || text === "–") return assert.equal(number, text ? null : 0, message);
  const [, bound, whole, decimals = "", unit] = /^([<>]?)[≥≤ ]*([\d,]+)(?:\.(\d+))? ?(.*)$/.exec(text);
  const miss = Math.abs(Number(`${whole.replaceAll(",", "")}.${decimals}`) - number / UNITS[unit]);
  assert.ok(number !== null && miss <= (bound ? 1 : 0.501) * 10 ** -decimals.length, message);
}

/** The rows that are in the document, each as its cells' texts by column, and its link's parameters. */
export async function rowsOf(page, table) {
  const rows = page.locator(`[data-table="${table}"] > .table-scroll [data-row]`);
  await rows.first().waitFor();
  return rows.evaluateAll((all) =>
    all.map((row) => ({
      ...Object.fromEntries([...row.cells].map((cell) => [cell.dataset.column, cell.textContent])),
      link: Object.fromEntries(new URLSearchParams(row.querySelector(".row-link a")?.hash.split("?")[1])),
    })),
  );
}

/** Compares each of these columns with the key of the same name, in the report's rows by `order`. */
export async function assertTable(page, table, expected, order, keys) {
  const rows = await rowsOf(page, table);
  const sorted = order ? [...expected].sort((a, b) => b[order] - a[order]) : expected;
  assert.ok(rows.length >= Math.min(expected.length, 8) && rows.length <= expected.length, table);
  for (const [at, row] of rows.entries())
    for (const key of keys.split(" ")) assertShows(row[key], sorted[at][key], `${table}[${at}].${key}`);
  return rows;
}

export const stat = (page, label) => page.locator(`[data-stat="${label}"] .stat-value`).textContent();
export const card = (page, title) => page.locator(`.card[aria-label="${title}"]`);

export async function openTab(page, title) {
  await page.locator(".process-head a", { hasText: title }).dispatchEvent("click");
  await page.locator(".process-head [aria-current]", { hasText: title }).waitFor();
}

/** The beginnings of those elements whose content is wider than they are. */
export const overflowing = (page, selector) =>
  page
    .locator(selector)
    .evaluateAll((all) =>
      all.filter((one) => one.scrollWidth > one.clientWidth).map((one) => one.textContent.slice(0, 60)),
    );
