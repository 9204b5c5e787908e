import {
  GitBranchIcon,
  GraphIcon,
  HistoryIcon,
  InboxIcon,
  KeyIcon,
  LockIcon,
  ServerIcon,
  StackIcon,
  TasklistIcon,
} from "@primer/octicons-react";
import { useCan } from "../api/queries.ts";

/** `key` follows `g` in the shortcut. */
const SECTIONS = [
  { group: "", to: "/machines", label: "Machines", icon: ServerIcon, key: "m" },
  { group: "", to: "/inbox", label: "Inbox", icon: InboxIcon, key: "i" },
  { group: "", to: "/tasks", label: "Tasks", icon: TasklistIcon, key: "t" },
  { group: "", to: "/timeline", label: "Timeline", icon: HistoryIcon, key: "h" },
  { group: "", to: "/lineage", label: "Lineage", icon: GitBranchIcon, key: "l" },
  { group: "Project", to: "/environments", label: "Environments", icon: StackIcon, key: "e" },
  { group: "Project", to: "/secrets", label: "Secrets", icon: LockIcon, key: "s" },
  { group: "Project", to: "/keys", label: "Keys", icon: KeyIcon, key: "k" },
  { group: "Project", to: "/usage", label: "Usage", icon: GraphIcon, key: "u" },
] as const;

export function useSections() {
  const isAdmin = useCan("admin");
  return SECTIONS.filter(({ to }) => isAdmin || to !== "/keys");
}

export const MACHINE_TABS = [
  { to: "/machines/$machine", label: "Overview" },
  { to: "/machines/$machine/terminal", label: "Terminal" },
  { to: "/machines/$machine/files", label: "Files" },
  { to: "/machines/$machine/desktop", label: "Desktop" },
  { to: "/machines/$machine/services", label: "Services" },
  { to: "/machines/$machine/network", label: "Network" },
  { to: "/machines/$machine/timeline", label: "Timeline" },
  { to: "/machines/$machine/lineage", label: "Lineage" },
] as const;
