import type { Kysely, SchemaModule } from "kysely";
import type { Tables } from "../tables.ts";
import { access } from "./access.ts";
import { consoleTokens } from "./console.ts";
import { desktop } from "./desktop.ts";
import { effects } from "./effects.ts";
import { environments } from "./environments.ts";
import { hosts } from "./hosts.ts";
import { live } from "./live.ts";
import { machines } from "./machines.ts";
import { microvm } from "./microvm.ts";
import { network } from "./network.ts";
import { objects } from "./objects.ts";
import { readers } from "./readers.ts";
import { ready } from "./ready.ts";
import { rebuild } from "./rebuild.ts";
import { sandboxes } from "./sandboxes.ts";
import { servers } from "./servers.ts";
import { services } from "./services.ts";
import { ssh } from "./ssh.ts";
import { tasks } from "./tasks.ts";
import { timeline } from "./timeline.ts";
import { usage } from "./usage.ts";
import { volumes } from "./volumes.ts";

/** In order. A released migration never changes: add another. */
export const MIGRATIONS: Record<string, (schema: SchemaModule, db: Kysely<Tables>) => Promise<void>> = {
  "001-access": access,
  "002-machines": machines,
  "003-ssh": ssh,
  "004-services": services,
  "005-network": network,
  "006-tasks": tasks,
  "007-timeline": timeline,
  "008-environments": environments,
  "010-rebuild": rebuild,
  "015-readers": readers,
  "011-usage": usage,
  "012-effects": effects,
  "013-live": live,
  "014-microvm": microvm,
  "016-desktop": desktop,
  "017-console": consoleTokens,
  "018-e2b": sandboxes,
  "019-volumes": volumes,
  "020-objects": objects,
  "021-servers": servers,
  "022-hosts": hosts,
  "023-ready": ready,
};
