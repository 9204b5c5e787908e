import type { Endpoint } from "../endpoint.ts";
import { access } from "./access.ts";
import { agents } from "./agents.ts";
import { commands } from "./commands.ts";
import { consoleLinks } from "./console.ts";
import { desktop } from "./desktop.ts";
import { diff } from "./diff.ts";
import { effects } from "./effects.ts";
import { environments } from "./environments.ts";
import { evals } from "./eval.ts";
import { exportsAndImports } from "./exports.ts";
import { files } from "./files.ts";
import { hosts } from "./hosts.ts";
import { images } from "./images.ts";
import { machines } from "./machines.ts";
import { network } from "./network.ts";
import { objects } from "./objects.ts";
import { previews } from "./previews.ts";
import { rebuild } from "./rebuild.ts";
import { secrets } from "./secrets.ts";
import { services } from "./services.ts";
import { snapshots } from "./snapshots.ts";
import { sockets } from "./sockets.ts";
import { ssh } from "./ssh.ts";
import { storage } from "./storage.ts";
import { tasks } from "./tasks.ts";
import { timeline } from "./timeline.ts";
import { usage } from "./usage.ts";
import { volumes } from "./volumes.ts";

export const ENDPOINTS: Endpoint[] = [
  ...machines,
  ...commands,
  ...evals,
  ...files,
  ...timeline,
  ...snapshots,
  ...tasks,
  ...diff,
  ...rebuild,
  ...exportsAndImports,
  ...services,
  ...previews,
  ...desktop,
  ...sockets,
  ...environments,
  ...network,
  ...secrets,
  ...volumes,
  ...images,
  ...agents,
  ...effects,
  ...storage,
  ...objects,
  ...hosts,
  ...usage,
  ...access,
  ...consoleLinks,
  ...ssh,
];
