import { once } from "node:events";
import { chmod, rm } from "node:fs/promises";
import type { Server } from "node:http";
import { createServer } from "node:net";
import { join } from "node:path";
import { MCP_PATH } from "../contract/mcp.ts";
import type { Core } from "../core/core.ts";
import { createConsoleDoor } from "../doors/console/door.ts";
import { createE2bDoor } from "../doors/e2b/door.ts";
import { createApi, type RequestHandler } from "../doors/http/api.ts";
import { createAdmit } from "../doors/http/credentials.ts";
import { openInsideDoor } from "../doors/inside/door.ts";
import { serveMcp } from "../doors/mcp/door.ts";
import { createTunnels } from "../doors/ports/tunnel.ts";
import { refuseUpgrade, type UpgradeHandler } from "../doors/ports/upgraded.ts";
import { createPreviewDoor } from "../doors/preview/door.ts";
import { createSockets } from "../doors/sockets/door.ts";
import { openSshDoor } from "../doors/ssh/door.ts";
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
  const admit = createAdmit(core);
  const api = createApi(core, admit);
  const webConsole = createConsoleDoor(core, admit, join(import.meta.dirname, "console"));
  const e2b = createE2bDoor(core, admit);
  openInsideDoor(core, await createHttpServer());
  const ssh = doors.use(await openSshDoor(core, admit));

  /** A preview's Host is looked at before anything else, so that no preview shares an origin with the API. */
  function serveApi(server: Server, listener: { fromRoot: boolean }): Server {
    const previews = createPreviewDoor(core, { beside: "api" });
    const restApi = api(listener);
    const rest: RequestHandler = (request, response) =>
      request.url?.split("?")[0] === MCP_PATH
        ? void serveMcp({ core, admit, ...listener }, request, response)
        : restApi(request, response);
    const upgrades: UpgradeHandler[] = [
      previews.upgrade,
      createTunnels(core, admit, listener),
      createSockets(core, admit, listener),
      ssh.upgrade(listener),
      refuseUpgrade,
    ];
    return keep(server)
      .on(
        "request",
        (request, response) =>
          previews.request(request, response) ||
          e2b(request, response) ||
          webConsole(request, response) ||
          rest(request, response),
      )
      .on("upgrade", (request, socket, head) => upgrades.some((take) => take(request, socket, head)));
  }

  await listen(serveApi(await createHttpServer(config), { fromRoot: false }), config.listen, "--listen");
  if (config.previewListen) {
    const { request, upgrade } = createPreviewDoor(core, { beside: "nothing" });
    const forPreviews = keep(await createHttpServer(config)).on("request", request);
    await listen(forPreviews.on("upgrade", upgrade), config.previewListen, "--preview-listen");
  }
  const forSsh = doors.adopt(createServer(ssh.onConnection), (server) => void server.close());
  await listen(forSsh, config.sshListen, "--ssh-listen");

  await rm(home.socket, { force: true });
  const forRoot = serveApi(await createHttpServer(), { fromRoot: true });
  await once(forRoot.listen(home.socket), "listening");
  await chmod(home.socket, 0o600);
  return doors.move();
}
