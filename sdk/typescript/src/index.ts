export type { Keys, Projects } from "./access.ts";
export type { AgentName, AgentRun, AgentSettings, MachineAgents } from "./agents.ts";
export { Berth, type BerthOptions } from "./berth.ts";
export type { Browser, PageOptions } from "./browser.ts";
export type { Command, OutputOptions, ResultOptions } from "./command.ts";
export type { Commands, Exec, ExecOptions, MachineCommands, StartedCommand, StartOptions } from "./commands.ts";
export type { ConsoleLink, ConsoleLinkOptions } from "./console.ts";
export { DEFAULT_URL } from "./credentials.ts";
export type { Desktop, ViewerOptions } from "./desktop.ts";
export type { EffectFilter, Effects, Webhooks } from "./effects.ts";
export type { Environments } from "./environments.ts";
export { BerthError, type ClientErrorCode, ConnectionError, type ErrorCode, type ServerErrorCode } from "./errors.ts";
export type { FileOptions, Files, ReadOptions, Source, TransferOptions, WriteOptions } from "./files.ts";
export type { Hosts } from "./hosts.ts";
export type { AddImageOptions, Images } from "./images.ts";
export type { Forward, ForwardOptions } from "./local/forward.ts";
export { forgetLogin, type Login, loginFile, saveLogin } from "./login.ts";
export {
  type DiffOptions,
  ForkError,
  type KeepResult,
  type Machine,
  type MachineRef,
  type RollbackOptions,
  type RollbackResult,
} from "./machine.ts";
export type { MachineFilter, Machines } from "./machines.ts";
export type { MachineNetwork } from "./network.ts";
export type { OnceOptions } from "./once.ts";
export { disconnectSsh, findLoginsOverSsh } from "./over-ssh/find-login.ts";
export type { MachinePorts, Previews } from "./ports.ts";
export type { MachineRebuilds } from "./rebuild.ts";
export type { MachineSecrets, Secrets } from "./secrets.ts";
export type { ServiceLogOptions, Services } from "./services.ts";
export type { SnapshotFilter, Snapshots } from "./snapshots.ts";
export type { SshKeys } from "./ssh.ts";
export type { Storage } from "./storage.ts";
export type { Checkpoints, MachineTask, Task, TaskRef, Tasks } from "./tasks.ts";
export type { Timeline, TimelineOptions } from "./timeline.ts";
export type * from "./types/access.ts";
export type * from "./types/commands.ts";
export type * from "./types/desktop.ts";
export type * from "./types/effects.ts";
export type * from "./types/environments.ts";
export type * from "./types/eval.ts";
export type * from "./types/files.ts";
export type * from "./types/hosts.ts";
export type * from "./types/images.ts";
export type * from "./types/machines.ts";
export type * from "./types/network.ts";
export type * from "./types/objects.ts";
export type * from "./types/previews.ts";
export type * from "./types/rebuild.ts";
export type * from "./types/services.ts";
export type * from "./types/snapshots.ts";
export type * from "./types/ssh.ts";
export type * from "./types/storage.ts";
export type * from "./types/tasks.ts";
export type * from "./types/timeline.ts";
export type * from "./types/usage.ts";
export type * from "./types/values.ts";
export type * from "./types/volumes.ts";
export type { Usage } from "./usage.ts";
export type { Volumes } from "./volumes.ts";
export type { RetryOptions } from "./wire/backoff.ts";
export type { Transport, TransportRequest, TransportResponse } from "./wire/transport.ts";
