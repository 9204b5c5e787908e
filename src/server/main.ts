// The server process. SIGTERM and SIGINT leave machines running; SIGUSR2 shuts those of its own host down first.
import { VERSION } from "../contract/version.ts";
import { homeAt } from "../lib/home.ts";
import { readConfig } from "./config.ts";
import { openDoors } from "./doors.ts";
import { readFlags } from "./flags.ts";
import { fleetSettingsOf } from "./fleet-settings.ts";
import { openOneHost } from "./one-host.ts";
import { claim, log, runProcess } from "./process.ts";

await runProcess("server", async (stopped) => {
  const home = homeAt();
  await using _claim = await claim(home, "serve");
  const config = await readConfig(home, readFlags(process.argv.slice(2), process.env));
  log.level = config.logLevel;

  const fleet = fleetSettingsOf(config, process.env);
  const { core, stop } = fleet
    ? await (await import("./fleet.ts")).openFleet(home, config, fleet)
    : await openOneHost(home, config);
  const doors = await openDoors({ core, home, config });
  log.info({ version: VERSION, home: home.root, listen: config.listen }, "listening");

  const signal = await stopped;
  log.info({ signal }, "stopping");
  await stop({ down: signal === "SIGUSR2" });
  doors[Symbol.dispose]();
  // Nothing else is unwound. Work under way is cut off as by a crash, which the next start is built to pick up.
  await core.store.flush();
});
