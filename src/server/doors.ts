import { once } from "node:events";
import { chmod, rm } from "node:fs/promises";
import type { Server } from "node:http";
import type { Core } from "../core/core.ts";
import { createApi } from "../doors/http/api.ts";
import { createAdmit } from "../doors/http/credentials.ts";
import type { Home } from "../lib/home.ts";
import type { Config } from "./config.ts";
import { createHttpServer, listen } from "./listeners.ts";

/** Opens every door onto core. The root socket comes last, so whoever it answers knows that all are open. */
export async function openDoors({
  core,
  home,
  config,
}: {
  core: Core;
  home: Home;
  config: Config;
}): Promise<Disposable> {
  using doors = new DisposableStack();
  const keep = (server: Server): Server => doors.adopt(server, () => server.close().closeAllConnections());
  const api = createApi(core, createAdmit(core));

  await listen(keep(await createHttpServer(config)).on("request", api({ fromRoot: false })), config.listen, "--listen");

  await rm(home.socket, { force: true });
  const forRoot = keep(await createHttpServer()).on("request", api({ fromRoot: true }));
  await once(forRoot.listen(home.socket), "listening");
  await chmod(home.socket, 0o600);
  return doors.move();
}
