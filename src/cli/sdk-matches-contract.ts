// The SDK writes its types by hand, so that they read well and need no zod. This file, which nothing imports,
// fails the type check when one of them drifts from the contract.

import type * as Sdk from "@berth/sdk";
import type { z } from "zod";
import type { OutputEvent } from "../../sdk/typescript/src/command.ts";
import type { StreamedEvent } from "../../sdk/typescript/src/environments.ts";
import type { WireEvalResult } from "../../sdk/typescript/src/eval.ts";
import type { RouteName } from "../../sdk/typescript/src/wire/routes.ts";
import type * as Access from "../contract/api/access.ts";
import type * as Agents from "../contract/api/agents.ts";
import type * as Commands from "../contract/api/commands.ts";
import type * as Console from "../contract/api/console.ts";
import type * as Desktop from "../contract/api/desktop.ts";
import type { BrowserPage } from "../contract/api/desktop-actions.ts";
import type * as Diff from "../contract/api/diff.ts";
import type * as Effects from "../contract/api/effects.ts";
import type * as Environments from "../contract/api/environments.ts";
import type * as Eval from "../contract/api/eval.ts";
import type * as Files from "../contract/api/files.ts";
import type * as Hosts from "../contract/api/hosts.ts";
import type * as Images from "../contract/api/images.ts";
import type { routeGroups } from "../contract/api/index.ts";
import type * as Machines from "../contract/api/machines.ts";
import type * as Network from "../contract/api/network.ts";
import type * as Objects from "../contract/api/objects.ts";
import type * as Previews from "../contract/api/previews.ts";
import type * as Rebuild from "../contract/api/rebuild.ts";
import type { LocalRecipe } from "../contract/api/recipes.ts";
import type * as Secrets from "../contract/api/secrets.ts";
import type * as Services from "../contract/api/services.ts";
import type * as Snapshots from "../contract/api/snapshots.ts";
import type * as Ssh from "../contract/api/ssh.ts";
import type * as Storage from "../contract/api/storage.ts";
import type * as Tasks from "../contract/api/tasks.ts";
import type * as Timeline from "../contract/api/timeline.ts";
import type * as Usage from "../contract/api/usage.ts";
import type * as Volumes from "../contract/api/volumes.ts";
import type { ErrorCode } from "../contract/errors.ts";

/** Keys are compared too, since assignability alone overlooks an optional field. */
type Same<A, B> = [A, B, keyof A, keyof B] extends [B, A, keyof B, keyof A] ? true : false;
type Holds<Claim extends true> = Claim;
type Groups = typeof routeGroups;
type CommandLine = "argv" | "shell";

export type Answers = [
  Holds<Same<Sdk.MachineInfo, Machines.Machine>>,
  Holds<Same<Sdk.MachineStats, Machines.MachineUsage>>,
  Holds<Same<Sdk.CommandInfo, Commands.Command>>,
  Holds<Same<Sdk.CommandResult, Commands.CommandResult>>,
  Holds<Same<Sdk.ConsoleLink, Console.ConsoleLink>>,
  Holds<Same<Sdk.Screen, Commands.Screen>>,
  Holds<Same<OutputEvent, z.output<typeof Commands.OutputEvent>>>,
  Holds<Same<Sdk.TimelinePage, Timeline.TimelinePage>>,
  Holds<Same<Sdk.Verification, Timeline.Verification>>,
  Holds<Same<keyof (Sdk.TimelineFilter & Sdk.TimelineScope), keyof Timeline.TimelineFilter>>,
  Holds<Same<Sdk.TaskInfo, Tasks.Task>>,
  Holds<Same<Sdk.Checkpoint, Tasks.Checkpoint>>,
  Holds<Same<Sdk.Decision, Tasks.Decision>>,
  Holds<Same<Sdk.Attempt, Tasks.Attempt>>,
  Holds<Same<Sdk.AttemptReport, Tasks.ReportAttempt>>,
  Holds<Same<Sdk.Brief, Tasks.Brief>>,
  Holds<Same<Sdk.OnceRun, Tasks.OnceRun>>,
  Holds<Same<WireEvalResult, Eval.EvalResult>>,
  Holds<Same<Sdk.FileInfo, Files.FileInfo>>,
  Holds<Same<Sdk.FileEvent, Files.FileEvent>>,
  Holds<Same<Sdk.Service, Services.Service>>,
  Holds<Same<Sdk.DesktopInfo, Desktop.Desktop>>,
  Holds<Same<Sdk.BrowserPage, BrowserPage>>,
  Holds<Same<Sdk.Preview, Previews.Preview>>,
  Holds<Same<Sdk.PreviewLink, Previews.PreviewLink>>,
  Holds<Same<Sdk.ListeningPort, Previews.ListeningPort>>,
  Holds<Same<Sdk.Change, Diff.Change>>,
  Holds<Same<Sdk.RebuildReport, Rebuild.RebuildReport>>,
  Holds<Same<Sdk.Snapshot, Snapshots.Snapshot>>,
  Holds<Same<Sdk.Lineage, Snapshots.Lineage>>,
  Holds<Same<Sdk.NetworkReport, Network.NetworkReport>>,
  Holds<Same<Sdk.Environment, Environments.Environment>>,
  Holds<Same<StreamedEvent, Environments.BuildEvent>>,
  Holds<Same<Sdk.Secret, Secrets.Secret>>,
  Holds<Same<Sdk.Volume, Volumes.Volume>>,
  Holds<Same<Sdk.Effect, Effects.Effect>>,
  Holds<Same<Sdk.Webhook, Effects.Webhook>>,
  Holds<Same<Sdk.LedgerStatus, Effects.LedgerStatus>>,
  Holds<Same<keyof Sdk.KeepResult, keyof Effects.KeepResult>>,
  Holds<Same<keyof Sdk.RollbackResult, keyof Snapshots.RollbackResult>>,
  Holds<Same<Sdk.FleetHost, Hosts.FleetHost>>,
  Holds<Same<Sdk.RecoveryResult, Hosts.RecoveryResult>>,
  Holds<Same<Sdk.Image, Storage.Image>>,
  Holds<Same<Sdk.StorageReport, Storage.StorageReport>>,
  Holds<Same<Sdk.OffloadResult, Objects.OffloadResult>>,
  Holds<Same<Sdk.PruneResult, Storage.PruneResult>>,
  Holds<Same<Sdk.UsageReport, Omit<Usage.UsageReport, "nextCursor">>>,
  Holds<Same<Sdk.UsageSeries, Usage.UsageSeries>>,
  Holds<Same<Sdk.LiveUsage, Usage.LiveUsage>>,
  Holds<Same<Sdk.Prices, Usage.Prices>>,
  Holds<Same<Sdk.Quota, Usage.Quota>>,
  Holds<Same<Sdk.Project, Access.Project>>,
  Holds<Same<Sdk.ApiKey, Access.ApiKey>>,
  Holds<Same<Sdk.Identity, Access.Identity>>,
  Holds<Same<Sdk.SshKey, Ssh.SshKey>>,
  Holds<Same<Sdk.SshGateway, Ssh.SshGateway>>,
  Holds<Same<Sdk.ServerErrorCode, ErrorCode>>,
];

