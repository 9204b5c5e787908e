import { type Approval, BerthError, type EffectFilter, type KeepSettings } from "@berth/sdk";
import { type Command, Option } from "commander";
import { connect } from "../client.ts";
import { examples, JSON_FLAG, type JsonFlag } from "../flags.ts";
import { ago } from "../text/cells.ts";
import { describeEffect, EFFECT_COLUMNS, summaryOf } from "../text/effects.ts";
import { note, print, printJson, progress } from "../text/print.ts";
import { printListing } from "../text/table.ts";

type ListFlags = JsonFlag & Omit<EffectFilter, "machine" | "signal"> & { acknowledgeRestore?: boolean };

export function registerEffects(program: Command): void {
  program
    .command("effects")
    .description("list writes to other people's servers, or show one")
    .argument("[machine]", "the ledger of this machine's task; or an effect's id, to read its request")
    .option("--own", "only what that machine made itself")
    .option("--task <task>", "the ledger of this task")
    .addOption(new Option("--state <state>", "only these").choices(["held", "sent", "failed", "unknown", "rejected"]))
    .option("--pending", "only those that wait for a decision")
    .option("--acknowledge-restore", "accept that a restored ledger lacks what came after its back-up")
    .option(...JSON_FLAG)
    .addHelpText("after", examples("berth net allow dev api.example.test --writes once", "berth effects dev"))
    .action(list);

  program
    .command("approve")
    .description("send a held write, once")
    .argument("<effect>")
    .option("--always", "and stop asking about this method and path on its machine")
    .option("--rule <rule>", "and stop asking about all that this rule covers")
    .option(...JSON_FLAG)
    .action(approve);

  program
    .command("reject")
    .description("see that a held write is never sent")
    .argument("<effect>")
    .option("--reason <text>", "what the machine is told")
    .option(...JSON_FLAG)
    .action(async (id: string, { reason, json }: JsonFlag & { reason?: string }) => {
      const effect = await connect().effects.reject(id, { reason });
      await (json ? printJson(effect) : print(summaryOf(effect)));
    });

  program
    .command("keep")
    .description("send a speculative fork's writes, reject its siblings', and make it an ordinary machine")
    .argument("<machine>")
    .option("--discard-held", "reject its held writes in place of sending them")
    .option("--rm-siblings", "also delete the forks that lost")
    .option(...JSON_FLAG)
    .addHelpText("after", examples("berth fork dev try --count 5 --speculative", "berth keep try-3 --rm-siblings"))
    .action(keep);

  registerWebhook(program.command("webhook").description("the URL that hears of held writes").usage("set|show|rm"));
}

async function list(machine: string | undefined, { json, acknowledgeRestore, ...filter }: ListFlags): Promise<void> {
  const { effects } = connect();
  if (acknowledgeRestore) {
    const status = await effects.acknowledgeRestore();
    return json ? printJson(status) : progress("Acknowledged: `once` no longer asks.");
  }
  if (machine && /^e-[0-9a-hjkmnp-tv-z]{16}$/.test(machine)) {
    const effect = await effects.get(machine);
    return json ? printJson(effect) : print(describeEffect(effect));
  }
  const { own, task, state, pending } = filter;
  const [found, { gapSince }] = await Promise.all([
    effects.list({ machine, own, task, state, pending }).toArray(),
    effects.status(),
  ]);
  await printListing(found, { json }, { columns: EFFECT_COLUMNS, none: "No effects." });
  if (!gapSince) return;
  note(`berth: this ledger was restored from a back-up of ${gapSince} and lacks what was sent since, so \`once\` asks`);
  note("hint: when you have checked what that was: berth effects --acknowledge-restore");
}

async function approve(id: string, { always, rule, json }: JsonFlag & Approval): Promise<void> {
  const effect = await connect().effects.approve(id, { always, rule });
  await (json ? printJson(effect) : print(summaryOf(effect)));
  if (effect.state === "sent") return;
  throw new BerthError("conflict", `effect ${id} was approved, and its outcome is ${effect.state}`, {
    hint: `berth effects ${id}`,
  });
}

async function keep(machine: string, { discardHeld, rmSiblings, json }: JsonFlag & KeepSettings): Promise<void> {
  const result = await connect().machines.ref(machine).keep({ discardHeld, rmSiblings });
  if (json) return printJson(result);
  await print(result.effects.map(summaryOf));
  const lost =
    result.siblings.length > 0
      ? ` ${rmSiblings ? "Deleted" : "Rejected the writes of"} ${result.siblings.join(", ")}.`
      : "";
  note(`Kept ${result.machine.name}.${lost}`);
}

function registerWebhook(webhook: Command): void {
  webhook
    .command("set")
    .description("call this URL for each held write, and print the secret that signs the calls")
    .argument("<url>")
    .option(...JSON_FLAG)
    .action(async (url: string, { json }: JsonFlag) => {
      const made = await connect().webhook.set(url);
      await (json ? printJson(made) : print(made.secret));
    });
  webhook
    .command("show")
    .description("print its URL, and how its last call went")
    .option(...JSON_FLAG)
    .action(async ({ json }: JsonFlag) => {
      const found = await connect().webhook.get();
      const last = found.lastAt ? `last called ${ago(found.lastAt)}: ${found.lastError ?? "ok"}` : "not called yet";
      await (json ? printJson(found) : print([found.url, last]));
    });
  webhook
    .command("rm")
    .description("stop calling it")
    .action(() => connect().webhook.delete());
}
