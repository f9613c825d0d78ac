import { useMemo } from "preact/hooks";
import { isExported, profilePath } from "../api";
import { GpuTimeline } from "../timeline/GpuTimeline";
import { Card, HeadlineCard, type PageProps } from "../ui";
import { Activity } from "./Activity";
import { byRank, useCluster } from "./api";
import { CollectiveTables } from "./CollectiveTables";
import { Kernels } from "./Kernels";
import { Processes } from "./Processes";
import { Waiting } from "./Waiting";
import "./cluster.css";

export function Cluster({ profile, info }: PageProps) {
  // The server answers in turn, so the quickest is asked first.
  const collectives = useCluster(profile, "collectives");
  const gpu = useCluster(profile, "processes");
  const steps = useCluster(profile, "steps");
  const kernels = useCluster(profile, "kernels");
  const activity = useCluster(profile, "activity");
  const processes = useMemo(() => byRank(info.processes), [info]);
  return (
    <>
      <HeadlineCard path={profilePath(profile, "headline")} />
      <Processes
        processes={processes}
        gpu={gpu}
        straggler={collectives.data?.collectives?.straggler?.process}
      />
      <Waiting processes={processes} steps={steps} collectives={collectives} />
      <Kernels processes={processes} loaded={kernels} />
      <Activity processes={processes} loaded={activity} />
      {!isExported && processes.some(({ has_gpu }) => has_gpu) && (
        <Card title="Kernel timeline" note="All GPU work of each process, on one clock">
          <GpuTimeline profile={profile} info={info} />
        </Card>
      )}
      <CollectiveTables info={info} loaded={collectives} />
    </>
  );
}
