import { setTimeout as sleep } from "node:timers/promises";
import type { FleetHost } from "@berth/sdk";
import type { Command } from "commander";
import { BerthError } from "../../contract/errors.ts";
import { formatSize } from "../../contract/units.ts";
import { connect } from "../client.ts";
import { JSON_FLAG, type JsonFlag } from "../flags.ts";
import { ago } from "../text/cells.ts";
import { noteFallBack } from "../text/fall-back.ts";
import { note, printJson, progress } from "../text/print.ts";
import { printListing } from "../text/table.ts";

const PROCESSES = `
A gvisor or microvm machine keeps its running processes. A container machine is shut down and
started again: its files go along, and its running commands end as interrupted.`;

export function registerHosts(program: Command): void {
  const hosts = program
    .command("hosts")
    .description("list the hosts that machines run on")
    .option(...JSON_FLAG)
    .action(list);
  hosts
    .command("drain")
    .description("move machines and sole copies of snapshots and images off a host, and place none on it")
    .argument("<host>")
    .option("-d, --detach", "do not wait until it is empty")
    .option(...JSON_FLAG)
    .addHelpText("after", PROCESSES)
    .action(drain);
  hosts
    .command("undrain")
    .description("end a drain, and let the host take machines again")
    .argument("<host>")
    .option(...JSON_FLAG)
    .action(async (name: string, { json }: JsonFlag) => {
      const host = await connect().hosts.undrain(name);
      if (json) await printJson(host);
      else progress(`${host.name} takes machines again`);
    });
  hosts
    .command("forget")
    .description("forget a host that is empty, or lost and without machines")
    .argument("<host>")
    .action(async (name: string) => {
      await connect().hosts.forget(name);
      progress(`Forgot ${name}`);
    });

  program
    .command("move")
    .description("move a machine to another host")
    .argument("<machine>")
    .option("--to <host>", "this one, and not the best of the others")
    .option(...JSON_FLAG)
    .addHelpText("after", PROCESSES)
    .action(async (reference: string, { to, json }: JsonFlag & { to?: string }) => {
      const machine = await connect().hosts.move(reference, { to });
      noteFallBack(machine);
      if (json) await printJson(machine);
      else progress(`${machine.name} is ${machine.state} on ${machine.host}`);
    });

  program
    .command("recover")
    .description("bring a lost host's machine back from its last upload, without what it wrote since")
    .argument("<machine>")
    .option(...JSON_FLAG)
    .action(async (reference: string, { json }: JsonFlag) => {
      const result = await connect().machines.ref(reference).recover();
      if (json) return printJson(result);
      const { machine, uploadedAt } = result;
      note(`${machine.name} is ${machine.state} on ${machine.host}, as it was at ${uploadedAt} (${ago(uploadedAt)})`);
    });
}

async function list(flags: JsonFlag) {
  const hosts = await connect().hosts.list().toArray();
  await printListing(hosts, flags, {
    columns: {
      NAME: (host) => host.name,
      STATE: (host) => host.state + (host.draining ? (isEmpty(host) ? " (drained)" : " (draining)") : ""),
      ADDRESS: (host) => host.address,
      MACHINES: (host) => host.machines,
      RUNNING: (host) => host.running,
      CPUS: (host) => host.cpus,
      MEMORY: (host) => formatSize(host.memory),
      PROMISED: (host) => formatSize(host.memoryPromised),
      "DISK ROOM": (host) => formatSize(host.diskRoom),
      TIERS: (host) => host.tiers.join(","),
    },
    none: "No host has joined yet. `berth host` starts one.",
  });
  if (flags.json) return;
  for (const { name, drainProblem } of hosts) if (drainProblem) note(`${name} is not drained: ${drainProblem}`);
}

const isEmpty = (host: FleetHost): boolean => host.machines + host.soleSnapshots + host.soleImages === 0;

async function drain(name: string, { detach, json }: JsonFlag & { detach?: boolean }) {
  const { hosts } = connect();
  let host = await hosts.drain(name);
  for (let said = ""; !detach && !isEmpty(host); host = await hosts.get(name)) {
    if (!host.draining) throw new BerthError("conflict", `the drain of ${name} was ended`, { hint: "berth hosts" });
    if (host.drainProblem) {
      throw new BerthError("conflict", `${name} is not drained: ${host.drainProblem}`, {
        hint: `the drain goes on trying; \`berth hosts undrain ${name}\` ends it`,
      });
    }
    const left = `${name} still has ${host.machines} machines and ${host.soleSnapshots + host.soleImages} sole copies of snapshots and images`;
    if (left !== said) progress(left);
    said = left;
    await sleep(500);
  }
  if (json) await printJson(host);
  else progress(`${name} is ${isEmpty(host) ? "drained" : "being drained"}`);
}
