import type { NetworkMode, NetworkSettings, WriteMode } from "@berth/sdk";
import { type Command, Option } from "commander";
import { NETWORK_MODES, WRITE_MODES } from "../contract/network/policy.ts";
import { addItem } from "./flags.ts";

export interface NetworkFlags {
  net?: NetworkMode;
  allow?: string[];
  deny?: string[];
  secret?: string[];
  writes?: WriteMode | "off";
}

export function withNetworkFlags(command: Command): Command {
  const mode = new Option(
    "--net <mode>",
    "what it can reach (default: closed; allowlist once it has a rule or a secret)",
  );
  const writes = new Option(
    "--writes <mode>",
    "record its writes to any host; and replay repeats, ask first, or refuse",
  );
  return command
    .addOption(mode.choices(NETWORK_MODES))
    .option(
      "--allow <rule>",
      "let it reach [METHOD ]HOST[:PORT][/PATH], or a preset such as @npm (repeatable)",
      addItem,
    )
    .option("--deny <rule>", "forbid this, whatever allows it (repeatable)", addItem)
    .addOption(writes.choices([...WRITE_MODES, "off"]))
    .option("--secret <[VAR=]NAME>", "let it use a secret, through a placeholder in VAR or NAME (repeatable)", addItem);
}

export function networkFrom({ net, allow, deny, secret, writes }: NetworkFlags): NetworkSettings {
  return { net, allow, deny, secrets: secret, writes: writes === "off" ? null : writes };
}
