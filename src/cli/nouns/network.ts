import type { NetworkChanges, NetworkMode, NetworkPolicy, NetworkReport, WriteRule, WriteSettings } from "@berth/sdk";
import { Argument, type Command, Option } from "commander";
import { NETWORK_MODES, WRITE_MODES } from "../../contract/network/policy.ts";
import { formatDuration } from "../../contract/units.ts";
import { connect } from "../client.ts";
import { examples, JSON_FLAG, type JsonFlag } from "../flags.ts";
import { ago } from "../text/cells.ts";
import { note, print, printJson, progress } from "../text/print.ts";
import { table } from "../text/table.ts";

const RULES = `
A rule is [METHOD ]HOST[:PORT][/PATH] with * wildcards, a CIDR with a port, or one of @apt, @npm, @pip, @docker
and @github. With no port it covers 80 and 443. Deny wins. A change applies at once, also to open connections.`;

export function registerNetwork(program: Command): void {
  const net = program.command("net").description("what a machine can reach").usage("allow|deny|rm|mode|show");
  const withRule = (name: string, summary: string, part: "allow" | "deny" | "remove") =>
    net
      .command(name)
      .description(summary)
      .argument("<machine>")
      .argument("<rule...>", "quote one that has a method or a *")
      .option(...JSON_FLAG)
      .addHelpText("after", RULES)
      .action((machine: string, words: string[], flags: JsonFlag & WriteSettings) => {
        const { writes, identity, treatAs, idempotent, honoursKey, window, wait } = flags;
        const settings = { writes, identity, treatAs, idempotent, honoursKey, window, wait };
        const rules = rulesFrom(words);
        const hasSettings = Object.values(settings).some((value) => value !== undefined);
        const writeRules = hasSettings ? rules.map((rule) => ({ rule, ...settings })) : undefined;
        return changeNetwork(machine, { [part]: rules, writeRules }, flags);
      });

  withRule("allow", "let a machine reach something", "allow")
    .addOption(
      new Option("--writes <mode>", "record its writes; and replay repeats, ask first, or refuse").choices(WRITE_MODES),
    )
    .option("--identity <FIELD,...>", "fields of the body or query that tell one write from another", (text) =>
      text.split(",").map((field) => field.trim()),
    )
    .addOption(new Option("--treat-as <kind>", "whatever the method says").choices(["read", "write"]))
    .option("--idempotent", "doing such a write twice is the same as doing it once")
    .option("--honours-key", "the upstream does a request once for each Idempotency-Key")
    .option("--window <duration>", "how long a write with no key can be matched (default: 24h)")
    .option("--wait <duration>", "how long a held request waits for a decision (default: 20s)")
    .addHelpText(
      "after",
      examples(
        "berth net allow dev @npm",
        "berth net allow dev db.example.test:5432",
        "berth net allow dev 'POST mail.example.test/send' --writes once --identity to,subject",
      ),
    );
  withRule("deny", "forbid something, whatever allows it", "deny").addHelpText(
    "after",
    examples("berth net deny dev 'DELETE api.example.test/v1/*'"),
  );
  withRule("rm", "remove rules, with their settings for writes", "remove");

  net
    .command("mode")
    .description("reach nothing, what the rules allow, or any public address")
    .argument("<machine>")
    .addArgument(new Argument("<mode>").choices(NETWORK_MODES))
    .option(...JSON_FLAG)
    .action((machine: string, mode: NetworkMode, flags: JsonFlag) => changeNetwork(machine, { net: mode }, flags));

  net
    .command("show")
    .description("list a machine's rules, secrets and recent denials")
    .argument("<machine>")
    .option(...JSON_FLAG)
    .action(async (machine: string, { json }: JsonFlag) => {
      const report = await connect().machines.ref(machine).network.show();
      await (json ? printJson(report) : print(describe(report)));
      warnOfWithheld(report.secrets);
    });
}

/** An unquoted `GET host` is one rule. Read as two, it would allow every method. */
export function rulesFrom(words: string[]): string[] {
  const isMethod = (word = "") => /^([A-Z][A-Z-]*|get|head|post|put|patch|delete|options)$/.test(word);
  const rules: string[] = [];
  for (const word of words) rules.push(isMethod(rules.at(-1)) ? `${rules.pop()} ${word}` : word);
  return rules;
}

export function warnOfWithheld(secrets: { name: string; problem: string | null }[]): void {
  for (const { name, problem } of secrets) if (problem) note(`berth: secret ${name} is withheld: ${problem}`);
}

export async function changeNetwork(machine: string, changes: NetworkChanges, { json }: JsonFlag): Promise<void> {
  const policy: NetworkPolicy = await connect().machines.ref(machine).network.update(changes);
  if (json) await printJson(policy);
  else progress(`Updated the network of ${machine}`);
  if (policy.mode === "closed" && (changes.allow ?? changes.secrets)) {
    note(`berth: ${machine} was set to closed, so this has no effect until: berth net mode ${machine} allowlist`);
  }
  for (const rule of changes.allow ?? []) {
    if (policy.deny.includes(rule)) note(`berth: ${rule} is also denied, and deny wins; \`berth net rm\` removes both`);
  }
}

function describeWrites({ rule, writes, identity, treatAs, idempotent, honoursKey, window, wait }: WriteRule<number>) {
  const settings = [
    writes,
    identity?.length && `identity ${identity.join(",")}`,
    treatAs && `treated as a ${treatAs}`,
    idempotent && "idempotent",
    honoursKey && "honours keys",
    window !== undefined && `window ${formatDuration(window)}`,
    wait !== undefined && `wait ${formatDuration(wait)}`,
  ];
  return `writes  ${rule}: ${settings.filter(Boolean).join("; ")}`;
}

function describe({ mode, allow, deny, secrets, writes, writeRules, denials, environment }: NetworkReport): string[] {
  const mark = (inherited = false) => (inherited ? `  (from environment ${environment?.name})` : "");
  const origin = (list: "allow" | "deny", rule: string) => mark(environment?.[list].includes(rule));
  const rules = [
    ...allow.map((rule) => `allow   ${rule}${origin("allow", rule)}`),
    ...deny.map((rule) => `deny    ${rule}${origin("deny", rule)}`),
    ...(writes ? [`writes  by default: ${writes}${mark(environment?.writes === writes)}`] : []),
    ...writeRules.map(
      (each) => describeWrites(each) + mark(environment?.writeRules.some(({ rule }) => rule === each.rule)),
    ),
    ...secrets.map(({ name, variable, hosts }) => `secret  ${name} in $${variable}, for ${hosts.join(", ")}`),
  ];
  const recent = table(denials, {
    DENIED: (denial) => ago(denial.at),
    TIMES: (denial) => denial.count,
    TARGET: (denial) => denial.target,
    REASON: (denial) => denial.reason,
    HINT: (denial) => denial.hint,
  });
  return [`mode    ${mode}`, ...rules, "", ...(denials.length > 0 ? recent : ["No denials."])];
}
