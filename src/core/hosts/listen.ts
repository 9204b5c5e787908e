// Passes on to core what a host reports, as far as it is about machines that are that host's.
import type { LedgerAnswer } from "../../contract/network/ledger.ts";
import { inBackground } from "../core.ts";
import type { FleetCore, HostLink } from "./fleet.ts";
import { isLost, siteOfMachine } from "./where.ts";

const STALE: LedgerAnswer = {
  do: "refuse",
  status: 503,
  reason: "it was not sent: this host no longer runs the machine",
  hint: "`berth inspect` shows where the machine is",
};

export function listenTo(core: FleetCore, name: string, link: HostLink): void {
  const { listeners } = core.fleet;
  async function runsHere(machineId: string): Promise<boolean> {
    const site = await siteOfMachine(core.db, { machineId });
    return site?.name === name && !isLost(site);
  }

  link.machines.onExit((boot) => {
    const told = runsHere(boot.machineId).then((here) => here && listeners.exit.forEach((listener) => listener(boot)));
    inBackground(core, "hear of a machine's exit", told);
  });

  link.network.onInsideConnection((machineId, connection) => {
    connection.on("error", () => connection.destroy());
    runsHere(machineId).then(
      (here) => (here ? listeners.inside.forEach((listener) => listener(machineId, connection)) : connection.destroy()),
      () => connection.destroy(),
    );
  });

  link.network.serveLedger(async (call) => {
    try {
      // An outcome is welcome from anywhere: it names its attempt, which only the gateway that made it knows.
      // In turn, so that the look-up does not let one call overtake another.
      const { answer } = await listeners.order.take(`${name} ${call.machineId}`, async () => {
        const ledger = await listeners.ledger.promise;
        const site = call.call === "end" ? undefined : await siteOfMachine(core.db, { machineId: call.machineId });
        return { answer: site && (site.name !== name || isLost(site)) ? STALE : ledger(call) };
      });
      return await answer;
    } catch (err) {
      core.log.error({ err, host: name }, "cannot tell whose machine asks the ledger");
      return undefined;
    }
  });
}
