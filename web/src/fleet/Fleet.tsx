import type { FunctionComponent } from "preact";
import { useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { ApiError, isReachable, keepTokenInTab, session, signOut, useApi } from "../api";
import { OpenTrace } from "../open/OpenTrace";
import { TopBar } from "../shell/TopBar";
import { Empty, Failed, Loading, navigate, route, Tooltip, useStore } from "../ui";
import { Audit } from "./Audit";
import type { Me } from "./api";
import { CapturePage } from "./CapturePage";
import { History } from "./History";
import { type Page, pageLink, reportLink } from "./links";
import { SignedIn, useIsOperator, useMe } from "./me";
import { Nodes } from "./Nodes";
import { Record } from "./Record";
import { Report } from "./Report";
import { SignIn } from "./SignIn";
import "./fleet.css";

interface PageKind {
  name: Page;
  title: string;
  Content: FunctionComponent;
  isForOperators?: boolean;
  under?: Page; // the tab that it belongs to, if it has none
}

/** The first that a role may see is its home. */
const PAGES: PageKind[] = [
  { name: "record", title: "New capture", Content: Record, isForOperators: true },
  { name: "history", title: "History", Content: History },
  { name: "capture", title: "Capture", Content: CapturePage, under: "history" },
  { name: "nodes", title: "Nodes", Content: Nodes },
  { name: "audit", title: "Audit log", Content: Audit, isForOperators: true },
];

const SignOut = () => (
  <button type="button" class="quiet" onClick={() => signOut()}>
    Sign out
  </button>
);

const Upload = ({ label }: { label: string | null }) =>
  useIsOperator() && <OpenTrace label={label} onOpened={(profile) => navigate(reportLink(profile))} />;

function Body({ page }: { page: PageKind }) {
  const [error] = useErrorBoundary(reportError);
  const isAllowed = useIsOperator() || !page.isForOperators;
  if (error) return <Failed error={error} />;
  return isAllowed ? (
    <page.Content />
  ) : (
    <Empty>This page needs an operator's token. Yours is a viewer's.</Empty>
  );
}

function Pages() {
  const { name, role } = useMe();
  const isOperator = useIsOperator();
  const view = useStore(route, (now) => now.view);
  const allowed = PAGES.filter((one) => isOperator || !one.isForOperators);
  const page = PAGES.find((one) => one.name === view) ?? allowed[0];
  const tabs = allowed
    .filter((one) => !one.under)
    .map((one) => ({
      title: one.title,
      href: pageLink(one.name),
      isCurrent: one.name === (page.under ?? page.name),
    }));
  const main = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    document.title = `${page.title} · gputap`;
    main.current?.focus();
  }, [page]);
  return (
    <>
      <TopBar tabs={tabs}>
        <Upload label="Upload traces" />
        <span class="account clip">
          {name} <span class="badge">{role}</span>
        </span>
        <SignOut />
      </TopBar>
      <main key={page.name} class="page fleet" ref={main} tabIndex={-1}>
        <div class="page-body">
          <Body page={page} />
        </div>
      </main>
      <Tooltip />
    </>
  );
}

function WithToken() {
  const { data: me, error } = useApi<Me>("/me");
  const profile = useStore(route, ({ params }) => params.get("profile"));
  useLayoutEffect(() => {
    if (me) keepTokenInTab();
    if (error instanceof ApiError && error.status === 403)
      signOut("This is an agent's token. Sign in with a viewer's or an operator's.");
  }, [me, error]);
  if (!me)
    return <main class="sign-in">{error ? <Failed error={error} /> : <Loading>Signing in…</Loading>}</main>;
  return (
    <SignedIn.Provider value={me}>
      {profile ? (
        <Report
          profile={profile}
          actions={
            <>
              <Upload label={null} />
              <SignOut />
            </>
          }
        />
      ) : (
        <Pages />
      )}
    </SignedIn.Provider>
  );
}

function Unreachable() {
  // In case nothing else is being asked for, which would notice its return.
  useApi("/health");
  return (
    <p class="banner" role="alert">
      The server does not answer, so what you see may be out of date. Waiting for it to come back…
    </p>
  );
}

/** The console of `gputap server`. */
export function Fleet() {
  const { token, refusal } = useStore(session, (now) => now);
  return (
    <>
      {!useStore(isReachable, (now) => now) && <Unreachable />}
      {token ? <WithToken key={token} /> : <SignIn refusal={refusal} />}
    </>
  );
}
