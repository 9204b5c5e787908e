import { QuestionIcon } from "@primer/octicons-react";
import {
  createRootRoute,
  createRoute,
  createRouter,
  Link,
  lazyRouteComponent,
  Navigate,
  type RouteComponent,
} from "@tanstack/react-router";
import { FilesTab } from "./files/tab.tsx";
import { InboxPage } from "./inbox/page.tsx";
import { LineagePage, LineageTab } from "./lineage/page.tsx";
import { MachinesPage } from "./machines/list.tsx";
import { NetworkTab } from "./machines/network.tsx";
import { OverviewTab } from "./machines/overview.tsx";
import { MachinePage } from "./machines/page.tsx";
import { ServicesTab } from "./machines/services.tsx";
import { EnvironmentsPage } from "./project/environments.tsx";
import { KeysPage } from "./project/keys.tsx";
import { SecretsPage } from "./project/secrets.tsx";
import { UsagePage } from "./project/usage.tsx";
import { Shell } from "./shell/shell.tsx";
import { TasksPage } from "./tasks/list.tsx";
import { TaskPage } from "./tasks/page.tsx";
import { TimelinePage, TimelineTab } from "./timeline/page.tsx";
import { Problem } from "./ui/problem.tsx";
import { Empty, Loading } from "./ui/states.tsx";

const root = createRootRoute({ component: Shell });
const page = <Path extends string>(path: Path, component: RouteComponent) =>
  createRoute({ getParentRoute: () => root, path, component });

const machine = page("/machines/$machine", MachinePage);
const tab = <Path extends string>(path: Path, component: RouteComponent) =>
  createRoute({ getParentRoute: () => machine, path, component });

const text = (value: unknown) => (typeof value === "string" ? value : undefined);

const routeTree = root.addChildren([
  page("/", () => <Navigate to="/machines" replace />),
  page("/machines", MachinesPage),
  machine.addChildren([
    tab("/", OverviewTab),
    tab(
      "/terminal",
      lazyRouteComponent(() => import("./terminal/tab.tsx"), "TerminalTab"),
    ),
    createRoute({
      getParentRoute: () => machine,
      path: "/files",
      component: FilesTab,
      validateSearch: (search): { path?: string; file?: string } => ({
        path: text(search.path),
        file: text(search.file),
      }),
    }),
    tab(
      "/desktop",
      lazyRouteComponent(() => import("./desktop/tab.tsx"), "DesktopTab"),
    ),
    tab("/services", ServicesTab),
    tab("/network", NetworkTab),
    tab("/timeline", TimelineTab),
    tab("/lineage", LineageTab),
  ]),
  page("/inbox", InboxPage),
  page("/tasks", TasksPage),
  page("/tasks/$task", TaskPage),
  page("/timeline", TimelinePage),
  page("/lineage", LineagePage),
  page("/environments", EnvironmentsPage),
  page("/secrets", SecretsPage),
  page("/keys", KeysPage),
  page("/usage", UsagePage),
]);

function NoSuchPage() {
  const back = (
    <Link to="/machines" className="button">
      Go to machines
    </Link>
  );
  return <Empty icon={QuestionIcon} title="There is no such page" action={back} />;
}

export function createConsoleRouter() {
  return createRouter({
    routeTree,
    basepath: "/console",
    defaultPreload: "intent",
    defaultPendingComponent: Loading,
    defaultNotFoundComponent: NoSuchPage,
    defaultErrorComponent: ({ error }) => (
      <div className="empty">
        <Problem error={error} />
      </div>
    ),
  });
}

declare module "@tanstack/react-router" {
  interface Register {
    router: ReturnType<typeof createConsoleRouter>;
  }
}
