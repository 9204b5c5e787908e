import { accessRoutes } from "./access.ts";
import { agentRoutes } from "./agents.ts";
import { commandRoutes } from "./commands.ts";
import { consoleRoutes } from "./console.ts";
import { desktopRoutes } from "./desktop.ts";
import { diffRoutes } from "./diff.ts";
import { effectRoutes } from "./effects.ts";
import { environmentRoutes } from "./environments.ts";
import { evalRoutes } from "./eval.ts";
import { exportRoutes } from "./exports.ts";
import { fileRoutes } from "./files.ts";
import { hostRoutes } from "./hosts.ts";
import { imageRoutes } from "./images.ts";
import { machineRoutes } from "./machines.ts";
import { networkRoutes } from "./network.ts";
import { objectRoutes } from "./objects.ts";
import { packageRoutes } from "./packages.ts";
import { previewRoutes } from "./previews.ts";
import { rebuildRoutes } from "./rebuild.ts";
import { secretRoutes } from "./secrets.ts";
import { serviceRoutes } from "./services.ts";
import { snapshotRoutes } from "./snapshots.ts";
import { socketRoutes } from "./sockets.ts";
import { sshRoutes } from "./ssh.ts";
import { storageRoutes } from "./storage.ts";
import { taskRoutes } from "./tasks.ts";
import { timelineRoutes } from "./timeline.ts";
import { usageRoutes } from "./usage.ts";
import { volumeRoutes } from "./volumes.ts";

/** The whole REST API, by the tags of its OpenAPI document. */
export const routeGroups = {
  machines: machineRoutes,
  commands: commandRoutes,
  eval: evalRoutes,
  files: fileRoutes,
  timeline: timelineRoutes,
  services: serviceRoutes,
  previews: previewRoutes,
  desktop: desktopRoutes,
  sockets: socketRoutes,
  snapshots: snapshotRoutes,
  tasks: taskRoutes,
  diff: diffRoutes,
  rebuild: rebuildRoutes,
  packages: packageRoutes,
  exports: exportRoutes,
  environments: environmentRoutes,
  network: networkRoutes,
  secrets: secretRoutes,
  images: imageRoutes,
  agents: agentRoutes,
  effects: effectRoutes,
  volumes: volumeRoutes,
  storage: storageRoutes,
  objects: objectRoutes,
  hosts: hostRoutes,
  usage: usageRoutes,
  access: accessRoutes,
  console: consoleRoutes,
  ssh: sshRoutes,
} as const;
