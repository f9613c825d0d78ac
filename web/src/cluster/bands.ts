// More processes than pixels share a cell, which shows the one that differs most and not their mean.

export function inBands<Item>(items: Item[], most: number): Item[][] {
  const each = Math.max(1, Math.ceil(items.length / Math.max(1, Math.floor(most))));
  return Array.from({ length: Math.ceil(items.length / each) }, (_, at) =>
    items.slice(at * each, (at + 1) * each),
  );
}

/** The first of those that score highest. There is at least one item. */
export function highest<Item>(items: Item[], score: (item: Item) => number): Item {
  let [best, bestScore] = [items[0], -Infinity];
  for (const item of items) {
    const own = score(item);
    if (own > bestScore) [best, bestScore] = [item, own];
  }
  return best;
}

/** As the report's: the value at rank ⌈n/2⌉. */
export const median = (values: number[]) => Float64Array.from(values).sort()[(values.length - 1) >> 1] ?? 0;

export const mergingNote = (bands: unknown[][], what: string) =>
  bands[0]?.length > 1
    ? `Each ${what} stands for ${bands[0].length} processes, and shows the one that differs most.`
    : "";
