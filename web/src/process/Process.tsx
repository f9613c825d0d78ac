import { profilePath } from "../api";
import { HeadlineCard, type PageProps } from "../ui";

export function Process({ profile, process }: PageProps & { process: number }) {
  return <HeadlineCard path={profilePath(profile, `processes/${process}/headline`)} />;
}
