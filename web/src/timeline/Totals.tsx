// The range's events, added up by name. Each kind of track is apart, since their times overlap.

import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { profilePath, recordedNs, useApi } from "../api";
import {
  Await,
  type Column,
  counted,
  Empty,
  Facts,
  formatCount,
  formatDuration,
  formatPercent,
  Name,
  Segmented,
  Table,
  useParam,
} from "../ui";
import { errand, fetchMatch, goTo, zoomToChosen } from "./actions";
import type { Totals as Reply, TotalsRow } from "./api";

import type { Drawn } from "./outline";
import { PanelHead } from "./Panel";
import { useScene } from "./Stage";
import type { Scene } from "./scene";
import { lengthOf } from "./span";
import { isSampled, processOf, type Range } from "./spot";
import { formatInstant, formatValue, KIND_LABELS, shortName } from "./words";

const TABLE_ROW_PX = 28;
const AROUND_ROWS_PX = 112;

interface Props {
  scene: Scene;
  range: Range;
  panelPx: number;
}

function columnsOf(lengthNs: number, areSamples: boolean): Column<TotalsRow>[] {
  const all: Column<TotalsRow>[] = [
    {
      key: "name",
      title: "Name",
      value: (row) => row.name,
      render: (row) => <Name text={row.name} short={shortName(row.name, row.class)} color={row.class} />,
    },
    { key: "count", title: areSamples ? "Samples" : "Count", value: (row) => row.count, format: formatCount },
    {
      key: "total",
      title: "Total",
      hint: "Events are cut to the range. Nested ones each count in full.",
      value: (row) => row.total_ns,
      format: formatDuration,
    },
    {
      key: "share",
      title: "Of range",
      hint: "The total over the range's recorded length. Events that overlap can pass 100%.",
      value: (row) => row.total_ns / lengthNs,
      format: (part) => formatPercent(part),
    },
    { key: "mean", title: "Mean", value: (row) => row.total_ns / row.count, format: formatDuration },
    { key: "max", title: "Longest", value: (row) => row.max_ns, format: formatDuration },
  ];
  return areSamples ? all.slice(0, 4) : all;
}

function Counters({ totals, tracks }: { totals: Reply; tracks: Drawn[] }) {
  const facts = totals.counters.map(({ track, count, min, max }) => {
    const label = tracks.find(({ id }) => id === track)?.label ?? track;
    return [label, `${formatValue(label, min)} to ${formatValue(label, max)}, in ${counted(count, "value")}`];
  });
  return <Facts facts={Object.fromEntries(facts)} />;
}

function Sums({ scene, range, panelPx, tracks, onEmpty }: Props & { tracks: Drawn[]; onEmpty: () => void }) {
  const ids = tracks.slice(0, scene.timeline.max_tracks).map(({ id }) => id);
  const params = { start_ns: range.from, end_ns: range.to, tracks: ids.join() };
  const loaded = useApi<Reply>(profilePath(scene.profile, "timeline/totals"), params);
  useLayoutEffect(() => {
    if (loaded.data && !loaded.data.count && !loaded.data.counters.length) onEmpty();
  }, [loaded.data]);
  const areSamples = isSampled(ids[0]);
  const lengthNs =
    recordedNs(scene.info.processes[processOf(ids[0])], range.from, range.to) || lengthOf(range);
  const columns = useMemo(() => columnsOf(lengthNs, areSamples), [lengthNs, areSamples]);

  const open = ({ name, kind }: TotalsRow) =>
    errand(scene, async () => {
      const query = { text: name, exact: kind !== "steps", process: null };
      const { match } = await fetchMatch(scene, query, { tracks: params.tracks, from_ns: range.from });
      scene.update({ query });
      if (match) await goTo(scene, match);
    });

  return (
    <Await loaded={loaded}>
      {(totals) => {
        if (totals.counters.length) return <Counters totals={totals} tracks={tracks} />;
        if (!totals.count) return <Empty>These tracks have nothing in the range.</Empty>;
        return (
          <>
            <p class="muted" data-total-ns={totals.total_ns}>
              {counted(totals.count, areSamples ? "sample" : "event")} of {counted(totals.name_count, "name")}
              , {formatDuration(totals.total_ns)} in all, on {ids.length < tracks.length && "the first "}
              {counted(ids.length, "track")}.
              {totals.rows.length < totals.name_count &&
                ` The ${formatCount(totals.rows.length)} with most time are listed.`}
            </p>
            <Table
              id="totals"
              label="Totals"
              rows={totals.rows}
              columns={columns}
              sort="-total"
              height={Math.max(Math.floor((panelPx - AROUND_ROWS_PX) / TABLE_ROW_PX), 1)}
              search={false}
              onOpen={open}
            />
          </>
        );
      }}
    </Await>
  );
}

export function Totals({ scene, range, panelPx }: Props) {
  const layout = useScene(scene, () => scene.layout);
  const [wanted, setWanted] = useParam("totals.of");
  const tracks = useMemo(
    () => layout.across(range.lanes).flatMap(({ track }) => track ?? []),
    [layout, range.lanes],
  );
  const kinds = [...new Set(Object.values(KIND_LABELS))].filter((label) =>
    tracks.some(({ kind }) => KIND_LABELS[kind] === label),
  );
  // Until the reader chooses one, it is the first kind that has anything in the range.
  const [empty, setEmpty] = useState<string[]>([]);
  const kind =
    kinds.find((label) => label === wanted) ?? kinds.find((label) => !empty.includes(label)) ?? kinds.at(-1);
  const ofKind = tracks.filter((track) => KIND_LABELS[track.kind] === kind);
  return (
    <>
      <PanelHead scene={scene}>
        <h2>{formatDuration(lengthOf(range))}</h2>
        <span class="muted panel-note">
          {formatInstant(range.from)} to {formatInstant(range.to)}
        </span>
        <button type="button" onClick={() => zoomToChosen(scene)}>
          Zoom to it
        </button>
      </PanelHead>
      <div class="panel-body totals">
        {kind && (
          <Segmented
            label="Kind of track"
            options={kinds.map((label) => ({ value: label, label }))}
            value={kind}
            onChange={setWanted}
          />
        )}
        <div>
          {kind ? (
            <Sums
              scene={scene}
              range={range}
              panelPx={panelPx}
              tracks={ofKind}
              onEmpty={() => setEmpty([...empty, kind])}
            />
          ) : (
            <Empty>The range covers only headings. Drag across tracks.</Empty>
          )}
        </div>
      </div>
    </>
  );
}
