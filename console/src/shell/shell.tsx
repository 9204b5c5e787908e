import { CloudOfflineIcon } from "@primer/octicons-react";
import { Outlet } from "@tanstack/react-router";
import { useEffect } from "react";
import { BerthError } from "../api/client.ts";
import { useIdentity } from "../api/queries.ts";
import { chooseProject, hasChosenProject } from "../api/session.ts";
import { serverIsAway } from "../api/transport.ts";
import { Dialogs } from "../ui/dialog.tsx";
import { Loaded } from "../ui/states.tsx";
import { Toasts } from "../ui/toasts.tsx";
import { useKeyboard } from "./keyboard.ts";
import { Sidebar } from "./sidebar.tsx";

function Away() {
  if (!serverIsAway.use()) return null;
  return (
    <p className="banner" role="alert">
      <CloudOfflineIcon /> <b>The server does not answer.</b> Machines run on without it. This page shows what it last
      saw, and reconnects by itself.
    </p>
  );
}

export function Shell() {
  const me = useIdentity();
  useKeyboard();
  const projectIsGone = me.error instanceof BerthError && me.error.code === "not_found" && hasChosenProject();
  useEffect(() => {
    if (projectIsGone) chooseProject();
  }, [projectIsGone]);
  return (
    <div className="shell">
      <a className="skip button" href="#content">
        Skip to content
      </a>
      <Sidebar />
      <main id="content" tabIndex={-1}>
        <Away />
        <Loaded query={me}>{() => <Outlet />}</Loaded>
      </main>
      <Dialogs />
      <Toasts />
    </div>
  );
}
