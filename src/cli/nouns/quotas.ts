import type { Prices, Quota } from "@berth/sdk";
import type { Command } from "commander";
import { formatCost, formatSize } from "../../contract/units.ts";
import { connect } from "../client.ts";
import { examples, JSON_FLAG, type JsonFlag, number } from "../flags.ts";
import { print, printJson } from "../text/print.ts";
import { table } from "../text/table.ts";

type Limit = keyof Quota["limits"];

export function registerQuotas(program: Command): void {
  program
    .command("prices")
    .description("show the prices, or as the operator, set them from now on")
    .option("--cpu-hour <price>", "for an hour on one core", number)
    .option("--memory-gib-hour <price>", "for a GiB in use for an hour", number)
    .option("--storage-gib-month <price>", "for a GiB stored for 30 days", number)
    .option("--traffic-gib <price>", "for a GiB through the gateway", number)
    .option("--currency <name>", "such as USD; it is only a label")
    .option(...JSON_FLAG)
    .action(prices);

  // To commander, null means that a flag has no value.
  const orNone = (text: string) => (text === "none" ? text : number(text));
  program
    .command("quota")
    .description("show a project's limits, or as the operator, change them")
    .option("--machines <count>", "machines in any state", orNone)
    .option("--cpus <count>", "of its running and sleeping machines together", orNone)
    .option("--memory <size>", "of its running and sleeping machines together")
    .option("--stored <size>", "past this, it can make no machine")
    .option("--budget <cost>", "for each calendar month; past this, its machines sleep", orNone)
    .option(...JSON_FLAG)
    .addHelpText("after", "\nThe value `none` lifts one.")
    .addHelpText("after", examples("berth --project web quota --machines 20 --memory 32G --budget 100"))
    .action(quota);
}

const given = (values: object): boolean => Object.values(values).some((value) => value !== undefined);

async function prices({
  json,
  currency,
  cpuHour,
  memoryGibHour,
  storageGibMonth,
  trafficGib,
}: Partial<Prices> & JsonFlag) {
  const changes = { currency, cpuHour, memoryGibHour, storageGibMonth, trafficGib };
  const { usage } = connect();
  const now = await (given(changes) ? usage.setPrices(changes) : usage.prices());
  if (json) return printJson(now);
  const rows = Object.entries({
    "CPU, an hour": now.cpuHour,
    "memory, a GiB for an hour": now.memoryGibHour,
    "storage, a GiB for 30 days": now.storageGibMonth,
    "traffic, a GiB": now.trafficGib,
  });
  await print(table(rows, { WHAT: ([what]) => what, PRICE: ([, price]) => `${price} ${now.currency}` }));
}

async function quota(flags: Partial<Record<Limit, string | number>> & JsonFlag) {
  const limits: Limit[] = ["machines", "cpus", "memory", "stored", "budget"];
  const changes = Object.fromEntries(limits.map((name) => [name, flags[name] === "none" ? null : flags[name]]));
  const { usage } = connect();
  const now = await (given(changes) ? usage.setQuota(changes) : usage.quota());
  if (flags.json) return printJson(now);
  function show(name: Limit, amount: number | null): string {
    if (amount === null) return "none";
    if (name === "budget") return formatCost(amount, now.currency);
    return name === "memory" || name === "stored" ? formatSize(amount) : String(amount);
  }
  await print(
    table(limits, {
      WHAT: (name) => name,
      USED: (name) => show(name, now.used[name]),
      LIMIT: (name) => show(name, now.limits[name]),
    }),
  );
}