export type Requests = [
  Holds<Same<Sdk.NewMachine, Omit<z.input<typeof Machines.CreateMachine>, "ifMissing">>>,
  Holds<Same<Sdk.MachineChanges, z.input<typeof Machines.UpdateMachine>>>,
  Holds<Same<Sdk.StartSettings, Omit<z.input<typeof Commands.StartCommand>, CommandLine>>>,
  Holds<Same<keyof Omit<Sdk.ExecOptions, "signal">, keyof Omit<Commands.Exec, CommandLine | "wait">>>,
  Holds<Same<Sdk.ServiceSettings, Omit<z.input<typeof Services.AddService>, CommandLine | "name">>>,
  Holds<Same<Sdk.CheckpointSettings, Omit<Tasks.SaveCheckpoint, "data">>>,
  Holds<Same<Sdk.DecisionSettings, Omit<Tasks.Decide, "text">>>,
  Holds<Same<keyof (Sdk.EvalCode & Sdk.EvalSettings), keyof Eval.Evaluate>>,
  Holds<Same<Sdk.DesktopSettings, Desktop.StartDesktop>>,
  Holds<Same<Sdk.LinkSettings, z.input<typeof Previews.CreatePreviewLink>>>,
  Holds<Same<Sdk.RebuildSettings, z.input<typeof Rebuild.Rebuild>>>,
  Holds<Same<Sdk.NewSnapshot, z.input<typeof Snapshots.CreateSnapshot>>>,
  Holds<Same<Sdk.ForkSettings, z.input<typeof Snapshots.Fork>>>,
  Holds<Same<keyof Omit<Sdk.RollbackOptions, "signal">, keyof Omit<Snapshots.Rollback, "snapshot">>>,
  Holds<Same<keyof Omit<Sdk.DiffOptions, "signal">, keyof Diff.DiffQuery>>,
  Holds<Same<Sdk.NetworkChanges, z.input<typeof Network.ChangeNetwork>>>,
  Holds<Same<Sdk.NewVolume, z.input<typeof Volumes.CreateVolume>>>,
  Holds<Same<Sdk.SecretSettings, z.input<typeof Secrets.SetSecret>>>,
  Holds<Same<Sdk.Recipe, z.input<typeof LocalRecipe>>>,
  Holds<Same<Sdk.BuildImageSettings, Omit<z.input<typeof Images.BuildImage>, "recipe">>>,
  Holds<Same<Sdk.PullImageSettings, Omit<z.input<typeof Images.PullImage>, "reference">>>,
  Holds<Same<Sdk.ImportImageSettings, z.input<typeof Images.ImportImage>>>,
  Holds<Same<Sdk.AgentName, Agents.AgentName>>,
  Holds<Same<keyof Sdk.AgentSettings, keyof Omit<Agents.StartAgent, "agent" | "prompt">>>,
  Holds<Same<Sdk.QuotaChanges, z.input<typeof Usage.SetQuota>>>,
  Holds<Same<Sdk.Approval, Effects.Approve>>,
  Holds<Same<Sdk.KeepSettings, Effects.Keep>>,
  Holds<Same<Omit<Sdk.EffectFilter, "signal">, Omit<Effects.EffectQuery, "cursor" | "limit">>>,
  Holds<Same<Sdk.NewKey, z.input<typeof Access.CreateKey>>>,
  Holds<Same<Sdk.NewSshKey, Ssh.AddSshKey>>,
  Holds<Same<RouteName, { [Group in keyof Groups]: keyof Groups[Group] }[keyof Groups]>>,
];
