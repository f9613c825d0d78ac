import { counted, formatDuration, formatPercent, Swatch } from "../ui";
import type { Hit, Item } from "./items";
import { lengthOf } from "./span";
import { isSampled } from "./spot";
import { CLASS_LABELS, colorName, formatInstant, formatValue, shortName } from "./words";

function ItemTip({ item }: { item: Item }) {
  const duration = formatDuration(lengthOf(item));
  const name = <span class="mono">{shortName(item.name, item.class)}</span>;
  if (item.count > 1 && !isSampled(item.track))
    return (
      <>
        <b>{counted(item.count, "event")}</b> fill {formatPercent(item.busyNs, lengthOf(item))} of {duration}
        <div>The longest: {name}</div>
        <div class="muted">Zoom in to tell them apart</div>
      </>
    );
  const samples = `${item.isCut ? "At least " : ""}${counted(item.count, "sample")}, ${duration}`;
  return (
    <>
      <div>{name}</div>
      <Swatch name={colorName(item)} />
      <b>{isSampled(item.track) ? samples : duration}</b>{" "}
      <span class="muted">
        {CLASS_LABELS[item.class]}
        {!item.isCut && ` at ${formatInstant(item.from)}`}
      </span>
    </>
  );
}

export function HitTip({ hit: { lane, item, value } }: { hit: Hit }) {
  if (item) return <ItemTip item={item} />;
  if (!value || !lane.track) return null;
  const { label } = lane.track;
  const [min, max] = [formatValue(label, value.min), formatValue(label, value.max)];
  return (
    <>
      <div class="mono">{label}</div>
      <b>{min === max ? min : `${min} to ${max}`}</b>
    </>
  );
}
