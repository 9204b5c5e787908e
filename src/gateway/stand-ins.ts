import { randomInt } from "node:crypto";
import { fstatSync, readSync, writeSync } from "node:fs";
import { SHARED_STAND_IN, STAND_INS } from "../contract/network/addresses.ts";
import { reportFault } from "./faults.ts";
import { LIMITS } from "./limits.ts";

const FORMAT = "berth stand-ins 1";
// The final word tells a whole line from one that a crash cut short.
const ENTRY = /^([\d.]+) (\S+) (\S+ (?:allowed|denied))$/;

export interface StandIns {
  /** The name's address, for good. A machine that has used up its share gets the shared address. */
  addressOf(name: string, asker: { machineId: string; allowed: boolean }): string;
  nameOf(address: string): string | undefined;
}

export function isStandIn(address: string): boolean {
  const offset = Number.parseInt(address, 10) * 2 ** 24 - STAND_INS.first;
  return offset >= 0 && offset < STAND_INS.count;
}

/** Random, so that a machine cannot count through what others looked up, and a lost table reuses next to nothing. */
function randomAddress(): string {
  const value = STAND_INS.first + randomInt(1, STAND_INS.count / 256) * 256 + randomInt(1, 255);
  return [24, 16, 8, 0].map((shift) => (value >>> shift) & 0xff).join(".");
}

/** One table for all machines, so that what a fork has cached stays true. `fd` is open for reading and appending. */
export function openStandIns(fd: number, quota = LIMITS.standIns): StandIns {
  const [addresses, names] = [new Map<string, string>(), new Map<string, string>()];
  const spent = new Map<string, number>();
  function note(address: string, name: string, account: string): void {
    addresses.set(name, address);
    names.set(address, name);
    spent.set(account, (spent.get(account) ?? 0) + 1);
  }

  const stored = Buffer.alloc(fstatSync(fd).size);
  readSync(fd, stored, 0, stored.length, 0);
  const [format, ...lines] = stored.toString("latin1").split("\n");
  if (stored.length === 0) writeSync(fd, FORMAT);
  else if (format !== FORMAT) throw new Error("the table of stand-in addresses is of an unknown format");
  for (const line of lines) {
    const [, address, name, account] = ENTRY.exec(line) ?? [];
    if (address && name && account) note(address, name, account);
  }

  return {
    nameOf: (address) => names.get(address),
    addressOf(name, { machineId, allowed }) {
      const known = addresses.get(name);
      if (known) return known;
      const kind = allowed ? "allowed" : "denied";
      const account = `${machineId} ${kind}`;
      if ((spent.get(account) ?? 0) >= quota[kind]) return SHARED_STAND_IN;
      let address = randomAddress();
      while (names.has(address)) address = randomAddress();
      const line = `\n${address} ${name} ${account}`;
      try {
        // Stored before any guest learns it.
        if (writeSync(fd, line) < line.length) return SHARED_STAND_IN;
      } catch (error) {
        reportFault(error);
        return SHARED_STAND_IN;
      }
      note(address, name, account);
      return address;
    },
  };
}
