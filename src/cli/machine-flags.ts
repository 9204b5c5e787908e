import type { Isolation, MachineChanges, MachineSettings, NewMachine } from "@berth/sdk";
import { type Command, Option } from "commander";
import { addItem, addPair, addVariable, durationOrNever, number } from "./flags.ts";
import { type NetworkFlags, networkFrom, withNetworkFlags } from "./network-flags.ts";

interface SettingFlags extends NetworkFlags {
  cpus?: number;
  memory?: string;
  disk?: string;
  pids?: number;
  e?: Record<string, string>;
  label?: Record<string, string>;
  autoResume?: boolean;
  autoRecover?: boolean;
  ttl?: string;
  sleepAfter?: string;
  archiveAfter?: string;
  deleteAfter?: string;
  snapshotEvery?: string;
  backupEvery?: string;
  snapshotBeforeCommand?: boolean;
  selfFork?: boolean;
  selfForkLimit?: number;
}

export interface CreateFlags extends SettingFlags {
  image?: string;
  from?: string;
  env?: string;
  repo?: string;
  mount?: string[];
  isolation?: Isolation;
  task?: string;
}

export interface UpdateFlags extends SettingFlags {
  unset?: string[];
  removeLabel?: string[];
}

function withSettingFlags(command: Command): Command {
  return withNetworkFlags(command)
    .option("--cpus <n>", "processor cores, such as 2 or 0.5", number)
    .option("--memory <size>", "memory, such as 512M or 2G")
    .option("--disk <size>", "how much it may write, such as 20G")
    .option("--pids <n>", "the most processes and threads", number)
    .option("-e <K=V>", "set a variable for every command (repeatable)", addVariable)
    .option("--label <K=V>", "set a label (repeatable)", addPair)
    .option("--ttl <duration>", "delete it this long from now, such as 90m or 7d")
    .option("--sleep-after <duration>", "freeze it once it has been idle this long")
    .option("--archive-after <duration>", "shut it down once it has been idle this long")
    .option("--delete-after <duration>", "delete it once it has been archived this long")
    .option("--auto-resume", "let a command or a file call wake it (the default)")
    .option("--no-auto-resume", "wake it only for `berth resume`")
    .option("--auto-recover", "if its host is lost, bring it back from its last upload, without later writes")
    .option("--no-auto-recover", "wait for the host, or for `berth recover` (the default)")
    .option("--self-fork", "let it snapshot and fork itself from inside, and command those forks")
    .option("--no-self-fork", "do not (the default)")
    .option("--self-fork-limit <n>", "how many such forks at a time, counting theirs (default: 10)", number)
    .option("--snapshot-every <duration>", "snapshot it on this schedule while it runs")
    .option("--backup-every <duration>", "back it up to object storage on this schedule while it runs")
    .option("--snapshot-before-command", "snapshot it before each command")
    .option("--no-snapshot-before-command", "do not (the default)");
}

/** For `create` and `run`. */
export function withCreateFlags(command: Command): Command {
  const isolation = new Option("--isolation <tier>", "what stands between it and the host (default: container)");
  command
    .addOption(new Option("--image <image>", "start from this image (see `berth image ls`)").conflicts("from"))
    .addOption(
      new Option("--env <environment>", "start from an environment (see `berth env ls`)").conflicts(["image", "from"]),
    )
    .option("--repo <URL[#REF]>", "clone a git repository into /root")
    .option("--mount <SOURCE:/PATH[:ro]>", "mount a volume, s3://BUCKET/PREFIX or git+URL#REF (repeatable)", addItem)
    .option("--from <snapshot>", "start from a snapshot: its id, or MACHINE@NAME")
    .option("--task <task>", "continue this task, from its last checkpoint")
    .addOption(isolation.choices(["container", "gvisor", "microvm"]));
  return withSettingFlags(command);
}

export function withUpdateFlags(command: Command): Command {
  return withSettingFlags(command)
    .option("--unset <name>", "remove a variable (repeatable)", addItem)
    .option("--remove-label <key>", "remove a label (repeatable)", addItem);
}

function settingsFrom(flags: SettingFlags): MachineSettings {
  const { cpus, memory, disk, pids, autoResume, snapshotBeforeCommand } = flags;
  return {
    ...networkFrom(flags),
    cpus,
    memory,
    disk,
    pids,
    autoResume,
    autoRecover: flags.autoRecover,
    snapshotBeforeCommand,
    selfFork: flags.selfFork,
    selfForkLimit: flags.selfForkLimit,
    ttl: durationOrNever(flags.ttl),
    sleepAfter: durationOrNever(flags.sleepAfter),
    archiveAfter: durationOrNever(flags.archiveAfter),
    deleteAfter: durationOrNever(flags.deleteAfter),
    snapshotEvery: durationOrNever(flags.snapshotEvery),
    backupEvery: durationOrNever(flags.backupEvery),
  };
}

export function newMachineFrom(flags: CreateFlags): NewMachine {
  const { image, from, isolation, e: env, label: labels } = flags;
  return {
    ...settingsFrom(flags),
    task: flags.task,
    image,
    from,
    isolation,
    environment: flags.env,
    repo: flags.repo,
    mounts: flags.mount,
    env,
    labels,
  };
}

export function changesFrom(flags: UpdateFlags): MachineChanges {
  const merge = (set?: Record<string, string>, removed?: string[]) =>
    set || removed ? { ...Object.fromEntries((removed ?? []).map((key) => [key, null])), ...set } : undefined;
  return { ...settingsFrom(flags), env: merge(flags.e, flags.unset), labels: merge(flags.label, flags.removeLabel) };
}
